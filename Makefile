PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/treediff solve examples/gasket.jpg -o out/gasket.dxf -o out/gasket.stl -o out/gasket.scad -o out/gasket.html
	$(BIN)/treediff solve examples/logo.png examples/sketch.jpg -o 'out/{name}.svg'

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

.venv/created: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2> /dev/null || { \
	    echo "Python 3.14 was not found as $(PYTHON): run 'uv python install 3.14' or 'pyenv install 3.14', or set PYTHON=path" >&2; \
	    exit 1; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed: pyproject.toml .venv/created
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml .venv/created
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/installed $@

node_modules: package.json
	npm install --silent --no-audit --no-fund
	touch $@
