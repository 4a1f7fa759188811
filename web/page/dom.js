// Builds elements. Strings become text nodes and nothing is parsed as HTML, so no name can become markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * A function is a listener for the event of its name. `false` and `undefined` are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * @param {string} text
 * @param {() => unknown} click
 * @param {Attributes} attributes
 */
export function button(text, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, text);
}

/**
 * A button that opens the file chooser.
 * @param {string} text
 * @param {(files: File[]) => unknown} take
 * @param {Attributes} attributes Of the input.
 */
export function chooser(text, take, attributes = {}) {
  const input = html("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files ?? []];
    input.value = "";
    if (files.length) take(files);
  });
  return html("span", {}, input, button(text, () => input.click(), { class: "primary" }));
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 */
export function field(label, input) {
  return html("label", { class: "field" }, html("span", {}, label), input);
}

/**
 * @param {"bad" | "warn" | "good"} tone
 * @param {Child[]} children
 */
export function notice(tone, ...children) {
  return html("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, ...children);
}

/** @param {Child[]} children */
export function heading(...children) {
  return html("h1", { tabindex: -1 }, ...children);
}

/** @param {number} share */
export function percent(share) {
  return `${100 * share}%`;
}
