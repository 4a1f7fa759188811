// The health section: what the index holds, and how a cluster's nodes are.

import * as api from "./api.js";
import { fill, heading, html, notice } from "./dom.js";
import { cause, counted, length, number, size } from "./words.js";

/** @import { Cluster, ClusterNode, Status } from "./types.js" */

const REFRESH_MS = 5000;

/** @param {ClusterNode} node */
const isUnwell = (node) => ["NODE_STATE_DOWN", "NODE_STATE_FAILING"].includes(node.state);

/** @param {string} name Such as `ROLE_SHARD_NODE`. */
const spoken = (name) => name.replace(/^(ROLE|NODE_STATE)_/, "").replaceAll("_", " ").toLowerCase();

/**
 * The same word as `reeltrace status` gives, and the reasons for it.
 * @param {Cluster | undefined} cluster
 * @returns {["good" | "warn" | "bad", string, string]}
 */
function summary(cluster) {
  if (!cluster) return ["good", "Good", "The index runs in one process."];
  const { missing, degraded, moving, is_etcd_up, problem, nodes } = cluster;
  const partitions = (/** @type {number} */ count) => counted(count, "partition is", "partitions are");
  const unwell = nodes.filter(isUnwell).length;
  const reasons = [
    missing && `${partitions(missing)} out of reach, so searches fail and these totals are too low.`,
    degraded && `${partitions(degraded)} short of a replica.`,
    moving && `${partitions(moving)} being moved.`,
    unwell && `${counted(unwell, "node is", "nodes are")} down or failing.`,
    !is_etcd_up && "etcd is out of reach.",
    problem && cause(problem),
  ].filter(Boolean).join(" ");
  if (missing) return ["bad", "Incomplete", reasons];
  if (degraded || unwell || !is_etcd_up) return ["warn", "Degraded", reasons];
  if (moving || nodes.some((node) => node.state === "NODE_STATE_DRAINING")) return ["warn", "Moving", reasons];
  return ["good", "Good", "Every node answers, and the whole archive is in reach."];
}

/** @param {Status} status */
function totals({ videos, duration_ms, disk_bytes, worker_slots, cluster }) {
  const tiles = {
    "Videos": number(videos),
    "Footage": length(Number(duration_ms) / 1000),
    "On disk": size(disk_bytes),
    "Files read at a time": number(worker_slots),
    ...cluster && { "Replicas asked for": number(cluster.replicas) },
  };
  const tile = (/** @type {string[]} */ [name, value]) =>
    html("div", { class: "card" }, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "tiles" }, ...Object.entries(tiles).map(tile));
}

/** @param {ClusterNode} node */
function row(node) {
  const { member, state, problem, partitions, wanted_partitions, videos, disk_bytes } = node;
  const holdings = member.role === "ROLE_SHARD_NODE" && state !== "NODE_STATE_DOWN" &&
    `${partitions} of ${wanted_partitions} partitions · ${counted(videos, "video")} · ${size(disk_bytes)}`;
  const tone = isUnwell(node) ? "bad" : state.includes("DRAIN") ? "warn" : "good";
  return html(
    "li",
    {},
    html("span", { class: `tag ${tone}` }, spoken(state)),
    html(
      "div",
      { class: "about" },
      html("b", {}, spoken(member.role)),
      html("small", {}, `${member.address} · ${member.id}`),
    ),
    html("small", {}, [holdings, problem].filter(Boolean).join(" · ")),
  );
}

export function healthSection() {
  const body = html("div");
  const element = html("section", {}, html("div", { class: "bar" }, heading("Health")), body);
  let [timer, shown] = [0, ""];

  async function refresh() {
    if (element.hidden) return;
    const fresh = html("div");
    try {
      const status = await api.status();
      const [tone, word, reasons] = summary(status.cluster);
      const nodes = status.cluster?.nodes.map(row);
      fill(
        fresh,
        notice(tone, html("b", {}, `${word}. `), reasons),
        totals(status),
        nodes && html("ul", { class: "nodes card", "aria-label": "Nodes" }, ...nodes),
      );
    } catch (error) {
      fill(fresh, notice("bad", html("b", {}, "Unknown. "), cause(error)));
      // Asking for a token every few seconds would leave the user no way out.
      if (error instanceof api.Refusal) return show(fresh);
    }
    show(fresh);
    clearTimeout(timer);
    timer = setTimeout(refresh, REFRESH_MS);
  }

  /** @param {HTMLElement} fresh Left out if it says nothing new, so that a selection stays. */
  function show(fresh) {
    if (fresh.textContent !== shown) fill(body, fresh);
    shown = fresh.textContent ?? "";
  }

  return { element, enter: refresh };
}
