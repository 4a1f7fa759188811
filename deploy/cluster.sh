#!/usr/bin/env bash
# Runs the Compose cluster.
# usage: cluster.sh launch [BINARY]   makes the secrets and the images, starts the cluster and waits until it is ready
#        cluster.sh ARGUMENT...       runs Compose on it: ps, logs shard-1, stop shard-2, down, down --volumes
# On Debian 12, BINARY goes into the image. Elsewhere, or without it, the image is built from source.
# It reads BASE (a Debian 12 image), GRPC_PORT, HTTP_PORT and PROMETHEUS_PORT.
set -euo pipefail
deploy=$(cd "$(dirname "$0")" && pwd)
secrets=$deploy/compose/secrets
export GRPC_PORT=${GRPC_PORT:-7470} HTTP_PORT=${HTTP_PORT:-7471} PROMETHEUS_PORT=${PROMETHEUS_PORT:-7479}
READY_TIMEOUT=120

say() { echo "$@" >&2; }

compose() {
    local tool=(docker compose)
    docker compose version >/dev/null 2>&1 || tool=(docker-compose)
    "${tool[@]}" -p reeltrace -f "$deploy/compose/compose.yaml" "$@"
}

make_secrets() (
    umask 077
    # Compose needs its secrets before it lists the services, and the certificate must name those.
    [[ -s $secrets/metrics-token ]] || "$deploy/make-secrets.sh" "$secrets" localhost
    mapfile -t services < <(compose config --services)
    "$deploy/make-secrets.sh" "$secrets" localhost 127.0.0.1 "${services[@]}"
    "$deploy/make-secrets.sh" "$secrets/prometheus" localhost 127.0.0.1 prometheus
    {
        printf 'export REELTRACE_SERVER=https://127.0.0.1:%s\n' "$GRPC_PORT"
        printf 'export REELTRACE_TLS_CA=%q REELTRACE_TOKEN=%q\n' "$secrets/ca.pem" "$(<"$secrets/write-token")"
    } >"$secrets/client.sh"
    # The containers run as another user, and are given single files. Here the folder keeps other users out.
    chmod 700 "$secrets"
    chmod 644 "$secrets"/{ca.pem,node.pem,node.key,{metrics,read,write}-token} "$secrets"/prometheus/node.{pem,key}
)

choose_base() {
    local base
    for base in debian:bookworm-slim reeltrace-base; do
        if docker image inspect $base >/dev/null 2>&1; then echo $base && return; fi
    done
    if docker pull debian:bookworm-slim >&2; then echo debian:bookworm-slim && return; fi
    say "No image can be pulled, so one is made from Debian's packages..."
    "$deploy/make-base-image.sh" reeltrace-base && echo reeltrace-base
}

# usage: build IMAGE ARGUMENT...
build() {
    local said
    say "Building the image $1..."
    said=$(docker build --build-arg "BASE=$BASE" -t "$@" 2>&1) || { say "$said" && return 1; }
}

build_from_binary() (
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    chmod 755 "$folder"
    install -D "$1" "$folder/bin/reeltrace"
    ldd "$1" | awk '$3 ~ /^\// && $3 !~ /^(\/usr)?\/lib/ { print $3 }' | xargs -r -d '\n' install -D -t "$folder/lib"
    build reeltrace -f "$deploy/Dockerfile" --target prebuilt "$folder"
)

build_images() {
    BASE=${BASE:-$(choose_base)}
    build reeltrace-support - <"$deploy/support.Dockerfile"
    if [[ $1 ]] && grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
        build_from_binary "$1"
    else
        say "Compiling reeltrace and RocksDB takes a quarter of an hour on two cores."
        build reeltrace -f "$deploy/Dockerfile" "$deploy/.."
    fi
}

# The coordinator can add and search, and Prometheus has heard every node say that it is ready.
is_ready() {
    curl -sf -m 5 -o /dev/null --cacert "$secrets/ca.pem" "https://127.0.0.1:$HTTP_PORT/readyz" &&
        curl -sf -m 5 --cacert "$secrets/prometheus/ca.pem" "https://127.0.0.1:$PROMETHEUS_PORT/api/v1/query" \
            --data-urlencode 'query=count(reeltrace_ready == 1) == count(up)' | grep -q '"value"'
}

launch() {
    docker info >/dev/null || { say "Docker must be running, and you must be allowed to use it." && exit 1; }
    make_secrets
    build_images "$1"
    compose up -d --remove-orphans
    # So that it reads its configuration again, and drops connections to addresses that have changed hands.
    compose restart prometheus
    say "Waiting until the cluster is ready..."
    SECONDS=0
    until is_ready; do
        ((SECONDS < READY_TIMEOUT)) || { say "It is not ready after $READY_TIMEOUT seconds. See why with: $0 logs" && exit 1; }
        sleep 1
    done
    cat <<EOT
The cluster is ready. To use it:
    source $(printf %q "$secrets/client.sh")
    ${1:-reeltrace} status
    ${1:-reeltrace} add VIDEOS
Prometheus is at https://127.0.0.1:$PROMETHEUS_PORT, certified by $secrets/prometheus/ca.pem.
\`$0 down\` stops the cluster, and with --volumes also deletes its data.
EOT
}

case ${1:-} in
"" | -h | --help) sed -n '2,6s/^# //p' "$0" >&2 && exit 2 ;;
launch) launch "${2:-}" ;;
*)
    [[ -d $secrets ]] || { say "There is no cluster yet; \`make cluster\` starts one." && exit 1; }
    compose "$@"
    ;;
esac
