PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard dfconf/_native/*.pyx dfconf/_native/*.pxd)

.PHONY: demo test lint bench docs test-checked test-lowest clean

demo: $(VENV)/built
	$(BIN)/python examples/quickstart.py

test: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pytest -q -n auto --dist worksteal

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint $(NATIVE)
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/built $(VENV)/extra-test $(VENV)/extra-bench
	$(BIN)/python benchmarks/run.py

docs: $(VENV)/built $(VENV)/extra-docs
	rm -rf docs/generated build/html
	$(BIN)/sphinx-build --quiet --fail-on-warning --jobs auto docs build/html
	@echo "Open build/html/index.html"

# The tests on a copy built with bounds checks and AddressSanitizer (GCC on Linux).
# Python keeps memory until it exits, so leak detection is off.
test-checked: $(VENV)/built $(VENV)/extra-test
	$(BIN)/python -m pip install --quiet "setuptools>=77" "Cython>=3.3"
	rm -rf build/sanitized && mkdir -p build/sanitized
	cp -R dfconf tests examples docs benchmarks setup.py pyproject.toml README.md LICENSE build/sanitized
	cd build/sanitized && rm -f dfconf/_native/*.so && \
	DFCONF_CHECKED=1 $(abspath $(BIN))/python setup.py --quiet build_ext --inplace && \
	PYTHONPATH="$$PWD" ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	$(abspath $(BIN))/python -m pytest -q -n auto

# The tests with every dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n 's/^ *"\([a-z-]*\)\(\[.*\]\)\{0,1\}>=\([0-9.]*\)",$$/\1==\3/p' pyproject.toml > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/lowest.txt --editable ".[test]"
	.venv-lowest/bin/python -m pytest -q -n auto

clean:
	rm -rf $(VENV) .venv-lowest docs/generated build dist *.egg-info dfconf/_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Python compiles the few modules that it imports; pip would compile them all.
$(VENV)/built: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

# The extra's packages are installed by name, so that the extensions are not compiled again.
$(VENV)/extra-%: pyproject.toml | $(VENV)/built
	$(BIN)/python -c "from importlib.metadata import requires; \
	print(*(r.split(';')[0] for r in requires('dfconf') if r.endswith('\"$*\"')), sep='\n')" > $@.txt
	$(BIN)/python -m pip install --quiet --requirement $@.txt
	touch $@
