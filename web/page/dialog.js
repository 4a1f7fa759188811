// Questions that need an answer before the page goes on.

import { button, fill, html, notice } from "./dom.js";
import { cause } from "./words.js";

/**
 * Whether the user agreed, and `act` succeeded. If it fails, the dialog stays open and says why.
 * @param {{ title: string, action: string, isHarmful?: boolean, act?: () => unknown }} question
 * @param {import("./dom.js").Child[]} content
 * @returns {Promise<boolean>}
 */
export function ask({ title, action, isHarmful, act }, ...content) {
  const dialog = html("dialog", { "aria-label": title });
  const problem = html("div");
  const buttons = html(
    "div",
    { class: "actions" },
    button("Cancel", () => dialog.close()),
    html("button", { class: isHarmful ? "harmful" : "primary" }, action),
  );
  const form = html("form", {}, html("h2", {}, title), ...content, problem, buttons);
  let isActing = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isActing) return;
    isActing = true;
    try {
      await act?.();
      dialog.close("agreed");
    } catch (error) {
      fill(problem, notice("bad", cause(error)));
    }
    isActing = false;
  });
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    });
  });
}
