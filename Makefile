PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Without compiled modules, every notebook's kernel takes seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

# Jupyter Book's cache watches only the notebooks, so it is stamped with everything else they run.
CACHE := _build/.jupyter_cache
INPUTS := $(sort $(shell find mlelib -type f ! -name '*.pyc')) requirements.txt _toc.yml
CHECKSUM := $(shell cat $(INPUTS) | cksum)
CACHE_STAMP := $(CACHE)/stamp-$(firstword $(CHECKSUM))

# Notebooks run side by side, one core each, and a progress bar is no part of their output.
SIDE_BY_SIDE := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
NO_BARS := TQDM_DISABLE=1
BUILD := $(BIN)/jupyter-book build . --all --warningiserror --keep-going
TOOL := PYTHONPATH=tools $(BIN)/python -m
PYTEST := $(SIDE_BY_SIDE) $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadscope
UNIT_TESTS := tests/fitting tests/models tests/orders tests/churn \
	tests/test_shortcuts.py tests/test_likelihood_plots.py tests/test_figures.py

.PHONY: book test test-text test-site test-install mutate ablate lab course refresh pdf bench clean executed

book: executed
	$(BUILD)

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy mlelib tools benchmarks
	$(PYTEST)

test-text: $(INSTALLED)
	$(PYTEST) tests/text -k "not other_data"

mutate: $(INSTALLED)
	$(SIDE_BY_SIDE) $(NO_BARS) $(TOOL) page_checks.mutate

# Needs fork(), so not Windows. To choose modules: make ablate MODULES=search.newton
MODULES ?= .
ablate: $(INSTALLED)
	$(SIDE_BY_SIDE) $(NO_BARS) $(TOOL) ablation '$(MODULES)' $(UNIT_TESTS)

# Needs Chromium or Chrome: on the PATH, or named by CHROMIUM.
test-site: book
	$(BIN)/pytest -q --numprocesses 2 tests/site

# Installs the package afresh, as the site says to, runs every download, and makes the course.
test-install: book
	$(SIDE_BY_SIDE) $(BIN)/pytest -q tests/install

lab: $(INSTALLED)
	$(TOOL) editions.lab my-notebooks
	$(BIN)/jupyter lab my-notebooks

course: $(INSTALLED)
	$(NO_BARS) $(TOOL) editions.course _build/course
	@echo "The student edition is in _build/course"

refresh: $(INSTALLED)
	$(BIN)/python tools/bibliography.py
	$(NO_BARS) $(BIN)/python tools/refresh.py

# Needs XeLaTeX. On Debian: texlive-xetex texlive-fonts-recommended latexmk fonts-freefont-otf
pdf: executed
	$(BUILD) --builder latex
	cd _build/latex && latexmk -xelatex -halt-on-error -quiet maximum-likelihood.tex
	@echo "The book is _build/latex/maximum-likelihood.pdf"

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

clean:
	rm -rf _build

# Jupyter Book runs notebooks one by one; this fills its cache using every core. A notebook that
# fails here is left out of the cache, so the build runs it again and stops with its traceback.
executed: $(INSTALLED) $(CACHE_STAMP)
	$(BIN)/jcache notebook -p $(CACHE) add chapters/*.ipynb > /dev/null
	$(SIDE_BY_SIDE) $(NO_BARS) $(BIN)/jcache project -p $(CACHE) execute \
		--executor local-parallel --timeout 300

$(CACHE_STAMP):
	rm -rf $(CACHE)
	mkdir -p $(CACHE)
	touch $@

$(INSTALLED): requirements.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@# Matplotlib lists the machine's fonts on first use, and would say so inside a notebook.
	$(BIN)/python -c 'import matplotlib.font_manager'
	touch $@
