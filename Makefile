PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
TYPE_CHECKS := mypy-linux mypy-win32 mypy-darwin

.PHONY: $(TYPE_CHECKS) demo test record quick bench bundle clients conformance lint style servers constraints reference

demo: .venv/demo  ## Tour a throwaway real Gitea through a real MCP client
	@$(BIN)/forgehand demo

test: .venv/dev  ## Everything, against a real Gitea and a real Redmine
	$(MAKE) --no-print-directory --jobs 2 servers lint
	$(BIN)/python -m compileall -q src  # the tests start many processes, which may be told to write no bytecode
	$(BIN)/pytest --numprocesses 3 --dist loadfile --quiet --every-write

record: .venv/dev  ## Record anew what the named Forgejo or Redmine answers, for every run to play back
	test -n "$$FORGEHAND_FORGE_BINARY$$FORGEHAND_TEST_REDMINE_ROOT$$FORGEHAND_TEST_REDMINE_WITH_PLUGINS"
	FORGEHAND_TEST_RECORD=1 $(BIN)/pytest --numprocesses 2 --quiet -m live \
		$(if $(FORGEHAND_FORGE_BINARY),tests/differences/forge) $(if $(FORGEHAND_TEST_REDMINE_ROOT),tests/differences/redmine) \
		$(if $(FORGEHAND_TEST_REDMINE_WITH_PLUGINS),tests/differences/plugins)

quick: mypy-linux style  ## For each change: the lints, and the tests that start no server and play no recording
	$(BIN)/pytest --numprocesses 2 --dist loadfile --quiet -m "not live" $(addprefix --ignore=tests/,server signin differences)

bench: servers  ## Every benchmark, or ONLY="peers speed"; rewrites the figures in the manual
	$(BIN)/python -m benchmarks $(ONLY)

bundle:  ## dist/forgehand.mcpb for Claude Desktop, validated as it is packed; needs npx
	rm -rf dist/bundle && mkdir -p dist/bundle
	git archive HEAD pyproject.toml README.md LICENSE src | tar -x -C dist/bundle
	cp packaging/manifest.json dist/bundle
	npx --yes @anthropic-ai/mcpb@2.1.2 pack dist/bundle dist/forgehand.mcpb

clients: servers  ## Four real client applications against scripted models, with no network but loopback
	$(BIN)/python -m tests.clients.applications
	$(SUDO) unshare --net sh -c 'ip link set lo up && exec $(BIN)/pytest tests/clients/check_*.py $(ONLY)'

conformance: .venv/dev  ## The MCP Inspector's strict check and the conformance scenarios that fit any server
	$(BIN)/python -m tests.conformance

lint: $(TYPE_CHECKS) style

style: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

$(TYPE_CHECKS): mypy-%: .venv/dev
	$(BIN)/mypy --platform $* --cache-dir .mypy_cache/$*

servers: .venv/dev
	$(BIN)/python -c "from forgehand.sandbox.gitea import forge_binary; forge_binary()"
	$(BIN)/python -c "from tests.support.object_storage import store_binary; store_binary()"
	SUDO=$(SUDO) sh tests/support/install-packages.sh

reference: .venv/dev  ## Rewrite the index of the operations, and the tool reference from it
	$(BIN)/python -m forgehand.core.operations.indexing
	$(BIN)/forgehand tools --markdown > docs/tools.md

constraints: .venv/dev  ## Pin what a new dependency brings; earlier pins are kept
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing forgehand[$*] into .venv"
	@$(INSTALL) --editable ".[$*]"
	@touch $@
