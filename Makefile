export CARGO_TARGET_DIR := $(CURDIR)/target

PLUGINS := $(notdir $(wildcard plugins/*))
GUESTS := $(addprefix -p ,$(PLUGINS) require-owner tour)
# What `kubehook build` builds: the tour in every language but Rust, and what is particular to each.
PROJECTS := $(filter-out %/rust,$(patsubst %/kubehook.toml,%,$(wildcard examples/tour/*/kubehook.toml tests/languages/*/kubehook.toml)))
BENCH_PROJECTS := $(addprefix tests/bench/plugins/,c go python js)
CRATES := kubehook $(addprefix kubehook-,sdk workloads $(filter-out cli,$(notdir $(wildcard host/*))))
FOR_WASM := --locked --profile plugin --target wasm32-wasip2
WASM := target/wasm32-wasip2/plugin
KUBEBUILDER_ASSETS ?= $(CURDIR)/.tools/kubernetes/bin
export KUBEBUILDER_ASSETS

.PHONY: build demo dist package test bench lint soak soak-memory wasm-target test-servers test-tools test-plugins test-peer guests $(PROJECTS)

# Plugins are renamed into place, since a host may be running them.
build: wasm-target
	cargo build --locked --release --bin kubehook
	cargo build $(FOR_WASM) $(GUESTS)
	@mkdir -p target/plugins
	@for name in $(PLUGINS); do \
	  cp "$(WASM)/$$(echo $$name | tr - _).wasm" target/plugins/.new && mv target/plugins/.new "target/plugins/$$name.wasm" || exit; \
	done

demo: build
	@examples/demo/run

dist: build
	@scripts/dist target/dist

# Each crate that could be published, built from its own archive.
package:
	cargo package --locked $(addprefix -p ,$(CRATES))

# `make test ONLY=reload` runs the tests whose names hold that word.
test: test-servers test-tools test-peer test-plugins guests
	rm -rf target/test-servers
	cargo test --locked --release -- $(ONLY)
	cargo test --locked --profile plugin -p kubehook-sdk -p kubehook-workloads --doc
	cargo doc $(FOR_WASM) -p kubehook-test-plugins --example frozen_names --no-deps

# `make bench ONLY=events` runs one part, and builds only what that needs. See docs/performance.md.
for-parts = $(if $(if $(ONLY),$(filter $(1),$(ONLY)),all),$(2))
bench: build $(call for-parts,events memory scale plugins idle latency reload languages,bench-replay) \
  $(call for-parts,events memory latency,$(if $(filter --alone,$(FLAGS)),,bench-peers)) \
  $(call for-parts,languages,$(BENCH_PROJECTS)) $(call for-parts,latency test,test-servers) $(call for-parts,check,bench-kyverno)
	cargo build --locked --release --bin bench
	target/release/bench $(ONLY) $(FLAGS)

.PHONY: bench-replay bench-peers bench-kyverno $(BENCH_PROJECTS)
bench-replay: wasm-target
	go build -C tests/bench -o $(CURDIR)/target/bench/ ./replay
	cargo build $(FOR_WASM) -p kubehook-bench-plugins --examples

bench-peers:
	go build -C tests/bench -o $(CURDIR)/target/bench/ ./client-go
	cargo build --locked --release --manifest-path tests/bench/kube-rs/Cargo.toml
	@scripts/venv-install .tools/kopf tests/bench/kopf/requirements.txt

bench-kyverno:
	@scripts/conda-install .tools/kyverno kyverno-cli=1.17

DURATION ?= 300
CALLS ?= 1000000
soak: test-servers test-plugins guests
	cargo run --locked --release --bin soak -- languages $(CALLS)
	cargo run --locked --release --bin soak -- faults $(DURATION) $(SEED)

soak-memory: build test-plugins
	cargo run --locked --release --bin soak -- stuck 1000000
	cargo run --locked --release --bin soak -- reloads 1000

# Each language's bindings come from a build of its plugins.
.PHONY: lint-rust lint-peers lint-shell lint-python lint-js lint-go lint-c
lint: $(addprefix lint-,rust peers shell python js go c)
lint-python lint-js lint-go lint-c: guests
	scripts/$@

lint-rust: wasm-target
	cargo fmt --all --check
	rustfmt --edition 2024 --check sdk/rust/template/src/lib.rs
	cargo clippy --locked --release --all-targets -- -D warnings
	cargo clippy $(FOR_WASM) $(GUESTS) -p kubehook-sdk -p kubehook-test-plugins -p kubehook-bench-plugins --all-targets -- -D warnings

lint-peers:
	cargo fmt --manifest-path tests/bench/kube-rs/Cargo.toml --check
	cargo clippy --locked --release --manifest-path tests/bench/kube-rs/Cargo.toml -- -D warnings
	go vet -C tests/bench ./...

lint-shell:
	@command -v shellcheck >/dev/null || scripts/conda-install .tools/shellcheck shellcheck
	PATH="$$PATH:.tools/shellcheck/bin" shellcheck .ci/run scripts/* examples/demo/run

wasm-target:
	@command -v cargo >/dev/null || { echo "kubehook needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 2; }
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

test-plugins: wasm-target
	cargo build $(FOR_WASM) -p kubehook-test-plugins --examples

# The Rust tour is a member of the workspace, so `build` has compiled it.
guests: build $(PROJECTS)
	@mkdir -p examples/tour/rust/dist && cp $(WASM)/tour.wasm examples/tour/rust/dist

$(PROJECTS) $(BENCH_PROJECTS): build
	target/release/kubehook build $@

# The official CloudEvents SDK, as the other side of the cloudevents plugin.
test-peer:
	@scripts/venv-install .tools/cloudevents tests/e2e/cloudevents/requirements.txt

# The other side of the chart, the metrics, and push and pull.
test-tools:
	@scripts/conda-install .tools/helm kubernetes-helm=4
	@scripts/debian-install .tools/bin promtool promtool prometheus
	@scripts/debian-install .tools/bin docker-registry docker-registry

# envtest's assets have no controller manager, so that one may come from .tools even beside them.
test-servers:
	@test "$(origin KUBEBUILDER_ASSETS)" != file -a -x "$(KUBEBUILDER_ASSETS)/kube-controller-manager" || \
	  scripts/conda-install .tools/kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd || \
	  { echo "Or set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver, kube-controller-manager and kubectl." >&2; exit 2; }
	@for program in etcd kube-apiserver kubectl; do \
	  test -x "$(KUBEBUILDER_ASSETS)/$$program" || { echo "KUBEBUILDER_ASSETS ($(KUBEBUILDER_ASSETS)) has no $$program." >&2; exit 2; }; \
	done
