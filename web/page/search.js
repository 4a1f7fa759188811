// The search section: the choice of a file, the progress, and then the result or the failure.

import * as api from "./api.js";
import { button, chooser, field, fill, heading, html, notice } from "./dom.js";
import { progressBar } from "./progress.js";
import { result } from "./result.js";
import { cause, nameOf } from "./words.js";

/** @import { Query } from "./types.js" */

export function searchSection() {
  const element = html("section");
  const label = html("input", { type: "text", placeholder: "All videos" });
  /** Ends what is on show: a running search, or a result with its players. */
  let shown = new AbortController();

  /** @param {import("./dom.js").Child[]} children */
  function show(...children) {
    fill(element, ...children);
    element.querySelector("h1")?.focus();
  }

  /** @param {import("./dom.js").Child} [remark] */
  function begin(remark) {
    shown.abort();
    show(html(
      "div",
      { class: "start" },
      heading("Where does this footage come from?"),
      html("p", { class: "quiet" }, "See which parts were copied from the archive, and how they were changed."),
      remark,
      html(
        "div",
        { class: "drop card" },
        html("img", { src: "/page/icon.svg", alt: "" }),
        html("p", {}, "Drop a video or a picture here"),
        chooser("Choose a file", take),
      ),
      field("Search only videos with the label", label),
    ));
  }

  /** @param {File[]} files */
  function take(files) {
    if (files.length > 1) begin(notice("warn", "Search with one file at a time."));
    else run(files[0], label.value.trim());
  }

  /** @param {Query} query */
  async function run(query, label = "") {
    shown.abort();
    const { element: bar, stop, report } = progressBar("Searching");
    shown = stop;
    show(html("div", { class: "start" }, heading(nameOf(query)), html("div", { class: "card" }, bar)));
    const another = button("New search", () => begin());
    try {
      show(result(query, label, await api.find(query, label, stop.signal, report), another, stop.signal));
    } catch (error) {
      if (shown !== stop) return;
      if (stop.signal.aborted) return begin(notice("warn", "The search was stopped."));
      show(html(
        "div",
        { class: "start" },
        heading("The search failed"),
        html("p", { class: "quiet" }, html("bdi", {}, nameOf(query)), " was not checked, and may well hold copies."),
        notice("bad", cause(error)),
        html("div", { class: "actions" }, another, button("Try again", () => run(query, label), { class: "primary" })),
      ));
    }
  }

  begin();
  return { element, take, run };
}
