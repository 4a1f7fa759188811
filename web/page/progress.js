// How far the work on a file is.

import { button, html } from "./dom.js";

/** @param {string} firstStep */
export function progressBar(firstStep) {
  const stop = new AbortController();
  const bar = html("progress", { "aria-label": "Progress" });
  const text = html("span", { class: "quiet" }, `${firstStep}…`);
  return {
    element: html("div", { class: "progress" }, bar, text, button("Stop", () => stop.abort())),
    stop,
    /** @type {import("./api.js").Progress} */
    report(step, share) {
      text.textContent = share ? `${step}… ${Math.floor(100 * share)}%` : `${step}…`;
      if (share) bar.value = share;
      else bar.removeAttribute("value");
    },
  };
}
