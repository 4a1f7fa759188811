// A copy beside its original. Both follow one clock, which waits for whichever is loading.

import { button, html } from "./dom.js";
import { screen } from "./screen.js";
import { clock } from "./words.js";

/** @import { Source } from "./sources.js" */

/**
 * @param {import("./types.js").Finding} finding
 * @param {Source} query
 * @param {Source} original
 * @param {(seconds: number) => void} moved Gets the query's time.
 * @param {AbortSignal} signal Ends the playing.
 */
export function comparison({ query: span, reference, edits }, query, original, moved, signal) {
  const [left, right] = [
    screen("Query", query, edits?.query_region, signal),
    screen("Original", original, edits?.reference_region, signal),
  ];
  const [seconds, speed] = [span.end - span.start, edits?.speed ?? 1];
  // The ends of a copy are often cuts, so the clock stays a little inside them.
  const margin = Math.min(0.1, seconds / 2);
  const last = seconds - 2 * margin;
  const play = button("Play", () => setPlaying(!frame), { class: "play" });
  const slider = html("input", { type: "range", max: last, step: 0.1, "aria-label": "Position in the copy" });
  const mirror = html("input", { type: "checkbox", change: () => right.element.classList.toggle("mirrored") });
  let [position, frame] = [0, 0];

  /**
   * @param {number} to Seconds into the copy.
   * @param {number} rate
   */
  function move(to, rate) {
    position = to;
    const [own, theirs] = [span.start + margin + to, reference.start + (margin + to) * speed];
    left.follow(own, rate);
    right.follow(Math.min(theirs, reference.end), theirs < reference.end ? rate * speed : 0);
    slider.valueAsNumber = to;
    slider.ariaValueText = clock(own);
    moved(own);
  }

  /** @param {number} before */
  function advance(before) {
    frame = requestAnimationFrame((now) => {
      const isWaiting = left.isWaiting() || right.isWaiting();
      // No frames are drawn while the tab is hidden, and that time does not count.
      const next = position + (isWaiting ? 0 : Math.min(0.25, Math.max(0, now - before) / 1000));
      move(Math.min(next, last), 1);
      if (next >= last || !play.checkVisibility()) setPlaying(false);
      else advance(now);
    });
  }

  /** @param {boolean} isPlaying */
  function setPlaying(isPlaying) {
    cancelAnimationFrame(frame);
    frame = 0;
    play.textContent = isPlaying ? "Pause" : "Play";
    move(isPlaying && position > last - 0.1 ? 0 : position, 0);
    if (isPlaying) advance(performance.now());
  }

  slider.addEventListener("input", () => move(slider.valueAsNumber, 0));
  document.addEventListener("visibilitychange", () => setPlaying(false), { signal });
  signal.addEventListener("abort", () => cancelAnimationFrame(frame));
  move(0, 0);
  const flip = edits?.mirrored && html("label", {}, mirror, "Mirror the original");
  return html(
    "div",
    {},
    html("div", { class: "screens" }, left.element, right.element),
    html("div", { class: "controls" }, ...last > 0 ? [play, slider] : [], flip),
  );
}
