# Every target installs what it needs first.
export PATH := $(PATH):$(HOME)/.cargo/bin:$(CURDIR)/.cache/cargo-deny/bin
export PYTHONDONTWRITEBYTECODE := 1

REELTRACE := target/release/reeltrace
VENV := .cache/venv/bin

# For `make bench`; docs/benchmarks.md explains them.
FOOTAGE ?= ../shared/benchmark/footage
SEEDS ?= 1
SUITE ?=
PEERS ?=
DISTRACTOR_HOURS ?= 0
HOURS ?=
VIDEOS ?=

# For `make test`. One more than there are cores, because the cluster tests mostly wait for leases and timeouts.
TEST_THREADS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# For `make fuzz`.
FUZZ_SECONDS ?= 600

# For `make faults` and `make reproduce`.
FAULTS ?= 500
SEED ?= 1

.PHONY: build demo package licences cluster cluster-down test fuzz faults bench bench-cluster bench-daily-work bench-scale bench-width reproduce vocabulary

build:
	scripts/setup.sh build
	cargo build --release --locked

demo: build
	scripts/setup.sh demo
	scripts/demo.sh $(REELTRACE) target/demo

# With the RocksDB that the crate bundles, so from a folder above which Cargo finds no setting for the prebuilt one.
package:
	scripts/setup.sh build
	cd / && cargo build --release --locked --manifest-path "$(CURDIR)/Cargo.toml" --target-dir "$(CURDIR)/target/package"
	deploy/debian/build.sh target/package/release/reeltrace target

licences:
	scripts/setup.sh licences
	cargo deny --locked check licenses

cluster: build
	scripts/setup.sh cluster
	deploy/cluster.sh launch $(REELTRACE)

cluster-down:
	deploy/cluster.sh down

test:
	scripts/setup.sh test
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck .ci/run scripts/*.sh deploy/*.sh deploy/debian/build.sh deploy/debian/prerm extractor-worker/vocabulary/*.sh fuzz/*.sh tests/stored/*.sh
	deploy/check.sh
	$(VENV)/ruff check benchmark
	$(VENV)/ruff format --check benchmark
	$(VENV)/mypy --config-file benchmark/pyproject.toml benchmark
	cargo test --workspace --locked --tests -- --test-threads $(TEST_THREADS)
	$(VENV)/ruff check --config benchmark/pyproject.toml tests/page examples
	$(VENV)/ruff format --check --config benchmark/pyproject.toml tests/page examples
	$(VENV)/mypy --cache-dir .cache/mypy --disallow-untyped-defs --ignore-missing-imports examples/find.py
	cd web && ../$(VENV)/deno lint page && ../$(VENV)/deno fmt --check page && ../$(VENV)/deno check page/*.js
	$(VENV)/pytest -q -p no:cacheprovider tests/page --reeltrace=target/debug/reeltrace
	cargo build --workspace --locked --example parts
	$(VENV)/python benchmark/sift_check.py target/debug/examples/parts
	$(VENV)/python benchmark/parts_check.py target/debug/examples/parts

fuzz:
	scripts/setup.sh build
	RUSTC_WORKSPACE_WRAPPER="$(CURDIR)/fuzz/instrument.sh" cargo build --workspace --locked --features libfuzzer --bin fuzzer
	mkdir -p .cache/corpus
	target/debug/fuzzer .cache/corpus -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=.cache/ \
		-entropic_scale_per_exec_time=1

faults:
	scripts/setup.sh test
	FAULTS=$(FAULTS) SEED=$(SEED) cargo test --release --locked --test cli -- --nocapture cluster::faults

bench: build
	scripts/setup.sh bench
	cargo build --release --locked --workspace --examples
	$(VENV)/python benchmark/bench.py target/release --footage "$(FOOTAGE)" --seeds $(SEEDS) \
		--distractor-hours $(DISTRACTOR_HOURS) $(if $(SUITE),--suite "$(SUITE)") $(if $(PEERS),--peers $(PEERS))

bench-cluster bench-daily-work bench-scale bench-width: build
	scripts/setup.sh test
	cargo build --release --locked --workspace --examples
	$(VENV)/python benchmark/$(subst -,_,$(@:bench-%=%)).py target/release "$(or $(SUITE),.cache/suites/footage-1)" \
		$(if $(HOURS),--hours $(HOURS)) $(if $(VIDEOS),--videos $(VIDEOS))

reproduce: build
	scripts/setup.sh bench
	cargo build --release --locked --workspace --examples
	cd benchmark && ../$(VENV)/python -m reproduce ../target/release --footage "$(abspath $(FOOTAGE))" --seed $(SEED)

vocabulary: build
	scripts/setup.sh demo
	extractor-worker/vocabulary/make.sh $(REELTRACE)
