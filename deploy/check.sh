#!/usr/bin/env bash
# Checks what can be checked without a cluster: the alerts, and that the code, the monitoring and the manual agree.
set -euo pipefail
cd "$(dirname "$0")"
fail() { echo "$1" >&2 && exit 1; }

promtool check config --syntax-only prometheus/prometheus.yml
promtool check rules prometheus/alerts.yml
promtool test rules prometheus/alerts.test.yml

# The dashboard's queries are parsed as if they were rules.
# shellcheck disable=SC2016 # the variable is Grafana's
promtool check rules <(jq '{groups: [{name: "dashboard", rules: [[.panels[].targets[]?.expr] | to_entries[]
    | {record: "query\(.key)", expr: (.value | gsub("\\$__rate_interval"; "5m"))}]}]}' grafana/dashboard.json)

while read -r alert; do
    grep -q -- "- alertname: $alert$" prometheus/alerts.test.yml || fail "$alert has no test"
    grep -qF "\`$alert\`" ../docs/operations.md || fail "$alert is not in docs/operations.md"
done < <(sed -n 's/.*- alert: //p' prometheus/alerts.yml)

exported=$(grep -rhoP '"\Kreeltrace_\w+(?=")' ../{node,coordinator,shard-node,extractor-worker}/src | sort -u)
for metric in $exported; do
    grep -qF "\`${metric#reeltrace_}\`" ../docs/operations.md || fail "$metric is not in docs/operations.md"
done
while read -r metric; do
    grep -qx "$metric" <<<"$exported" || fail "no role exports $metric"
done < <(grep -ohP 'reeltrace_(?!process_)\w+?(?=(_bucket|_count)?\b)' prometheus/alerts.yml grafana/dashboard.json)
