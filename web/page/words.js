// Numbers, times and edits as people read them.

/** @import { Edits, Query, Region, Span } from "./types.js" */

/** A region that covers less of its picture is worth a word. */
const WHOLE_AREA = 0.9;

/**
 * `1:02.5`, or `1:00:02.5`.
 * @param {number} seconds
 */
export function clock(seconds, decimals = 1) {
  const rounded = Number(Math.abs(seconds).toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const sign = seconds < 0 && rounded ? "−" : "";
  return sign + (hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`);
}

/** @param {Span} span */
export function times({ start, end }) {
  return end > start ? `${clock(start)} – ${clock(end)}` : clock(start);
}

/** @param {number} seconds */
export function length(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${Number(seconds.toFixed(1))} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${number(Math.floor(whole / 3600))} h ${Math.floor(whole / 60) % 60} min`;
}

/** @param {number | string} value */
export function number(value) {
  return Number(value).toLocaleString("en");
}

/**
 * @param {number | string} count
 * @param {string} one
 */
export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${Number(count) === 1 ? one : many}`;
}

/** @param {number | string} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, Number(bytes))) / 3));
  return `${Number((Number(bytes) / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {string} id */
export function fileName(id) {
  return /^(\/|\w+:\/\/)/.test(id) && id.split("/").pop() || id;
}

/** @param {Query} video */
export function nameOf(video) {
  return video instanceof File ? video.name : video.notes?.title || fileName(video.id);
}

/** @param {unknown} error */
export function cause(error) {
  const text = error instanceof Error ? error.message : String(error);
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

/** @param {Edits} edits */
export function changes({ mirrored, speed = 1, rotation_degrees: turn, query_region, reference_region }) {
  const area = (/** @type {Region=} */ it) => it ? (it.right - it.left) * (it.bottom - it.top) : 1;
  const [kept, filled] = [area(reference_region), area(query_region)];
  return [
    mirrored && "Mirrored",
    Math.abs(speed - 1) > 0.025 && `${speed.toFixed(2)}× speed`,
    Math.abs(turn) >= 2 && `Turned ${Math.abs(turn).toFixed(0)}° ${turn > 0 ? "clockwise" : "anticlockwise"}`,
    kept < WHOLE_AREA && `Cropped to ${Math.round(100 * kept)}%`,
    filled < WHOLE_AREA && `Fills ${Math.round(100 * filled)}% of the picture`,
  ].filter((change) => change !== false);
}

/**
 * Round times between two others, for an axis.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function ticks(from, to, most) {
  const least = (to - from) / most;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].find((it) => it >= least) ??
    3600 * Math.ceil(least / 3600);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}
