# Each target installs what it needs into .tools/. Rust, Python 3.11 and make must be there already,
# and Node.js for the tests.

# Without this, an old make looks for a command itself, and not in the PATH below.
SHELL := /usr/bin/env bash

VENV := $(CURDIR)/.tools/venv
TOOLS := $(VENV)/installed
export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/infra/local

# Nothing that make runs may reach a real account.
export AWS_EC2_METADATA_DISABLED := true
export AWS_ENDPOINT_URL := http://127.0.0.1:9

HOST_ARCH := $(if $(filter arm64 aarch64,$(shell uname -m)),arm64,x86_64)
ARCH ?= $(HOST_ARCH)
EVENT ?= invoke
WATCH_PORT ?= 9000

# Every build selects the same targets: another selection means other features, and the SDK anew.
EVERYTHING := --workspace --all-targets --locked

.PHONY: test simulate docs lint quick-lint build programs demo cloud check-cdk check-tools dist bench watch invoke clean
.PHONY: picture package install-package check-install check-upgrade deny check-workflow

WITH_CLIPPY := RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/infra/dev/clippy-as-rustc
# The tools are downloaded, and the linters run, while the simulation is being built.
test:
	$(MAKE) quick-lint & lint=$$!; $(MAKE) simulate STOP=quick; simulated=$$?; wait $$lint && exit $$simulated
	$(WITH_CLIPPY) cargo build $(EVERYTHING)
	$(WITH_CLIPPY) cargo test $(EVERYTHING) --exclude hotdrop-simulation -- --test-threads 4
	cd infra/local && pytest -q -n 3 --dist loadfile
	pytest -q providers/python infra/dev
	pytest -q -n 3 tests/manual
	node --test providers/node/*.test.mjs

# SEEDS=100000 runs more, and SEED=n one with its trace.
STOP ?= every
simulate:
	STOP=$(STOP) cargo test --locked -p hotdrop-simulation --profile simulation

docs: build
	for file in app function policy release; do target/debug/hotdrop config schema $$file > docs/schemas/$$file.json; done
	WRITE_DOCS=1 cargo test $(EVERYTHING) --quiet -- the_command_reference the_page_of_assumptions the_page_of_error_codes

picture: programs
	python infra/dev/picture.py docs/demo.svg

lint: quick-lint
	cargo clippy $(EVERYTHING) -- -D warnings

quick-lint: $(TOOLS)
	cargo fmt --all --check
	ruff check . && ruff format --check .
	cd infra/local && mypy
	mypy
	mypy providers/python providers/examples/*/src/s3_object.py tests/apps/providers/python/provider.py
	cfn-lint infra/*.yaml infra/examples/*/*.yaml providers/examples/*/*.yaml

build: $(TOOLS)
	cargo build $(EVERYTHING)

# The two programs alone, without the tests. `share-build` lets a later `make test` reuse the SDK.
programs: $(TOOLS)
	cargo build --locked -p hotdrop -p hotdrop-functions --features hotdrop/share-build

demo: programs
	python infra/dev/demo.py

cloud: programs
	@python infra/dev/playground.py

check-cdk: build
	python infra/dev/check_cdk.py

# TOOL=sam, cdk or serverless checks one alone.
check-tools: build
	python infra/dev/check_tools.py $(if $(TOOL),--tool $(TOOL))

# Both programs for Linux. Zig links them against an old glibc, whatever this machine has.
LAMBDA_CACHE ?= target/package
linux-%: $(TOOLS)
	CARGO_TARGET_DIR=$(LAMBDA_CACHE) cargo lambda build --release --locked --disable-optimizations \
		--$(subst _,-,$*) --lambda-dir target/package/$* -p hotdrop-functions -p hotdrop
	python infra/dev/package.py target/package/$*/bootstrap/bootstrap target/package/$*/bootstrap.zip

package: linux-$(ARCH)
	mkdir -p target/dist
	cp target/package/$(ARCH)/bootstrap.zip target/dist/bootstrap.zip

HOST := $(shell uname -s | tr A-Z a-z)-$(HOST_ARCH)
ARM64_LIBRARIES = $(wildcard $(shell rustc --print target-libdir --target aarch64-unknown-linux-gnu))

dist: package
# On Linux the command comes out of the Lambda build too, which spares a second build of the SDK.
ifeq ($(HOST),linux-$(ARCH))
	install target/package/$(ARCH)/hotdrop/bootstrap target/dist/hotdrop
else
	cargo build --release --locked -p hotdrop
	install target/release/hotdrop target/dist/hotdrop
endif
	python infra/dev/archive.py $(HOST) target/dist/hotdrop target/dist/bootstrap.zip target/dist
ifneq ($(HOST),linux-arm64)
	$(if $(ARM64_LIBRARIES),$(MAKE) archive-arm64,@echo 'No arm64 archive: that needs `rustup target add aarch64-unknown-linux-gnu`.')
endif

# For macOS, with a Lambda package that was built on Linux.
archive-host:
	cargo build --release --locked -p hotdrop
	mkdir -p target/dist
	python3 infra/dev/archive.py $(HOST) target/release/hotdrop $(PACKAGE) target/dist

archive-%: linux-%
	mkdir -p target/dist
	python infra/dev/archive.py linux-$* target/package/$*/hotdrop/bootstrap target/package/$*/bootstrap.zip target/dist

# For a command that came from `cargo install`, which installs nothing but programs.
install-package: package
	python infra/dev/install_package.py target/dist/bootstrap.zip

# QUICK=1 builds nothing in release mode beyond `dist`: see docs/testing.md.
check-install: dist
	python infra/dev/check_install.py $(HOST) $(if $(QUICK),--quick)

# OLD and NEW name folders with ready-made programs, and WAY picks one way: see docs/testing.md.
check-upgrade: $(TOOLS) $(if $(NEW),,build)
	python infra/dev/check_upgrade.py $(if $(OLD),--old $(OLD)) $(if $(NEW),--new $(NEW)) $(if $(WAY),--way $(WAY))

deny:
	cargo deny --locked check licenses bans sources

check-workflow:
	actionlint .github/workflows/*.yml infra/examples/github-actions/*.yml

# ROWS=one,hundred RUNS=3 PEERS=0 TRACE=1 WRITE=1. With other builds in BENCH_FLAGS, nothing is built.
bench: $(TOOLS) $(if $(findstring --command,$(BENCH_FLAGS))$(filter none,$(ROWS)),,dist)
	PYTHONPATH=$(PYTHONPATH):infra/dev:tests python -m bench $(BENCH_FLAGS) \
		$(if $(ROWS),--rows $(ROWS)) $(if $(RUNS),--runs $(RUNS)) $(if $(filter 0,$(PEERS)),--no-peers) \
		$(if $(filter 1,$(TRACE)),--trace) $(if $(filter 1,$(WRITE)),--write)

watch: build
	python infra/dev/watch.py $(WATCH_PORT)

invoke: $(TOOLS)
	@cargo lambda invoke bootstrap --invoke-address 127.0.0.1 --invoke-port $(WATCH_PORT) \
		--data-file $(firstword $(wildcard $(EVENT) functions/events/$(EVENT).json) $(EVENT))

clean:
	rm -rf target .tools

$(TOOLS): infra/requirements-dev.txt infra/local/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r infra/requirements-dev.txt
	touch $@
