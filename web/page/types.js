// The API's messages, as far as the page reads them. `/openapi.json` describes them in full.

/**
 * @typedef {{ start: number, end: number }} Span
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Region
 * @typedef {{ seconds: number, jpeg: string }} Still
 * @typedef {{ video_id: string, offsets_ms: number[], votes: number[] }} Curve
 * @typedef {"DECISION_NONE" | "DECISION_CONFIRMED" | "DECISION_DISMISSED"} Decision
 * @typedef {{ title: string, labels: string[], unmatched: Span[] }} Notes
 * @typedef {{ id: string, facts: Facts, has_thumbnails: boolean, notes?: Notes }} Video
 * @typedef {{ findings: Finding[], query: Facts, videos: Video[], stills: Still[], warnings: string[] }} Answer
 */

/**
 * @typedef {object} Facts
 * @property {number} duration_ms
 * @property {number} width
 * @property {number} height
 * @property {string} file_bytes
 * @property {string} content_hash
 * @property {string} damage
 */

/**
 * @typedef {object} Edits
 * @property {boolean} mirrored
 * @property {number} [speed]
 * @property {number} rotation_degrees
 * @property {Region} [query_region]
 * @property {Region} [reference_region]
 */

/**
 * @typedef {object} Finding
 * @property {string} video_id
 * @property {Span} query
 * @property {Span} reference
 * @property {number} score
 * @property {number} runner_up
 * @property {string} runner_up_id
 * @property {Edits} [edits] The papers' recipes tell none.
 * @property {Decision} decision
 * @property {Curve} [curve]
 * @property {Curve} [rival_curve]
 */

/**
 * @typedef {object} Status
 * @property {string} videos
 * @property {string} duration_ms
 * @property {string} disk_bytes
 * @property {number} worker_slots
 * @property {Cluster} [cluster]
 */

/**
 * @typedef {object} Cluster
 * @property {number} replicas
 * @property {number} missing
 * @property {number} degraded
 * @property {number} moving
 * @property {boolean} is_etcd_up
 * @property {string} problem
 * @property {ClusterNode[]} nodes
 */

/**
 * @typedef {object} ClusterNode
 * @property {{ id: string, role: string, address: string }} member
 * @property {string} state
 * @property {string} problem
 * @property {number} partitions
 * @property {number} wanted_partitions
 * @property {string} videos
 * @property {string} disk_bytes
 */

/**
 * What is searched with: a file, or a video of the archive.
 * @typedef {File | Video} Query
 */

export {};
