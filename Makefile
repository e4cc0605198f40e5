PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin

.PHONY: demo test

demo: .venv/installed
	$(BIN)/python -m collect.breakout --episodes 40 --out demo/shards
	$(BIN)/python -m learner.train demo/shards --out demo/run
	$(BIN)/python -m analysis.probe demo/run
	$(BIN)/python -m analysis.report demo/run --out demo/report.html
	@$(BIN)/python -c "import pathlib, webbrowser; webbrowser.open(pathlib.Path('demo/report.html').resolve().as_uri())"

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed
