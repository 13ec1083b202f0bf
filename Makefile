VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
DEMO ?= demo

.PHONY: demo test test-wheel test-slow lint bench

# An environment that another version of Python made lacks this file, and is made anew.
$(BIN)/python$(VERSION):
	@$(PYTHON) --version 2>/dev/null | grep -qF 'Python $(VERSION).' || { \
	echo "This project needs Python $(VERSION), and '$(PYTHON)' is missing or another version." >&2; \
	echo "Install it, or name yours: make PYTHON=/path/to/python$(VERSION) $(MAKECMDGOALS)" >&2; \
	exit 1; }
	$(PYTHON) -m venv --clear .venv

# .venv/with-A+B records that the project is installed with the extras A and B.
comma := ,
.venv/with-%: pyproject.toml | $(BIN)/python$(VERSION)
	$(BIN)/pip install --quiet --editable '.[$(subst +,$(comma),$*)]'
	touch $@

DEV := .venv/with-dev+train+onnx+ros+dask

demo: .venv/with-train
	$(BIN)/eventkit demo $(DEMO) --overwrite
	cd $(DEMO) && export PATH="$(abspath $(BIN)):$$PATH" \
	&& eventkit frame raw.aedat --frames 5 --overwrite \
	&& eventkit show raw.h5 --overwrite \
	&& eventkit simulate duke --overwrite \
	&& eventkit show duke.store --overwrite \
	&& vepar train duke.store --config demo --overwrite \
	&& vepar predict duke.run duke.store --split test --picture predictions.png --overwrite

test: $(DEV)
	$(BIN)/pytest --numprocesses 2

test-wheel: $(DEV)
	$(BIN)/pytest -m slow tests/test_install.py::test_the_wheel_is_whole_and_works

test-slow: $(DEV)
	$(BIN)/pytest -m slow --numprocesses 2

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench+train+ros
	$(BIN)/python -m benchmarks
