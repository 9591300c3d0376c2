# `run`, `test`, `lint` and `fuzz` share Cargo's dev profile, so that the dependencies are compiled once. What is
# shipped or measured is built with the release profile.
CARGO ?= cargo
TEST := $(CARGO) test --locked --workspace
PRECOMPILE := target/release/stile precompile --output target/release/stile

.PHONY: build run test lint fuzz bench soak package image debug tools wasm-target cluster-tools

# Leaves target/release/stile, which carries its built-ins compiled.
build: wasm-target
	$(CARGO) build --locked --release
	$(PRECOMPILE)

run: debug
	target/debug/stile check examples/manifests/web.yaml

# With STILE_CORPUS=DIR, also the tests on the corpus.
test: debug cluster-tools
	cd policy-sdk/python && python3 -B -m unittest discover -s tests
	node --test policy-sdk/js/sdk.test.js
	bash -c 'source scripts/common.sh && PATH=$$tools_prefix/bin:$$PATH go -C policy-sdk/go test -count=1 ./...'
ifdef STILE_CORPUS
	STILE_CORPUS="$$(cd "$(STILE_CORPUS)" && pwd)" $(TEST) -- --include-ignored
else
	$(TEST)
	@echo "These tests were left out, because they need the corpus:"
	@$(TEST) --quiet --test blackbox -- --ignored --list | sed -n 's/^\(.*\): test$$/    \1/p'
	@echo "To run them too: make test STILE_CORPUS=DIR"
endif

lint: wasm-target
	$(CARGO) fmt --all --check
	scripts/lint-shell.sh
	scripts/lint-dependencies.sh
	scripts/lint-layout.py
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	scripts/lint-policies.sh
	scripts/lint-sdks.sh

# Gives each fuzz target the same thousand inputs every time. With --workspace, the features are those of `make test`.
fuzz:
	$(CARGO) build --locked --workspace --bin stile-fuzz
	scripts/fuzz-briefly.sh

# Takes BENCH_ARGS, such as BENCH_ARGS=--help.
bench: tools cluster-tools
	target/release/stile-bench $(BENCH_ARGS)

# Twenty minutes of requests, while policies, certificates, the registry and replicas change and fail. Takes BENCH_ARGS.
soak: tools cluster-tools
	target/release/stile-bench soak $(BENCH_ARGS)

# Leaves dist/stile-VERSION-OS-ARCH.tar.gz.
package: build
	scripts/package.sh

# Leaves dist/stile-image.tar, for `crane push` or `docker load`.
image: build
	scripts/image.sh

# Leaves target/debug/stile.
debug: wasm-target
	$(CARGO) build --locked

# Leaves the benchmark and the trials in target/release, beside the binary that they run.
tools: wasm-target
	$(CARGO) build --locked --release --package stile --package stile-tools
	$(PRECOMPILE)

wasm-target:
	@scripts/install-wasm-target.sh

cluster-tools:
	@scripts/install-tools.sh

# The control plane of docs/quickstart.md.
.PHONY: cluster-up cluster-down
cluster-up cluster-down:
	@scripts/local-cluster.sh $(@:cluster-%=%)
