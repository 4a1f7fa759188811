#!/usr/bin/env bash
# Makes a cluster's secrets: an authority, one certificate for its nodes and etcd, and the three tokens.
# usage: make-secrets.sh DIR NAME...
# The names are the host names (wildcards too) and IP addresses by which nodes and etcd are called.
# The authority and the tokens are kept if they exist, so running it again only renews the certificate.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 DIR NAME..." >&2 && exit 2; }
umask 077
mkdir -p "$1"
cd "$1"
shift

names=()
for name in "$@"; do
    if [[ $name =~ ^[0-9.]+$ || $name == *:* ]]; then names+=("IP:$name"); else names+=("DNS:$name"); fi
done

# OpenSSL chatters on stderr, so that is shown only on failure.
certify() {
    local said
    said=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@" 2>&1) || { echo "$said" >&2 && exit 1; }
}

[[ -s ca.pem ]] || certify -days 3650 -subj /CN=reeltrace-ca -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign
certify -days 825 -subj /CN=reeltrace-node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext "subjectAltName=$(IFS=,; echo "${names[*]}")"
for token in metrics-token read-token write-token; do
    [[ -s $token ]] || openssl rand -hex 32 | tr -d '\n' >$token
done
