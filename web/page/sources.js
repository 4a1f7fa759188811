// Where a video's pictures come from: its file if that is at hand, and else small grey frames.

import * as api from "./api.js";
import { nameOf } from "./words.js";

/** @import { Answer, Facts, Still, Video } from "./types.js" */

/**
 * @typedef {object} Source
 * @property {string} id
 * @property {string} name
 * @property {Facts} facts
 * @property {() => Promise<string>} link The address of the file.
 * @property {(seconds: number) => Promise<Still[]>} stillsAround
 */

/** How many seconds of thumbnails are fetched at a time. */
const STRETCH = 30;

/**
 * @param {File} file
 * @param {Answer} answer
 * @param {AbortSignal} signal Frees the file.
 * @returns {Source}
 */
export function fileSource(file, { query, stills }, signal) {
  const url = URL.createObjectURL(file);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  const [link, stillsAround] = [() => Promise.resolve(url), () => Promise.resolve(stills)];
  return { id: file.name, name: file.name, facts: query, link, stillsAround };
}

/**
 * @param {Video} video
 * @returns {Source}
 */
export function storedSource(video) {
  /** @type {Map<number, Promise<Still[]>>} */
  const fetched = new Map();
  return {
    id: video.id,
    name: nameOf(video),
    facts: video.facts,
    link: () => api.mediaLink(video.id),
    stillsAround(seconds) {
      const start = STRETCH * Math.floor(seconds / STRETCH);
      const stills = fetched.get(start) ?? api.stills(video.id, Math.max(0, start - 1), start + STRETCH + 1);
      fetched.set(start, stills);
      return stills;
    },
  };
}

/** @param {Still} still */
export function addressOf(still) {
  return `data:image/jpeg;base64,${still.jpeg}`;
}
