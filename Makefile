export CARGO_TARGET_DIR := $(CURDIR)/target

PLUGINS := $(notdir $(wildcard plugins/*))
# The package of the cel plugin has another name, since it depends on the crate `cel`.
GUESTS := $(addprefix -p ,$(PLUGINS:cel=cel-plugin) require-owner database-operator tour)
# What `kubehook build` builds: the tour in every language but Rust, and what is particular to each.
PROJECTS := $(filter-out %/rust,$(patsubst %/kubehook.toml,%,$(wildcard examples/tour/*/kubehook.toml tests/languages/*/kubehook.toml)))
BENCH_PROJECTS := $(addprefix bench/plugins/,c go python js)
CRATES := kubehook $(addprefix kubehook-,sdk workloads $(filter-out cli,$(notdir $(wildcard host/*))))
FOR_WASM := --locked --profile plugin --target wasm32-wasip2
FOR_CHECK := --locked --release --config .cargo/check.toml
WASM := target/wasm32-wasip2/plugin
KUBEBUILDER_ASSETS ?= $(CURDIR)/.tools/kubernetes/bin
export KUBEBUILDER_ASSETS
# Recipes that need Go, Node.js or Python start with this. Cargo keeps the PATH of the user.
WITH_TOOLS := env -u GOROOT PATH="$(CURDIR)/.tools/bin:$$PATH"

.PHONY: build binary plugins dist-binary install help demo dist image sdks doc package check test bench fuzz lint soak soak-memory
.PHONY: tools toolchains cargo-found wasm-target test-servers test-plugins guests $(PROJECTS)

build: binary plugins ## Build kubehook and the shipped plugins (the default)

# Plugins are renamed into place, since a host may be running them.
plugins: wasm-target
	cargo build $(FOR_WASM) $(GUESTS)
	@mkdir -p target/plugins
	@for name in $(PLUGINS); do \
	  cp "$(WASM)/$$(echo $$name | tr - _).wasm" target/plugins/.new && mv target/plugins/.new "target/plugins/$$name.wasm" || exit; \
	done

binary: cargo-found
	cargo build --locked --release --bin kubehook

# Cargo's own folder is the default, since it needs no root and rustup puts it on the PATH.
PREFIX ?= $(or $(CARGO_HOME),$(HOME)/.cargo)
# Under sudo it installs the last build, since root may have no Rust and would leave its files in target/.
install: $(if $(SUDO_USER),,binary) ## Put kubehook in PREFIX/bin, by default ~/.cargo/bin
	@DESTDIR="$(DESTDIR)" scripts/install "$(PREFIX)/bin"

# A target is listed if its rule ends in a comment that starts with two number signs.
help: ## List these targets
	@awk -F ':.* ## ' '/^[a-z-]+:.* ## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: build ## Show events, a live reload, an audit and a test, with no cluster
	@examples/demo/run

dist: dist-binary plugins toolchains ## Pack a release archive into target/dist
	@scripts/sdks target/dist/kubehook target/sdks >/dev/null
	@scripts/dist target/dist/kubehook target/dist

# Every package is optimised, so this shares nothing with `make build`.
dist-binary: cargo-found
	cargo build --locked --profile dist --bin kubehook

# The image trusts Mozilla's authorities, and none that were added to this machine.
image: dist-binary plugins ## Build a container image into target/dist, with no container engine
	@scripts/tools.py crane
	@$(WITH_TOOLS) CA_BUNDLE=.tools/crane/ssl/cacert.pem deploy/image target/dist/kubehook-image.tar target/dist/kubehook target/plugins

sdks: binary toolchains ## Build the SDKs' packages into target/sdks
	@scripts/sdks target/release/kubehook target/sdks

doc: guests ## Build the manual and the references into target/site, and check their links
	@scripts/doc

package: ## Build each crate that could be published from its own archive
	cargo package --locked $(addprefix -p ,$(CRATES))

check: cargo-found ## Check the format, run clippy on the host, and run the tests that need no tools
	cargo fmt --all --check
	cargo clippy $(FOR_CHECK) --all-targets -- -D warnings
	cargo test $(FOR_CHECK) --lib --bins --test cluster --test informer

test: tools test-plugins guests sdks ## Run every test, or with ONLY=word those whose names hold the word
	rm -rf target/test-servers
	cargo test --locked --release -- $(ONLY)
	cargo test --locked --profile plugin -p kubehook-sdk -p kubehook-workloads -p cel-language
	cargo doc $(FOR_WASM) -p kubehook-test-plugins --example frozen_names --no-deps

# `make bench ONLY=events` runs one part, and builds only what that needs. See docs/performance.md.
for-parts = $(if $(if $(ONLY),$(filter $(1),$(ONLY)),all),$(2))
BINARY ?= target/dist/kubehook
bench: ## Run the benchmark, or with ONLY=events one part
bench: build $(if $(filter target/dist/kubehook,$(BINARY)),dist-binary) \
  $(call for-parts,events memory scale plugins idle latency server reload checkpoint records cloudevents languages,bench-replay) \
  $(call for-parts,operator cloudevents,bench-slow-api) \
  $(call for-parts,operator,$(if $(filter --alone,$(FLAGS)),,bench-operator-peers)) \
  $(call for-parts,events memory scale latency server,$(if $(filter --alone,$(FLAGS)),,bench-peers)) \
  $(call for-parts,admission,bench-admission-load $(if $(filter --alone,$(FLAGS)),,bench-admission-peers)) \
  $(call for-parts,languages,$(BENCH_PROJECTS)) $(call for-parts,editing,toolchains) \
  $(call for-parts,check,$(if $(filter --alone,$(FLAGS)),,bench-kyverno)) \
  $(call for-parts,latency server checkpoint operator admission test,test-servers)
	cargo build --locked --release --bin bench
	KUBEHOOK_TEST_BINARY=$(BINARY) target/release/bench $(ONLY) $(FLAGS)

.PHONY: bench-replay bench-slow-api bench-peers bench-operator-peers bench-kyverno $(BENCH_PROJECTS)
.PHONY: bench-admission-load bench-admission-peers
bench-replay: wasm-target toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/ ./replay
	cargo build $(FOR_WASM) -p kubehook-bench-plugins --examples

bench-slow-api: toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/ ./slow-api

bench-peers: toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/ ./client-go
	cargo build --locked --release --manifest-path bench/kube-rs/Cargo.toml
	@scripts/tools.py kopf

bench-operator-peers: toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/ ./operator/controller-runtime
	@scripts/tools.py kopf-operator

bench-admission-load: toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/admission/ ./admission/load

bench-admission-peers: toolchains
	$(WITH_TOOLS) go build -C bench -buildvcs=false -o $(CURDIR)/target/bench/admission/ ./admission/controller-runtime
	@scripts/tools.py opa

bench-kyverno:
	@scripts/tools.py kyverno

DURATION ?= 300
CALLS ?= 1000000
KILLS ?= 200
EVENTS ?= 1000000
soak: test-servers test-plugins guests ## Run each language for CALLS calls, inject faults for DURATION seconds, and kill the host KILLS times
	cargo run --locked --release --bin soak -- languages $(CALLS)
	cargo run --locked --release --bin soak -- faults $(DURATION) $(SEED)
	cargo run --locked --release --bin soak -- restarts --kills $(KILLS) --events $(EVENTS) $(if $(SEED),--seed $(SEED))

soak-memory: build test-plugins ## Measure memory with a stuck plugin, and over many reloads
	cargo run --locked --release --bin soak -- stuck 1000000
	cargo run --locked --release --bin soak -- reloads 1000

# The newest Kubernetes needs a newer Go than the project's, which the go command fetches as a module.
.PHONY: compare-pss
compare-pss: build toolchains ## Compare pod-security with Kubernetes' own checks at every version, from SEED
	$(WITH_TOOLS) GOTOOLCHAIN=go1.27.3 go run -C tests/pod-security -buildvcs=false -modfile newest.mod . -seed $(or $(SEED),1) \
	  -kubehook $(CURDIR)/target/release/kubehook -module $(CURDIR)/target/plugins/pod-security.wasm

.PHONY: schemas
schemas: toolchains test-servers ## Generate the in-memory cluster's table of built-in types from the API server
	KUBEHOOK_UPDATE_SCHEMAS=1 cargo test $(FOR_CHECK) --test e2e -- the_table_of_built_in_types_is_current

# The three test programs run in turn, and the fuzz tests in each at once. See docs/soak.md.
fuzz: test-servers ## Fuzz the parsers for DURATION seconds, from SEED or a random seed
	@seed=$(or $(SEED),$$(date +%s)); echo "Fuzzing for $(DURATION) s with SEED=$$seed"; \
	  KUBEHOOK_FUZZ_SEED=$$seed KUBEHOOK_FUZZ_SECONDS=$$(($(DURATION) / $(if $(ONLY),1,3))) \
	  cargo test $(FOR_CHECK) --quiet --no-fail-fast --lib --test e2e -- $(or $(ONLY),fuzz_) --test-threads 16

# Each language's bindings come from a build of its plugins.
.PHONY: lint-rust lint-peers lint-shell lint-python lint-js lint-go lint-c
lint: $(addprefix lint-,rust peers shell python js go c) ## Run every linter; lint-rust, -peers, -shell, -python, -js, -go and -c run one
lint-python lint-js lint-go lint-c: guests
	scripts/$@

lint-rust: wasm-target
	cargo fmt --all --check
	rustfmt --edition 2024 --check sdk/rust/template/src/lib.rs
	cargo clippy --locked --release --all-targets -- -D warnings
	cargo clippy $(FOR_WASM) $(GUESTS) -p cel-language -p kubehook-sdk -p kubehook-test-plugins -p kubehook-bench-plugins --all-targets -- -D warnings

lint-peers: toolchains
	cargo fmt --manifest-path bench/kube-rs/Cargo.toml --check
	cargo clippy --locked --release --manifest-path bench/kube-rs/Cargo.toml -- -D warnings
	$(WITH_TOOLS) go vet -C bench ./...

lint-shell:
	@scripts/tools.py shellcheck
	.tools/bin/shellcheck .ci/run $(filter-out %.py %/__pycache__,$(wildcard scripts/*)) deploy/image examples/demo/run

cargo-found:
	@command -v cargo >/dev/null || { echo "kubehook needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 2; }

wasm-target: cargo-found
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

test-plugins: wasm-target
	cargo build $(FOR_WASM) -p kubehook-test-plugins --examples

# These two projects are members of the workspace, so `build` has compiled them.
guests: build $(PROJECTS)
	@mkdir -p examples/tour/rust/dist && cp $(WASM)/tour.wasm examples/tour/rust/dist
	@mkdir -p examples/database-operator/dist && cp $(WASM)/database_operator.wasm examples/database-operator/dist/database-operator.wasm

$(PROJECTS) $(BENCH_PROJECTS): toolchains build
	$(WITH_TOOLS) target/release/kubehook build $@

# scripts/tools.py has the pins. The linters and the benchmark install their own tools with it when they first run.
tools: toolchains test-servers ## Install what the tests need into .tools, Go and Node.js included
	@scripts/tools.py helm crane go-commands cloudevents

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
