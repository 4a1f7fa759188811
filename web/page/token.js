// The token, which lasts as long as the tab.

import { ask } from "./dialog.js";
import { field, html } from "./dom.js";

const KEY = "reeltrace-token";

/** @type {Promise<boolean> | undefined} */
let asking;

export function token() {
  return sessionStorage.getItem(KEY);
}

/**
 * Whether the user gave one. Requests that are refused together share one question.
 * @param {string} reason
 */
export function askForToken(reason) {
  const input = html("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  return asking ??= ask(
    { title: "A token is needed", action: "Continue", act: () => sessionStorage.setItem(KEY, input.value.trim()) },
    html("p", {}, reason),
    field("Token", input),
  ).finally(() => asking = undefined);
}
