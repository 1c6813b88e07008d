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
# Recipes that need Go, Node.js or Python start with this. Cargo keeps the PATH of the user.
WITH_TOOLS := env -u GOROOT PATH="$(CURDIR)/.tools/bin:$$PATH"

.PHONY: build demo dist package test bench lint soak soak-memory tools toolchains wasm-target test-servers test-plugins guests $(PROJECTS)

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
test: tools test-plugins guests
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
bench-replay: wasm-target toolchains
	$(WITH_TOOLS) go build -C tests/bench -buildvcs=false -o $(CURDIR)/target/bench/ ./replay
	cargo build $(FOR_WASM) -p kubehook-bench-plugins --examples

bench-peers: toolchains
	$(WITH_TOOLS) go build -C tests/bench -buildvcs=false -o $(CURDIR)/target/bench/ ./client-go
	cargo build --locked --release --manifest-path tests/bench/kube-rs/Cargo.toml
	@scripts/tools.py kopf

bench-kyverno:
	@scripts/tools.py kyverno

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

lint-peers: toolchains
	cargo fmt --manifest-path tests/bench/kube-rs/Cargo.toml --check
	cargo clippy --locked --release --manifest-path tests/bench/kube-rs/Cargo.toml -- -D warnings
	$(WITH_TOOLS) go vet -C tests/bench ./...

lint-shell:
	@scripts/tools.py shellcheck
	.tools/bin/shellcheck .ci/run $(filter-out %.py %/__pycache__,$(wildcard scripts/*)) examples/demo/run

wasm-target:
	@command -v cargo >/dev/null || { echo "kubehook needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 2; }
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

test-plugins: wasm-target
	cargo build $(FOR_WASM) -p kubehook-test-plugins --examples

# The Rust tour is a member of the workspace, so `build` has compiled it.
guests: build $(PROJECTS)
	@mkdir -p examples/tour/rust/dist && cp $(WASM)/tour.wasm examples/tour/rust/dist

$(PROJECTS) $(BENCH_PROJECTS): toolchains build
	$(WITH_TOOLS) target/release/kubehook build $@

# scripts/tools.py has the pins. The linters and the benchmark install their own tools with it when they first run.
tools: toolchains test-servers
	@scripts/tools.py helm go-commands cloudevents

toolchains:
	@command -v python3 >/dev/null || { echo "The tools need Python 3.10 or later: see https://www.python.org/downloads" >&2; exit 2; }
	@scripts/tools.py go node python

# envtest's assets have no controller manager, so that one may come from .tools even beside them.
test-servers:
	@test "$(origin KUBEBUILDER_ASSETS)" != file -a -x "$(KUBEBUILDER_ASSETS)/kube-controller-manager" || \
	  scripts/tools.py kubernetes || \
	  { echo "Or set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver, kube-controller-manager and kubectl." >&2; exit 2; }
	@for program in etcd kube-apiserver kubectl; do \
	  test -x "$(KUBEBUILDER_ASSETS)/$$program" || { echo "KUBEBUILDER_ASSETS ($(KUBEBUILDER_ASSETS)) has no $$program." >&2; exit 2; }; \
	done
