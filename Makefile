# Needs rustup and a C compiler; the tests also need git, ssh-keygen, Python 3.10 and Node 20. Nothing here needs root.
TOOLS := $(CURDIR)/target/tools
VENV := $(TOOLS)/venv/bin
# The vendors' libraries bring pytest plugins, which would double the time of each pytest run. So they are kept apart.
CLIENTS := $(TOOLS)/clients/bin
GO := $(TOOLS)/go/bin
GENERATE_TYPES := sdk/generate-types.sh $(VENV)/componentize-py $(TOOLS)/node_modules/.bin/jco
PIP := $(VENV)/python -m pip install -q --disable-pip-version-check
WASM := wasm32-wasip2
GUESTS := --workspace $(addprefix --exclude ,remit $(addprefix remit-,builtins core exec fleet fuzz report runtime server services store))
# The tests, the benchmarks and the archive have the feature `fleet`. `make demo` doesn't, as it would take minutes longer.
FEATURES := --features fleet
TEST := cargo test --locked $(FEATURES)
BUILD_RELEASE := cargo build --locked --release $(FEATURES)
FLEET := $(TOOLS)/fleet/bin
REMIT := cargo run -q --locked $(FEATURES) --
BUILD_BARE := cargo bench --locked --no-run -p remit-runtime --bench bare
BUILD_PUPPETS := cargo build --locked -p remit-puppets --examples --target $(WASM) --profile puppet --target-dir target/puppets
PUPPETS := target/puppets/$(WASM)/puppet/examples
DIST := remit-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -m)-linux
PROFILE ?= release
OUT := target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))

.PHONY: demo fleet install test test-full test-agents test-gitlab test-model test-scores test-sdks test-server test-fleet test-kills test-ledger test-merges test-flaky test-limits fuzz lint docs bench bench-speed bench-checks bench-verify bench-models bench-roles bench-server bench-fleet bench-surveys dist target tools
.NOTPARALLEL:
# A test often waits for a server or a download, so one more than there are cores keeps them busy.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 1)))

demo: target
	cargo run --locked --profile demo -- demo

# With STAY=1, the fleet is left running until Ctrl-C.
fleet: target $(TOOLS)/fleet/installed
	cargo build --locked --profile demo -p remit $(FEATURES)
	python3 tests/scripts/local_fleet.py target/demo/remit $(FLEET) $(if $(STAY),--stay)

install: target
	cargo install --locked --path host $(FEATURES)

test: target $(TOOLS)/test
	$(TEST)

# The tests that `make test` lists as ignored. .ci/run shows what they need from the system.
test-full: target $(TOOLS)/full
	$(TEST) -- --ignored --skip on_request

# All four presets. Claude Code is not free software, so `make test-full` leaves it out, along with OpenCode.
test-agents: target $(TOOLS)/agents/all
	$(TEST) --test e2e agent_presets -- --ignored

# GitLab publishes its API's description only in its repository, as doc/api/openapi/openapi_v3.yaml or openapi_v2.yaml.
test-gitlab: $(TOOLS)/test
	@test -f "$(GITLAB_OPENAPI)" || { echo "Name GitLab's API description: make test-gitlab GITLAB_OPENAPI=FILE" >&2; exit 2; }
	$(PIP) pyyaml
	$(VENV)/python tests/scripts/api_description.py $(TOOLS)/forges/gitlab.json "$(GITLAB_OPENAPI)"
	cargo test --locked -p remit-services gitlab::on_request -- --ignored --nocapture

# Two real models, of which the larger calls tools. It downloads 3.7 GB, and takes a quarter of an hour on two cores.
test-model: target $(TOOLS)/smol.gguf $(TOOLS)/smol-1.7b.gguf
	$(TEST) --test e2e real_model::on_request -- --ignored --nocapture

test-scores: target $(TOOLS)/test
	$(TEST) --test e2e scores::on_request -- --ignored

test-sdks: target $(TOOLS)/test
	$(TEST) --test e2e -- --ignored in_the_slow_languages the_examples_pass

test-server: target $(TOOLS)/test $(TOOLS)/server
	REMIT_TICKETS=200 REMIT_EXAMPLES=300 $(TEST) --test e2e -- --include-ignored --nocapture through_ten_kills schemathesis

test-fleet: target $(TOOLS)/test $(TOOLS)/fleet/installed
	REMIT_TICKETS=100 $(TEST) --test e2e -- --ignored --nocapture through_seeded_faults

test-kills: target $(TOOLS)/test
	REMIT_KILLS=200 $(TEST) --test e2e a_killed_host -- --nocapture
	REMIT_KILLS=2000 $(TEST) --test e2e killed_in_any_stage -- --ignored --nocapture

test-ledger:
	REMIT_RUNS=1000000 cargo test --locked --profile checked -p remit-core --lib policy_runs -- --nocapture

test-merges: target $(TOOLS)/test
	$(TEST) --test e2e eight_coders -- --ignored

test-flaky: target $(TOOLS)/test
	REMIT_FLAKY_RUNS=100 $(TEST) --test e2e -- --nocapture right_code_with_a_flaky_test a_real_fix_beside_a_flaky_test

fuzz: target
	fuzz/run

# Each `remit` process may have this many MiB of writable memory, and this many seconds.
CAPS ?= 4096,300
LIMIT_TESTS = limits:: $(shell grep -oE '"[a-z_]+(::[a-z0-9_]+)+"' tests/e2e/limits/tried.toml | tr -d '"' | grep -v ^limits:: | sort -u)
test-limits: target $(TOOLS)/test $(TOOLS)/server $(TOOLS)/fleet/installed
	REMIT_TEST_CAPS=$(CAPS) $(TEST) --test e2e -- --include-ignored $(LIMIT_TESTS)

# The second clippy is without the feature. It names both packages, so that no dependency is checked again.
lint: target $(TOOLS)/lint
	rustup component add rustfmt clippy
	cargo fmt --all --check
	rustfmt --check --edition 2024 sdk/rust/template/*.rs plugins/examples/*/*.rs tests/roles/probe/*.rs
	cargo clippy --locked --all-targets $(FEATURES) --features remit-fuzz/libfuzzer -- -D warnings
	cargo clippy --locked --all-targets -p remit -p remit-fleet -- -D warnings
	cargo clippy --locked $(GUESTS) --lib --examples --target $(WASM) -- -D warnings
	$(TOOLS)/deny/bin/cargo-deny --locked --workspace --log-level error check licenses bans sources
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(GENERATE_TYPES) $(TOOLS)/types
	diff -r sdk/python/types $(TOOLS)/types/python/types && diff -r sdk/js/types $(TOOLS)/types/js/types
	$(VENV)/mypy sdk/python/remit sdk/python/template plugins/examples/secrets $(filter-out bench/peers.py,$(wildcard bench/*.py)) tests/scripts/local_fleet.py
	$(VENV)/mypy host/exec/src/checks/hooks/python
	$(TOOLS)/node_modules/.bin/tsc
	$(TOOLS)/node_modules/.bin/tsc -p host/exec/src/checks/hooks
	$(TOOLS)/node_modules/.bin/tsc -p host/server/src/pages
	$(TOOLS)/node_modules/.bin/oxlint --deny-warnings --ignore-pattern sdk/js/types sdk/js plugins/examples tests/repos tests/roles tests/scripts host/exec/src/checks/hooks host/server/src/pages
	! $(GO)/gofmt -l sdk/go plugins/examples tests/roles | grep .
	tests/scripts/vet_go.sh $(GO)/go
	$(VENV)/python -m ziglang fmt --check sdk/zig plugins/examples tests/roles
	for script in fuzz/run fuzz/instrument sdk/*.sh tests/scripts/*.sh host/exec/src/checks/hooks/*.sh; do sh -n $$script || exit; done

docs: target $(TOOLS)/lint
	$(REMIT) reference > docs/commands.md
	cargo run -q --locked -p remit-core --example schemas
	$(GENERATE_TYPES) sdk

bench-checks: target $(TOOLS)/runners/installed
	$(BUILD_RELEASE)
	$(VENV)/python bench/checks.py target/release/remit $(TOOLS)/runners/node_modules target/bench-checks.json

bench-verify: target
	$(BUILD_RELEASE)
	$(BUILD_PUPPETS)
	python3 bench/verify.py target/release/remit $(PUPPETS) target/bench-verify.json

bench-models: target $(TOOLS)/test
	$(BUILD_RELEASE)
	PATH=$(VENV):$$PATH python3 bench/tokens.py target/release/remit target/bench-tokens.json
	python3 bench/proxy.py target/release/remit target/bench-proxy.json

bench-roles: target
	$(BUILD_RELEASE)
	python3 bench/roles.py target/release/remit target/bench-roles.json

bench-server: target
	$(BUILD_RELEASE)
	$(BUILD_PUPPETS)
	python3 bench/server.py target/release/remit $(PUPPETS) target/bench-server.json

bench-fleet: target $(TOOLS)/fleet/installed
	$(BUILD_RELEASE)
	$(BUILD_PUPPETS)
	PYTHONPATH=tests/scripts python3 bench/fleet.py target/release/remit $(FLEET) $(PUPPETS) target/bench-fleet.json

bench-surveys: target
	$(BUILD_RELEASE)
	python3 bench/surveys.py target/release/remit target/bench-surveys.json

bench: bench-speed bench-checks bench-verify bench-models bench-roles bench-server bench-fleet bench-surveys

bench-speed: target $(TOOLS)/test $(TOOLS)/peers/installed
	$(BUILD_RELEASE)
	$(BUILD_PUPPETS)
	$(BUILD_BARE)
	bare=$$($(BUILD_BARE) 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p') && \
	PATH=$(VENV):$$PATH $(TOOLS)/peers/bin/python bench/speed.py target/release/remit $$bare $(PUPPETS)/runner.wasm target/bench.json

dist: target
	cargo build --locked --profile $(PROFILE) $(FEATURES)
	$(MAKE) archive BINARY=$(OUT)/remit INTO=target/dist

.PHONY: archive
archive:
	rm -rf $(INTO)/$(DIST) && mkdir -p $(INTO)/$(DIST)/completions
	cp -r $(BINARY) README.md CONTRIBUTING.md LICENSE-* docs $(INTO)/$(DIST)
	for shell in bash zsh fish; do $(BINARY) completions $$shell > $(INTO)/$(DIST)/completions/remit.$$shell; done
	tar -C $(INTO) -cf - $(DIST) | gzip -1 > $(INTO)/$(DIST).tar.gz && rm -r $(INTO)/$(DIST)
	@echo $(INTO)/$(DIST).tar.gz

target:
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)

# All that the tests and the linters install.
tools: $(TOOLS)/full $(TOOLS)/lint

$(TOOLS)/test:
	python3 -m venv $(TOOLS)/venv
	$(PIP) pytest
	touch $@

$(TOOLS)/runners/installed: $(TOOLS)/test
	$(PIP) uv
	npm install --prefix $(TOOLS)/runners --no-fund --no-audit --loglevel=error jest@30 vitest@4 mocha@11
	touch $@

# These bring pytest plugins too.
$(TOOLS)/peers/installed:
	python3 -m venv $(TOOLS)/peers
	$(TOOLS)/peers/bin/python -m pip install -q --disable-pip-version-check langgraph langgraph-checkpoint-sqlite autogen-core
	touch $@

$(TOOLS)/agents/free:
	npm install --prefix $(TOOLS)/agents --no-fund --no-audit --loglevel=error @openai/codex@0.177
	python3 -m venv $(TOOLS)/agents/mini
	$(TOOLS)/agents/mini/bin/python -m pip install -q --disable-pip-version-check mini-swe-agent==2.4.*
	touch $@

$(TOOLS)/agents/all: $(TOOLS)/agents/free
	npm install --prefix $(TOOLS)/agents --no-fund --no-audit --loglevel=error @anthropic-ai/claude-code@2.1 opencode-ai@1.19
	touch $@

$(TOOLS)/llama/installed:
	test -x $(TOOLS)/llama/bin/llama-server || micromamba create -q -y -p $(TOOLS)/llama -c conda-forge 'llama.cpp=*=cpu*'
	python3 -m venv $(TOOLS)/gguf
	$(TOOLS)/gguf/bin/python -m pip install -q --disable-pip-version-check gguf huggingface_hub numpy
	touch $@

$(TOOLS)/smol.gguf: | $(TOOLS)/llama/installed
	$(TOOLS)/gguf/bin/python tests/scripts/smol_gguf.py 135M $@.partial
	mv $@.partial $@

$(TOOLS)/smol-1.7b.gguf: | $(TOOLS)/llama/installed
	$(TOOLS)/gguf/bin/python tests/scripts/smol_gguf.py 1.7B $@.whole
	$(TOOLS)/llama/bin/llama-quantize $@.whole $@.partial Q8_0 > /dev/null
	rm $@.whole && mv $@.partial $@

# Installed, GitHub's two packages take hundreds of megabytes. So only one file of each is unpacked.
$(TOOLS)/forges/github.json: tests/scripts/api_description.py
	rm -rf $@.parts && mkdir -p $@.parts
	cd $@.parts && for package in openapi@24 openapi-webhooks@12; do \
		archive=$$(npm pack --loglevel=error @octokit/$$package) && \
		tar -xzOf $$archive package/generated/api.github.com.json > $$package.json || exit; \
	done
	python3 tests/scripts/api_description.py $@ $@.parts/*.json
	rm -r $@.parts

# What the server is tested with. The browser itself is the system's Chromium.
$(TOOLS)/server:
	npm install --prefix $(TOOLS)/browser --no-fund --no-audit --loglevel=error playwright-core@1
	python3 -m venv $(TOOLS)/schemathesis
	$(TOOLS)/schemathesis/bin/python -m pip install -q --disable-pip-version-check --no-compile schemathesis==4.*
	test -x $(TOOLS)/gitea/bin/gitea || micromamba create -q -y -p $(TOOLS)/gitea -c conda-forge gitea=1.25
	touch $@

$(TOOLS)/fleet/installed:
	@command -v micromamba > /dev/null || { echo "Install micromamba, which fetches PostgreSQL and Temporal from conda-forge." >&2; exit 2; }
	test -x $(FLEET)/temporal || micromamba create -q -y -p $(TOOLS)/fleet -c conda-forge postgresql=17 temporalio-cli=1.7
	touch $@

$(TOOLS)/full: $(TOOLS)/fleet/installed $(TOOLS)/runners/installed $(TOOLS)/agents/free $(TOOLS)/forges/github.json $(TOOLS)/server
	python3 -m venv $(TOOLS)/clients
	$(CLIENTS)/python -m pip install -q --disable-pip-version-check --no-compile anthropic==2.25.* openai==3.76.* mcp==2.4.*
	test -x $(TOOLS)/cosign/bin/cosign || micromamba create -q -y -p $(TOOLS)/cosign -c conda-forge 'cosign=3.0'
	touch $@

$(TOOLS)/lint: $(TOOLS)/test
	$(PIP) ruff==0.17.* mypy componentize-py==0.25.* ziglang==0.15.*
	test -x $(GO)/go || micromamba create -q -y -p $(TOOLS)/go -c conda-forge go-nocgo=1.26
	test -x $(TOOLS)/deny/bin/cargo-deny || micromamba create -q -y -p $(TOOLS)/deny -c conda-forge cargo-deny=0.19
	npm install --prefix $(TOOLS) --no-fund --no-audit --loglevel=error @bytecodealliance/jco@1.42 @types/node@20 typescript@7 oxlint@1.99
	touch $@
