#!/usr/bin/env bash
# Makes a Debian 12 image from Debian's packages, for a machine that reaches no image registry.
# usage: make-base-image.sh TAG
set -euo pipefail
(($# == 1)) || { echo "usage: $0 TAG" >&2 && exit 2; }
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
as_root=()
((EUID == 0)) || as_root=(sudo)
root=$(mktemp -d)
trap '"${as_root[@]}" rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

"${as_root[@]}" debootstrap --variant=minbase bookworm "$root" "$mirror" >/dev/null
echo "deb $mirror-security bookworm-security main" | "${as_root[@]}" tee -a "$root/etc/apt/sources.list" >/dev/null
"${as_root[@]}" tar -C "$root" -c --exclude='./var/cache/apt/archives/*.deb' --exclude='./var/lib/apt/lists/*' . |
    docker import - "$1" >/dev/null
