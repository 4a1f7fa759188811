// The answer to a search: a summary, the time line, the list of copies, and the chosen copy beside its original.

import * as api from "./api.js";
import { comparison } from "./comparison.js";
import { button, fill, heading, html, notice } from "./dom.js";
import { plot } from "./plot.js";
import { fileSource, storedSource } from "./sources.js";
import { timeline } from "./timeline.js";
import { cause, changes, counted, fileName, length, times } from "./words.js";

/** @import { Answer, Decision, Finding, Query, Span } from "./types.js" */

/** @type {Record<Decision, string>} */
const VERDICTS = { DECISION_NONE: "", DECISION_CONFIRMED: "Confirmed", DECISION_DISMISSED: "Dismissed" };

/** @param {Finding} finding */
const stands = (finding) => finding.decision !== "DECISION_DISMISSED";

/** @param {Span[]} spans */
function coveredSeconds(spans) {
  let [total, reached] = [0, 0];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

/**
 * @param {Answer} answer
 * @param {string} label
 */
function summary({ findings, query }, label) {
  const copies = findings.filter(stands);
  const covered = coveredSeconds(copies.map((copy) => copy.query));
  const dismissed = findings.length - copies.length;
  return [
    (copies.length ? counted(copies.length, "copy", "copies") : "No copies") +
    (query.damage && " in the part that could be read") + (label && ` among videos labelled “${label}”`),
    covered && `${length(covered)} of ${length(query.duration_ms / 1000)}`,
    dismissed && `${dismissed} dismissed`,
  ].filter(Boolean).join(" · ");
}

/**
 * @param {Query} query
 * @param {string} label What the search was limited to.
 * @param {Answer} answer
 * @param {HTMLElement} another The button that leaves the result.
 * @param {AbortSignal} signal Tells that the result was left.
 */
export function result(query, label, answer, another, signal) {
  const source = query instanceof File ? fileSource(query, answer, signal) : storedSource(query);
  const videos = new Map(answer.videos.map((video) => [video.id, storedSource(video)]));
  const originalOf = (/** @type {Finding} */ finding) => videos.get(finding.video_id) ?? source;
  const line = html("p", { class: "quiet", role: "status" }, summary(answer, label));
  const body = html("div", { class: "result" });
  const reveal = button("Show dismissed", () => {
    reveal.remove();
    list(answer.findings);
    body.querySelector("button")?.focus();
  });
  let playing = new AbortController();
  signal.addEventListener("abort", () => playing.abort());

  /** @param {Finding[]} findings */
  function list(findings) {
    const names = findings.map((finding) => originalOf(finding).name);
    const overview = timeline(answer.query.duration_ms / 1000, findings, names, choose);
    const rows = findings.map((_, index) => button("", () => choose(index), { class: "copy" }));
    const detail = html("div", { class: "detail card" });

    /** @param {number} index */
    function describe(index) {
      const { query, score, decision } = findings[index];
      fill(
        rows[index],
        html("span", { class: "number" }, String(index + 1)),
        html("bdi", {}, names[index]),
        html("span", { class: "score" }, score.toFixed(2)),
        html("small", {}, times(query), " ", html("b", {}, VERDICTS[decision])),
      );
      rows[index].dataset.decision = overview.marks[index].dataset.decision = decision;
    }

    /** @param {number} index */
    function choose(index) {
      const [finding, original] = [findings[index], originalOf(findings[index])];
      for (const all of [rows, overview.marks]) all.forEach((it, at) => it.ariaCurrent = at === index ? "true" : null);
      playing.abort();
      playing = new AbortController();
      const judged = () => {
        describe(index);
        line.textContent = summary(answer, label);
      };
      const title = html("h2", { title: finding.video_id }, "From ", html("bdi", {}, original.name));
      fill(
        detail,
        html("div", { class: "bar" }, title, verdict(finding, source, judged)),
        comparison(finding, source, original, overview.moveTo, playing.signal),
        html("div", { class: "evidence" }, facts(finding), plot(finding, original.name)),
      );
    }

    const copies = html("ol", { class: "copies", "aria-label": "Copies" }, ...rows.map((row) => html("li", {}, row)));
    fill(body, answer.query.duration_ms > 0 && overview.element, copies, detail);
    findings.forEach((_, index) => describe(index));
    choose(0);
  }

  if (answer.findings.some(stands)) list(answer.findings.filter(stands));
  else fill(body, nothing(answer));
  const actions = html("div", { class: "actions" }, !answer.findings.every(stands) && reveal, another);
  return html(
    "div",
    {},
    html("div", { class: "bar" }, html("div", {}, heading(source.name), line), actions),
    answer.query.damage !== "" &&
      notice("warn", `Only a part of this file was searched: ${cause(answer.query.damage)}`),
    ...answer.warnings.map((warning) => notice("warn", `The query is ${warning}.`)),
    body,
  );
}

/** @param {Answer} answer */
function nothing({ findings }) {
  const [title, text] = findings.length
    ? ["Nothing left to review", "Every match was dismissed."]
    : ["Nothing matched", "Copies shorter than about 1.5 seconds, and very small insets, can go unseen."];
  return html("div", { class: "empty card" }, html("h2", {}, title), html("p", { class: "quiet" }, text));
}

/** @param {Finding} finding */
function facts({ score, runner_up, runner_up_id, query, reference, edits }) {
  const made = (edits ? changes(edits) : []).map((change) => html("span", { class: "tag" }, change));
  const rival = runner_up_id ? html("bdi", {}, fileName(runner_up_id)) : "chance";
  const rows = {
    "Score": [html("b", {}, score.toFixed(2))],
    "Runner-up": [runner_up ? html("span", {}, `${runner_up.toFixed(2)} (`, rival, ")") : "None"],
    "In the query": [times(query)],
    "In the original": [times(reference)],
    "Changes": made.length ? made : [edits ? "None found" : "This recipe does not tell"],
  };
  return html("dl", {}, ...Object.entries(rows).flatMap(([name, it]) => [html("dt", {}, name), html("dd", {}, ...it)]));
}

/**
 * The buttons that confirm, dismiss and undo.
 * @param {Finding} finding
 * @param {import("./sources.js").Source} source
 * @param {() => void} judged
 */
function verdict(finding, source, judged) {
  const element = html("div", { class: "actions" });

  /** @param {HTMLElement} [problem] */
  function draw(problem) {
    const choices = finding.decision === "DECISION_NONE"
      ? [
        button("Confirm", () => decide("DECISION_CONFIRMED"), { class: "primary" }),
        button("Dismiss", () => decide("DECISION_DISMISSED")),
      ]
      : [
        html("span", { class: `tag ${stands(finding) ? "good" : ""}` }, VERDICTS[finding.decision]),
        button("Undo", () => decide("DECISION_NONE")),
      ];
    fill(element, problem, ...choices);
  }

  /** @param {Decision} decision */
  async function decide(decision) {
    const { video_id: id, query, reference } = finding;
    const review = { query_hash: source.facts.content_hash, query_name: source.id, query, reference, decision };
    try {
      await api.annotate({ id, review });
      finding.decision = decision;
      judged();
      draw();
    } catch (error) {
      draw(notice("bad", `The verdict was not saved. ${cause(error)}`));
    }
    element.querySelector("button")?.focus();
  }

  draw();
  return element;
}
