PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

# .venv/with-A+B records that the project is installed with the extras A and B.
comma := ,
.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$(subst +,$(comma),$*)]'
	touch $@

DEV := .venv/with-dev+train+onnx+ros

test: $(DEV)
	$(BIN)/pytest

test-slow: $(DEV)
	$(BIN)/pytest -m slow

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench+train+ros
	$(BIN)/python -m benchmarks
