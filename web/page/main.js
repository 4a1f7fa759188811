// Shows the section that the address names, and hands dropped files to it.

import { archiveSection } from "./archive.js";
import { healthSection } from "./health.js";
import { searchSection } from "./search.js";

/** @typedef {{ element: HTMLElement, enter?: () => void, take?: (files: File[]) => void }} Section */

const search = searchSection();
/** @type {Map<string, Section>} */
const sections = new Map(Object.entries({
  "#search": search,
  "#archive": archiveSection((video) => {
    location.hash = "#search";
    search.run(video);
  }),
  "#health": healthSection(),
}));

/** @returns {Section} */
function current() {
  return sections.get(location.hash) ?? search;
}

function show() {
  for (const link of document.querySelectorAll("nav a")) {
    const section = sections.get(link.getAttribute("href") ?? "");
    if (section) section.element.hidden = section !== current();
    link.ariaCurrent = section === current() ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · reeltrace`;
  }
  current().enter?.();
}

document.querySelector("main")?.append(...[...sections.values()].map((section) => section.element));
show();
addEventListener("hashchange", () => {
  show();
  current().element.querySelector("h1")?.focus();
});

addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  const files = [...event.dataTransfer?.files ?? []];
  if (!files.length) return;
  event.preventDefault();
  if (document.querySelector("dialog")) return;
  if (!current().take) location.hash = "#search";
  current().take?.(files);
});
