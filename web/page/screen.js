// One side of a comparison: a video that follows a clock, with the copied region outlined.

import { html, percent } from "./dom.js";
import { addressOf } from "./sources.js";
import { cause, clock } from "./words.js";

/** @typedef {"loading" | "video" | "image" | "stills"} Mode */

/** A playing video that is further off, in seconds, jumps. A nearer one catches up by its speed. */
const MOST_DRIFT = 0.5;
/** Keeps a time that names a frame's start from showing the frame before. */
const INTO_FRAME = 0.005;

/**
 * @param {string} side
 * @param {import("./sources.js").Source} source
 * @param {import("./types.js").Region | undefined} region
 * @param {AbortSignal} signal Ends the playing.
 */
export function screen(side, source, region, signal) {
  const { width, height, duration_ms } = source.facts;
  const video = html("video", { playsinline: true, preload: "auto", "aria-label": side });
  const image = html("img", { alt: side });
  const outline = html("i", { class: "region", hidden: !region });
  const picture = html("div", { class: "picture" }, outline);
  const [time, remark] = [html("span", { class: "time" }), html("small", { class: "quiet" })];
  /** @type {Mode} */
  let mode = "loading";
  let wanted = { seconds: 0, rate: 0 };
  let why = "";

  video.muted = true;
  picture.style.setProperty("--shape", String(width / height || 16 / 9));
  if (region) {
    outline.style.inset = [region.top, 1 - region.right, 1 - region.bottom, region.left].map(percent).join(" ");
  }

  /**
   * @param {Mode} next
   * @param {HTMLElement} shown
   */
  function become(next, shown) {
    mode = next;
    picture.replaceChildren(shown, outline);
    follow(wanted.seconds, wanted.rate);
  }

  /** @param {string} reason */
  function fallBack(reason) {
    why = reason;
    become("stills", image);
  }

  async function showStill() {
    const { seconds } = wanted;
    try {
      const stills = await source.stillsAround(seconds);
      if (seconds !== wanted.seconds && image.src) return;
      const distance = (/** @type {{ seconds: number }} */ still) => Math.abs(still.seconds - seconds);
      const nearest = stills.reduce((best, still) => distance(still) < distance(best) ? still : best, stills[0]);
      if (nearest && image.src !== addressOf(nearest)) image.src = addressOf(nearest);
      image.hidden = !nearest;
      remark.textContent = `${why}, ${nearest ? "so these are small grey frames" : "and no frames of it are kept"}.`;
    } catch (error) {
      image.hidden = true;
      remark.textContent = `${why}, and its frames did not load. ${cause(error)}`;
    }
  }

  /**
   * @param {number} seconds
   * @param {number} rate Zero stands still.
   */
  function follow(seconds, rate) {
    wanted = { seconds, rate };
    time.textContent = duration_ms ? clock(seconds) : "";
    if (mode === "stills") showStill();
    if (mode !== "video") return;
    const behind = seconds + INTO_FRAME - video.currentTime;
    if (rate ? Math.abs(behind) > MOST_DRIFT : Math.abs(behind) > INTO_FRAME) video.currentTime = seconds + INTO_FRAME;
    else if (rate) video.playbackRate = rate * (1 + Math.round(10 * behind) / 10);
    if (!rate) video.pause();
    // A pause may interrupt the start, which is no failure.
    else if (video.paused && !video.ended) video.play().catch(() => {});
  }

  const unplayable = () => signal.aborted || mode === "stills" || fallBack("This browser cannot show the file");
  // A browser that knows only the sound's codec plays that, without a picture.
  video.onloadedmetadata = () => video.videoWidth ? become("video", video) : unplayable();
  video.onerror = image.onerror = unplayable;
  signal.addEventListener("abort", () => {
    video.removeAttribute("src");
    video.load();
  });
  source.link().then((url) => {
    if (signal.aborted) return;
    (duration_ms ? video : image).src = url;
    if (!duration_ms) become("image", image);
  }, () => fallBack("The file is out of reach"));

  const caption = html("figcaption", {}, html("b", {}, side), html("bdi", {}, source.name), time);
  return {
    element: html("figure", { class: "screen" }, caption, html("div", { class: "stage" }, picture), remark),
    follow,
    isWaiting: () =>
      mode === "loading" || mode === "video" && !video.ended && video.readyState < video.HAVE_FUTURE_DATA,
  };
}
