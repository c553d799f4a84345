PYTHON ?= python3
VENV := .venv

.PHONY: run test lint generate

run: $(VENV)/.installed
	$(VENV)/bin/placement serve --demo

test: $(VENV)/bin/tox
	$(VENV)/bin/tox

lint: $(VENV)/bin/tox
	$(VENV)/bin/tox -e lint,scripts

generate: $(VENV)/.installed
	$(VENV)/bin/python tools/generate.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/bin/tox: | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet tox tox-uv
