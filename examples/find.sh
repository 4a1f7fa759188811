#!/usr/bin/env bash
# Searches over HTTP. usage: find.sh FILE [URL]
set -euo pipefail
curl -sS --fail-with-body -X POST -T "$1" -H "Authorization: Bearer ${REELTRACE_TOKEN:-}" "${2:-http://127.0.0.1:7471}/v1/find"
