// The calls to the server. Each one either gives a whole answer or throws.

import { askForToken, token } from "./token.js";

/** @import { Answer, Query, Status, Still, Video } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | undefined>} Parameters */
/** @typedef {(step: "Sending" | "Reading", share: number) => void} Progress */
/** @typedef {{ body?: File | string, signal?: AbortSignal, progress?: Progress, asLines?: boolean }} Options */

/** The user has no token that the server accepts. */
export class Refusal extends Error {}

/**
 * Unlike `fetch`, this tells how far an upload is.
 * @param {string} method
 * @param {string} url
 * @param {Options} options
 * @returns {Promise<XMLHttpRequest>}
 */
function send(method, url, { body, signal, progress, asLines }) {
  signal?.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open(method, url);
  if (token()) request.setRequestHeader("Authorization", `Bearer ${token()}`);
  if (body) request.setRequestHeader("Content-Type", `application/${body instanceof File ? "octet-stream" : "json"}`);
  if (asLines) request.setRequestHeader("Accept", "application/x-ndjson");
  if (progress) {
    request.upload.onprogress = ({ loaded, total }) => progress("Sending", loaded / total);
    request.upload.onload = () => progress("Reading", 0);
    request.onprogress = () => {
      const last = [...request.responseText.matchAll(/^\{"progress":([^}]+)\}$/gm)].pop();
      if (last) progress("Reading", Number(last[1]));
    };
  }
  return new Promise((resolve, reject) => {
    const abort = () => request.abort();
    signal?.addEventListener("abort", abort);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    request.onload = () => resolve(request);
    request.onabort = () => reject(new Error("It was stopped"));
    request.onerror = () => reject(new Error("The server cannot be reached, or it closed the connection"));
    request.send(body);
  });
}

/** @param {string} text */
function lastLine(text) {
  try {
    return JSON.parse(text.slice(text.trimEnd().lastIndexOf("\n") + 1));
  } catch {
    return undefined;
  }
}

/**
 * Asks for a token, and tries again, for as long as the server wants another.
 * @param {string} method
 * @param {string} path
 * @param {Parameters} parameters Empty ones are left out.
 * @param {Options} options
 */
async function call(method, path, parameters = {}, options = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const url = `/v1/${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
  while (true) {
    const shown = token();
    const { status, responseText } = await send(method, url, options);
    const answer = lastLine(responseText);
    if (status === 200 && answer && !answer.error) return answer;
    const refusal = status === 401
      ? (shown ? "The server does not know this token." : "This server needs a token.")
      : status === 403 && shown && answer?.error && "Your token only allows reading. Changes need the one for writing.";
    if (!refusal) throw new Error(answer?.error?.message ?? `The server's answer (${status}) cannot be read`);
    if (token() === shown && !await askForToken(refusal)) throw new Refusal(refusal);
  }
}

/**
 * @param {Query} query
 * @param {string} label
 * @param {AbortSignal} signal
 * @param {Progress} progress
 * @returns {Promise<Answer>}
 */
export async function find(query, label, signal, progress) {
  // This settles the token before a long upload, and keeps a search of nothing from looking like a clean result.
  if (!(await list({ label, limit: 1 }, signal)).length) {
    throw new Error(label ? `No archived video has the label “${label}”` : "The archive is empty. Add videos first");
  }
  const options = { label, with_exhibits: true, with_dismissed: true };
  if (!(query instanceof File)) return call("GET", "find", { id: query.id, ...options }, { signal });
  const upload = { body: query, signal, progress, asLines: true };
  const { answer } = await call("POST", "find", { name: query.name, ...options }, upload);
  if (!answer) throw new Error("The server stopped before it had an answer");
  return answer;
}

/**
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Video[]>}
 */
export async function list(parameters, signal) {
  return (await call("GET", "videos", parameters, { signal })).videos;
}

/**
 * @param {string} id
 * @param {File} body
 * @param {AbortSignal} signal
 * @param {Progress} progress
 * @returns {Promise<Video>}
 */
export async function add(id, body, signal, progress) {
  // A change of nothing settles the token before a long upload.
  await annotate();
  return call("POST", "videos", { id }, { body, signal, progress });
}

/** @param {object[]} annotations */
export async function annotate(...annotations) {
  await call("PATCH", "videos", {}, { body: JSON.stringify({ annotations }) });
}

/** @param {string} id */
export async function forget(id) {
  await call("DELETE", "videos", { id });
}

/**
 * @param {string} id
 * @returns {Promise<string>}
 */
export async function mediaLink(id) {
  return (await call("GET", "media-link", { id })).url;
}

/**
 * @param {string} id
 * @param {number} start
 * @param {number} end
 * @param {AbortSignal} [signal]
 * @returns {Promise<Still[]>}
 */
export async function stills(id, start, end, signal) {
  return (await call("GET", "stills", { id, start, end }, { signal })).stills;
}

/** @returns {Promise<Status>} */
export function status() {
  return call("GET", "status");
}
