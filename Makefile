# Each target does its own set-up: a virtual environment in .venv, and Redis through scripts/tool.

PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
WITH_TOOLS = redis=$$(scripts/tool redis-server) && PATH="$$PWD/.venv/bin:$$PATH:$$(dirname "$$redis")"

.PHONY: demo serve test quick lint generate soak bench

demo: .venv/installed
	@$(WITH_TOOLS) runvars demo $(ARGS)

serve: .venv/installed
	@$(WITH_TOOLS) runvars serve $(ARGS)

# The tests start Python hundreds of times, so its bytecode is cached whatever the environment says.
test: .venv/installed-dev
	$(WITH_TOOLS) PYTHONDONTWRITEBYTECODE= pytest --numprocesses 3 $(ARGS)

# What calls mean, through one sidecar, with no faults and no other toolchain.
QUICK = tests/cases tests/model tests/cli/test_variables.py \
	$(patsubst %,tests/core/test_%.py,bad_input lifecycle operations order retries waiting) \
	$(patsubst %,tests/expressions/test_%.py,define jinja tasks templates writes)

quick:
	$(MAKE) test ARGS="$(QUICK) $(ARGS)"

lint: .venv/installed-dev
	$(WITH_TOOLS) scripts/lint

generate: .venv/installed-dev
	$(WITH_TOOLS) scripts/generate $(ARGS)

soak: .venv/installed-dev
	$(WITH_TOOLS) python -m tests.faults.soak $(ARGS)

bench: .venv/installed-dev
	$(WITH_TOOLS) python -m benchmarks $(if $(DAPRD),--daprd "$(DAPRD)") $(ARGS)

.venv/bin/pip:
	@test -n "$(PYTHON)" || { echo "runvars needs Python 3.11 or later; name yours with PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	.venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	.venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed
