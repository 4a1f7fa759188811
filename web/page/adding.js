// Adds files to the archive, one after the other.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { field, html, notice } from "./dom.js";
import { progressBar } from "./progress.js";
import { cause, counted } from "./words.js";

/**
 * The id that the user wants for a file, or nothing.
 * @param {File} file
 */
async function askForId(file) {
  const input = html("input", { type: "text", value: file.name, required: true, pattern: ".*\\S.*" });
  const text = html("p", {}, "The index keeps its signature, not the file.");
  return await ask({ title: "Add a video", action: "Add" }, text, field("Id", input)) && input.value.trim();
}

/** @param {string} id */
async function mayUse(id) {
  return !(await api.list({ id })).length || ask(
    { title: "Replace this video?", action: "Replace", isHarmful: true },
    html("p", {}, "The archive already has a video with the id ", html("bdi", {}, id), "."),
  );
}

/**
 * Several files get their names as ids.
 * @param {File[]} files
 * @param {HTMLElement} place Shows the progress and the outcome.
 * @param {() => unknown} changed
 */
export async function addFiles(files, place, changed) {
  const ownId = files.length === 1 ? await askForId(files[0]) : undefined;
  if (ownId === false) return;
  place.querySelectorAll(".notice").forEach((old) => old.remove());
  let added = 0;
  for (const [index, file] of files.entries()) {
    const id = ownId ?? file.name;
    const { element, stop, report } = progressBar("Adding");
    const count = files.length > 1 && ` (${index + 1} of ${files.length})`;
    const job = html("div", { class: "job card" }, html("p", {}, html("bdi", {}, id), count), element);
    try {
      if (!await mayUse(id)) continue;
      place.prepend(job);
      const { facts } = await api.add(id, file, stop.signal, report);
      if (facts.damage) place.append(notice("warn", html("bdi", {}, id), ` was added in part: ${cause(facts.damage)}`));
      added += 1;
    } catch (error) {
      if (stop.signal.aborted) break;
      place.append(notice("bad", html("bdi", {}, id), ` was not added: ${cause(error)}`));
    } finally {
      job.remove();
    }
  }
  place.append(
    notice(added === files.length ? "good" : "warn", `Added ${added} of ${counted(files.length, "video")}.`),
  );
  changed();
}
