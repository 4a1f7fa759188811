#!/usr/bin/env bash
# Installs what is missing. usage: setup.sh build|demo|cluster|test|bench|licences
set -euo pipefail
cd "$(dirname "$0")/.."
purpose=${1:-build}

packages=(build-essential pkg-config libclang-dev protobuf-compiler libprotobuf-dev
    libavcodec-dev libavformat-dev libavutil-dev libswscale-dev)
[[ $purpose == build || $purpose == cluster || $purpose == licences ]] || packages+=(ffmpeg fonts-dejavu-core lomiri-wallpapers-16.04)
[[ $purpose != test ]] || packages+=(chromium shellcheck strace time curl etcd-server iproute2 jq openssl prometheus)
[[ $purpose != test && $purpose != bench ]] || packages+=(python3 python3-venv)
if [[ $purpose == cluster ]]; then
    packages+=(curl debootstrap jq openssl)
    # Docker's own packages conflict with Debian's, so one that is there is left alone.
    command -v docker >/dev/null || packages+=(docker.io)
    docker compose version >/dev/null 2>&1 || command -v docker-compose >/dev/null || packages+=(docker-compose)
fi

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install your system's equivalents of: ${packages[*]}" >&2
        return
    fi
    local missing=() as_root=()
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_rust() {
    if ! command -v cargo >/dev/null; then
        echo "Rust is missing: install it from https://rustup.rs and run this again." >&2
        exit 1
    fi
    if [[ $purpose == test ]] && ! { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1; then
        rustup component add rustfmt clippy
    fi
}

# Compiling the RocksDB that the crate bundles takes over ten minutes; conda-forge has the same version built.
use_prebuilt_rocksdb() {
    local prefix=$PWD/.cache/rocksdb
    if [[ ! -e $prefix/include/rocksdb/c.h ]]; then
        if ! command -v micromamba >/dev/null ||
            ! micromamba create -y -q -p "$prefix" -c conda-forge 'rocksdb=11.8.1=*default' >/dev/null; then
            echo "No prebuilt RocksDB (it comes through micromamba), so the first build takes a quarter of an hour." >&2
            rm -f .cargo/config.toml
            return
        fi
    fi
    mkdir -p .cargo
    cat >.cargo/config.toml <<EOF
# Written by scripts/setup.sh. Delete it to build the bundled RocksDB instead.
[env]
ROCKSDB_LIB_DIR = "$prefix/lib"
ROCKSDB_INCLUDE_DIR = "$prefix/include"

[build]
rustflags = ["-C", "link-arg=-Wl,-rpath,$prefix/lib"]
EOF
}

# A real S3 server for the tests. Debian has none.
install_seaweedfs() {
    [[ -x .cache/seaweedfs/bin/weed ]] && return
    command -v micromamba >/dev/null && micromamba create -y -q -p "$PWD/.cache/seaweedfs" -c conda-forge seaweedfs >/dev/null ||
        echo "No SeaweedFS (it comes through micromamba), so the test of S3 is skipped." >&2
}

install_cargo_deny() {
    local prefix=$PWD/.cache/cargo-deny
    if command -v cargo-deny >/dev/null || [[ -x $prefix/bin/cargo-deny ]]; then
        return
    elif command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$prefix" -c conda-forge cargo-deny >/dev/null
    else
        cargo install --locked --root "$prefix" cargo-deny
    fi
}

install_python_tools() {
    local venv=.cache/venv
    cmp -s benchmark/requirements.txt $venv/requirements.txt && return
    python3 -m venv $venv
    $venv/bin/pip install -q --disable-pip-version-check -r benchmark/requirements.txt
    cp benchmark/requirements.txt $venv/
}

install_packages
install_rust
use_prebuilt_rocksdb
[[ $purpose != test && $purpose != bench ]] || install_python_tools
[[ $purpose != test ]] || .cache/venv/bin/pip install -q --disable-pip-version-check -r tests/page/requirements.txt
[[ $purpose != test ]] || install_seaweedfs
[[ $purpose != licences ]] || install_cargo_deny
