PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard dfconf/_native/*.pyx dfconf/_native/*.pxd)

.PHONY: demo test lint clean

demo: $(VENV)/built
	$(BIN)/python examples/quickstart.py

test: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint $(NATIVE)
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) build dist *.egg-info dfconf/_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# The extra's packages are installed by name, so that the extensions are not compiled again.
$(VENV)/extra-%: pyproject.toml | $(VENV)/built
	$(BIN)/python -c "from importlib.metadata import requires; \
	print(*(r.split(';')[0] for r in requires('dfconf') if r.endswith('\"$*\"')), sep='\n')" > $@.txt
	$(BIN)/python -m pip install --quiet --requirement $@.txt
	touch $@
