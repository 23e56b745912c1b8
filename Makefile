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

.PHONY: test simulate docs lint build demo check-cdk dist watch invoke clean

test: lint build
	cargo test $(EVERYTHING) --exclude hotdrop-simulation -- --test-threads 4
	$(MAKE) simulate
	cd infra/local && pytest -q
	pytest -q providers/python
	node --test providers/node/*.test.mjs

# SEEDS=100000 runs more, and SEED=n one with its trace.
simulate:
	STOP=every cargo test --locked -p hotdrop-simulation --profile simulation

docs: build
	for file in function policy release; do target/debug/hotdrop config schema $$file > docs/schemas/$$file.json; done

lint: $(TOOLS)
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) -- -D warnings
	ruff check . && ruff format --check .
	cd infra/local && mypy
	mypy
	mypy providers/python providers/examples/*/src/s3_object.py tests/apps/providers/python/provider.py
	cfn-lint infra/deployer.yaml infra/examples/*/*.yaml providers/examples/*/*.yaml

build: $(TOOLS)
	cargo build $(EVERYTHING)

demo: build
	python infra/dev/demo.py

check-cdk: build
	python infra/dev/check_cdk.py

# On Linux the command comes out of the Lambda build too, which spares a second build of the SDK.
SHARES_BUILD := $(filter Linux-$(ARCH),$(shell uname -s)-$(HOST_ARCH))
dist: $(TOOLS)
	CARGO_TARGET_DIR=target/package cargo lambda build --release --locked --disable-optimizations \
		--$(subst _,-,$(ARCH)) --lambda-dir target/package/$(ARCH) -p hotdrop-functions -p hotdrop
	mkdir -p target/dist
	python infra/dev/package.py target/package/$(ARCH)/bootstrap/bootstrap target/dist/bootstrap.zip
ifneq ($(SHARES_BUILD),)
	install target/package/$(ARCH)/hotdrop/bootstrap target/dist/hotdrop
else
	cargo build --release --locked -p hotdrop
	install target/release/hotdrop target/dist/hotdrop
endif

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
