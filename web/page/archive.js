// The archive section: one page of videos at a time, so that its size does not matter.

import { addFiles } from "./adding.js";
import * as api from "./api.js";
import { ask } from "./dialog.js";
import { button, chooser, fill, heading, html, notice } from "./dom.js";
import { edit } from "./editor.js";
import { addressOf } from "./sources.js";
import { cause, counted, length, nameOf, number, size, times } from "./words.js";

/** @import { Video } from "./types.js" */

const PAGE = 25;
const TYPING_PAUSE_MS = 200;

/**
 * @param {Video} video
 * @param {AbortSignal} signal
 */
function thumbnail({ id, facts, has_thumbnails }, signal) {
  const element = html("div", { class: "thumbnail" });
  const middle = facts.duration_ms / 2000;
  if (has_thumbnails) {
    api.stills(id, middle, middle + 0.5, signal).then(
      ([still]) => fill(element, still && html("img", { src: addressOf(still), alt: "" })),
      // The row is of use without its picture.
      () => {},
    );
  }
  return element;
}

/** @param {(video: Video) => void} searchWith */
export function archiveSection(searchWith) {
  const text = html("input", { type: "search", placeholder: "Search ids, titles and labels", "aria-label": "Words" });
  const label = html("input", { type: "search", placeholder: "Label", "aria-label": "Label" });
  const title = heading("Archive");
  const totals = html("p", { class: "quiet" }, "\u00a0");
  const [jobs, listing] = [html("div"), html("div")];
  const range = html("span", { class: "quiet", role: "status" });
  const previous = button("Previous", () => turn(starts.slice(0, -1)));
  const next = button("Next", () => turn([...starts, lastId]));
  const pager = html(
    "div",
    { class: "bar pager", hidden: true },
    range,
    html("div", { class: "actions" }, previous, next),
  );
  /** The id after which each page starts, up to the one on show. */
  let starts = [""];
  let [lastId, typing, loading] = ["", 0, new AbortController()];

  /** @param {string[]} wanted */
  async function load(wanted = starts) {
    loading.abort();
    const { signal } = loading = new AbortController();
    const filter = { text: text.value.trim(), label: label.value.trim() };
    listing.ariaBusy = "true";
    try {
      const found = await api.list({ ...filter, after: wanted.at(-1), limit: PAGE + 1 }, signal);
      if (!found.length && wanted.length > 1) return load(wanted.slice(0, -1));
      const [videos, before] = [found.slice(0, PAGE), PAGE * (wanted.length - 1)];
      [starts, lastId] = [wanted, videos.at(-1)?.id ?? ""];
      [previous.disabled, next.disabled, pager.hidden] = [
        !before,
        found.length <= PAGE,
        !before && found.length <= PAGE,
      ];
      range.textContent = `${number(before + 1)} to ${number(before + videos.length)}`;
      const empty = filter.text || filter.label
        ? "No video fits."
        : "The archive is empty. Drop videos here to add them.";
      fill(
        listing,
        videos.length
          ? html("ul", { class: "videos card", "aria-label": "Videos" }, ...videos.map((it) => row(it, signal)))
          : html("p", { class: "empty card quiet", role: "status" }, empty),
      );
    } catch (error) {
      if (signal.aborted) return;
      pager.hidden = true;
      fill(listing, notice("bad", `The archive cannot be listed. ${cause(error)}`), button("Try again", refresh));
    }
    listing.ariaBusy = null;
  }

  /** @param {string[]} wanted */
  async function turn(wanted) {
    await load(wanted);
    listing.querySelector("button")?.focus();
  }

  async function refresh() {
    api.status().then(
      (it) => totals.textContent = `${counted(it.videos, "video")} · ${length(Number(it.duration_ms) / 1000)}`,
      () => totals.textContent = "\u00a0",
    );
    await load();
  }

  /**
   * Lists again after a change, and keeps the keyboard's place.
   * @param {Promise<boolean>} change
   */
  async function after(change) {
    if (!await change) return;
    const place = [...listing.querySelectorAll("li")].findIndex((it) => it.contains(document.activeElement));
    await refresh();
    const rows = listing.querySelectorAll("li");
    (rows[Math.min(place, rows.length - 1)]?.querySelector("button") ?? title).focus();
  }

  /**
   * @param {Video} video
   * @param {AbortSignal} signal
   */
  function row(video, signal) {
    const { id, facts, notes } = video;
    const name = nameOf(video);
    const action = (/** @type {string} */ verb, /** @type {() => unknown} */ click) =>
      button(verb, click, { class: "plain", "aria-label": `${verb}: ${name}` });
    const forget = () =>
      ask(
        { title: "Forget this video?", action: "Forget", isHarmful: true, act: () => api.forget(id) },
        html("p", {}, html("bdi", {}, id), " leaves the index, with its labels and verdicts. Its file is left alone."),
      );
    const limitTo = (/** @type {string} */ wanted) => {
      label.value = wanted;
      turn([""]);
    };
    const tags = [
      ...(notes?.labels ?? []).map((it) => button(it, () => limitTo(it), { class: "tag", title: "List this label" })),
      ...(notes?.unmatched ?? []).map((span) => html("span", { class: "tag outlined" }, `Unmatched ${times(span)}`)),
      facts.damage !== "" && html("span", { class: "tag warn", title: facts.damage }, "Damaged"),
    ];
    return html(
      "li",
      {},
      thumbnail(video, signal),
      html("div", { class: "about" }, html("bdi", {}, name), ...tags, name !== id && html("small", {}, id)),
      html(
        "small",
        {},
        `${length(facts.duration_ms / 1000)} · ${facts.width}×${facts.height} · ${size(facts.file_bytes)}`,
      ),
      html(
        "div",
        { class: "actions" },
        action("Find copies", () => searchWith(video)),
        action("Edit", () => after(edit(video))),
        action("Forget", () => after(forget())),
      ),
    );
  }

  for (const input of [text, label]) {
    input.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => load([""]), TYPING_PAUSE_MS);
    });
  }
  const take = (/** @type {File[]} */ files) => addFiles(files, jobs, refresh);
  const element = html(
    "section",
    {},
    html("div", { class: "bar" }, html("div", {}, title, totals), chooser("Add videos", take, { multiple: true })),
    jobs,
    html("div", { class: "filters", role: "search" }, text, label),
    listing,
    pager,
  );
  return { element, take, enter: refresh };
}
