#!/usr/bin/env bash
# Wraps rustc for `make fuzz`, so that libFuzzer sees which branches of the workspace's own code an input takes.
set -euo pipefail
[[ ${CARGO_CRATE_NAME:-build_script_build} != build_script_build ]] || exec "$@"
exec "$@" --cfg fuzzing -C passes=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table}
