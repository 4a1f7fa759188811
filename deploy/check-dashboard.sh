#!/usr/bin/env bash
# Runs every query of the dashboard on the Compose cluster's Prometheus, and fails if one gives no number.
# The cluster must have added and searched within the last five minutes. It reads PROMETHEUS_PORT.
set -euo pipefail
cd "$(dirname "$0")"

failures=0
# shellcheck disable=SC2016 # the variable is Grafana's
queries=$(jq -r '.panels[].targets[]?.expr | gsub("\\$__rate_interval"; "5m")' grafana/dashboard.json)
while read -r query; do
    series=$(curl -sS --fail-with-body --cacert compose/secrets/prometheus/ca.pem --data-urlencode "query=$query" \
        "https://127.0.0.1:${PROMETHEUS_PORT:-7479}/api/v1/query" |
        jq '[.data.result[] | select(.value[1] != "NaN")] | length')
    printf '%3d series  %s\n' "$series" "$query"
    ((series)) || failures=$((failures + 1))
done <<<"$queries"
((failures == 0)) || { echo "Queries without data: $failures" >&2 && exit 1; }
