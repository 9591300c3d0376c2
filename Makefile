# Everything uses the release profile, so that the dependencies are compiled once.
CARGO ?= cargo
CARGO_FLAGS := --release --workspace --locked $(EXTRA_CARGO_FLAGS)

.PHONY: build run test lint bench soak package image wasm-target cluster-tools

# Leaves target/release/stile.
build: wasm-target
	$(CARGO) build $(CARGO_FLAGS)

run: build
	target/release/stile check examples/manifests/web.yaml

# With STILE_CORPUS=DIR, also the tests on the corpus.
test: build cluster-tools
	cd policy-sdk/python && python3 -B -m unittest discover -s tests
	node --test policy-sdk/js/sdk.test.js
	$(if $(STILE_CORPUS),STILE_CORPUS="$$(cd "$(STILE_CORPUS)" && pwd)" )$(CARGO) test $(CARGO_FLAGS)$(if $(STILE_CORPUS), -- --include-ignored)

lint: wasm-target
	$(CARGO) fmt --all --check
	scripts/lint-shell.sh
	scripts/lint-dependencies.sh
	scripts/lint-layout.py
	$(CARGO) clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	scripts/lint-policies.sh
	scripts/lint-sdks.sh

# Takes BENCH_ARGS, such as BENCH_ARGS=--help.
bench: build cluster-tools
	target/release/stile-bench $(BENCH_ARGS)

# Twenty minutes of requests, while policies, certificates, the registry and replicas change and fail.
soak: build cluster-tools
	target/release/stile-bench soak

# Leaves dist/stile-VERSION-OS-ARCH.tar.gz.
package: build
	scripts/package.sh

# Leaves dist/stile-image.tar, for `crane push` or `docker load`.
image: build
	scripts/image.sh

wasm-target:
	@scripts/install-wasm-target.sh

cluster-tools:
	@scripts/install-tools.sh

# The control plane of docs/quickstart.md.
.PHONY: cluster-up cluster-down
cluster-up cluster-down:
	@scripts/local-cluster.sh $(@:cluster-%=%)
