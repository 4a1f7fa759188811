// Edits a video's title, labels and unmatched parts.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { field, html } from "./dom.js";
import { times } from "./words.js";

/** @param {HTMLTextAreaElement} area */
function lines(area) {
  return area.value.split("\n").map((line) => line.trim()).filter(Boolean);
}

/** @param {string} line Two times, such as `5 - 1:02.5`. */
function parseSpan(line) {
  const seconds = (/** @type {string} */ time) =>
    /^(\d+:){0,2}\d+(\.\d+)?$/.test(time) ? time.split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : NaN;
  const [start, end, ...rest] = line.split(/\s*[-–]\s*/).map(seconds);
  if (!(start < end) || rest.length) throw new Error(`“${line}” is not a start and a later end, such as 0:05 - 1:30`);
  return { start, end };
}

/**
 * Whether it was saved. Only what the user changed is sent, so that others' changes to the rest stay.
 * @param {import("./types.js").Video} video
 */
export function edit({ id, notes = { title: "", labels: [], unmatched: [] } }) {
  const title = html("input", { type: "text", value: notes.title });
  const labels = html("textarea", { rows: 3 }, notes.labels.join("\n"));
  const unmatched = html("textarea", { rows: 3, placeholder: "0:00 - 0:12" }, notes.unmatched.map(times).join("\n"));
  const exact = new Map(notes.unmatched.map((span) => [times(span), span]));
  const act = () =>
    api.annotate({
      id,
      ...title.value !== title.defaultValue && { title: title.value.trim() },
      add_labels: lines(labels).filter((label) => !notes.labels.includes(label)),
      remove_labels: notes.labels.filter((label) => !lines(labels).includes(label)),
      ...unmatched.value !== unmatched.defaultValue && {
        clear_unmatched: true,
        add_unmatched: lines(unmatched).map((line) => exact.get(line) ?? parseSpan(line)),
      },
    });
  return ask(
    { title: "Edit a video", action: "Save", act },
    html("p", {}, html("bdi", {}, id)),
    field("Title", title),
    field("Labels, one on each line", labels),
    field("Parts that are never matched, such as an intro, one on each line", unmatched),
  );
}
