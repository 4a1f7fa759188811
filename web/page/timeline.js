// The query from start to end, with each copy marked.

import { html, percent } from "./dom.js";
import { clock, ticks, times } from "./words.js";

/** The narrowest mark, as a share of the line. */
const LEAST_WIDTH = 0.012;
/** Copies that overlap by less, in seconds, share a lane. */
const SLACK = 0.5;

/**
 * @param {number} seconds
 * @param {import("./types.js").Finding[]} findings In order of time.
 * @param {string[]} names
 * @param {(index: number) => void} choose
 */
export function timeline(seconds, findings, names, choose) {
  /** @type {{ element: HTMLElement, end: number }[]} */
  const lanes = [];
  const marks = findings.map(({ query }, index) => {
    const title = `${index + 1}. ${names[index]}, ${times(query)}`;
    const mark = html(
      "button",
      { type: "button", class: "mark", title, "aria-label": title, click: () => choose(index) },
      html("b", {}, String(index + 1)),
      html("bdi", {}, names[index]),
    );
    const width = Math.max(LEAST_WIDTH, (query.end - query.start) / seconds);
    mark.style.left = percent(Math.min(query.start / seconds, 1 - width));
    mark.style.width = percent(width);
    let lane = lanes.find(({ end }) => end <= query.start + SLACK);
    if (!lane) lanes.push(lane = { element: html("div", { class: "lane" }), end: 0 });
    lane.end = query.start + width * seconds;
    lane.element.append(mark);
    return mark;
  });
  const axis = ticks(0, 0.93 * seconds, 7).map((time) => {
    const tick = html("span", {}, clock(time, 0));
    tick.style.left = percent(time / seconds);
    return tick;
  });
  const head = html("i", { class: "playhead" });
  const element = html(
    "div",
    { class: "timeline", role: "group", "aria-label": "Time line of the query" },
    html("div", { class: "lanes" }, ...lanes.map((lane) => lane.element)),
    html("div", { class: "axis", "aria-hidden": "true" }, ...axis),
    head,
  );
  return { element, marks, moveTo: (/** @type {number} */ time) => head.style.left = percent(time / seconds) };
}
