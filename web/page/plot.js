// The temporal score plot. A copy's votes pile up at one shift in time, while chance votes scatter.

import { html, percent, svg } from "./dom.js";
import { clock, fileName, number, ticks } from "./words.js";

/** @import { Curve, Finding } from "./types.js" */

/** Points that are further apart, in seconds, have no votes between them. */
const GAP = 1.01;

/**
 * The outline of a curve's hills, as pairs of seconds and votes.
 * @param {Curve} curve
 */
function outline({ offsets_ms, votes }) {
  const at = offsets_ms.map((offset) => offset / 1000);
  return at.flatMap((seconds, index) => [
    ...seconds - at[index - 1] <= GAP ? [] : [[seconds - GAP / 4, 0]],
    [seconds, votes[index]],
    ...at[index + 1] - seconds <= GAP ? [] : [[seconds + GAP / 4, 0]],
  ]);
}

/**
 * @param {Finding} finding
 * @param {string} name Of the original.
 */
export function plot({ curve, rival_curve }, name) {
  if (!curve?.votes.length) return false;
  const series = [{ kind: "own", label: name, curve }];
  if (rival_curve?.votes.length) {
    series.push({ kind: "rival", label: `Runner-up: ${fileName(rival_curve.video_id)}`, curve: rival_curve });
  }
  const offsets = series.flatMap((it) => it.curve.offsets_ms.map((offset) => offset / 1000));
  const [least, most] = [Math.min(...offsets), Math.max(...offsets)];
  const padding = Math.max(2, 0.05 * (most - least));
  const [from, to] = [least - padding, most + padding];
  const peaks = series.map((it) => Math.max(...it.curve.votes));
  const x = (/** @type {number} */ seconds) => (seconds - from) / (to - from);
  const hills = series.map(({ kind, curve }) => {
    const points = outline(curve).map(([seconds, votes]) => `${x(seconds)},${1 - votes / Math.max(1, ...peaks)}`);
    return svg("polyline", { class: kind, points: `0,1 ${points.join(" ")} 1,1` });
  });
  const axis = ticks(from, to - 0.1 * (to - from), 6).map((seconds) => {
    const tick = html("span", {}, (seconds > 0 ? "+" : "") + clock(seconds, 0));
    tick.style.left = percent(x(seconds));
    return tick;
  });
  const legend = series.map(({ kind, label }, index) =>
    html("li", { class: kind }, html("bdi", {}, label), html("b", {}, number(peaks[index])))
  );
  const drawing = { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": "Temporal score plot" };
  return html(
    "figure",
    { class: "plot" },
    html("figcaption", {}, "Votes for each shift in time between the two videos"),
    svg("svg", drawing, ...hills.reverse()),
    html("div", { class: "axis", "aria-hidden": "true" }, ...axis),
    html("ul", { class: "legend" }, ...legend, series.length < 2 && html("li", {}, "No runner-up got votes")),
  );
}
