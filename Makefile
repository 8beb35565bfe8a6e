# Each target builds the environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
NEWEST ?= .venv-newest

# The slow tests, which `make test` leaves to `make test-slow`.
PTX := tests/backends/test_ptx.py
LARGE := tests/backends/test_large.py tests/compiler/test_layouts.py tests/compiler/test_batch_invariance.py
RELEASED_LESSONS := tests/released/test_lessons.py
COMPILER := tests/compiler/test_random_graphs.py tests/backends/test_cache.py \
	tests/backends/test_threads.py tests/backends/test_cpu_code.py
TEACHING := tests/ui tests/course/test_exercises.py tests/cli/test_troubled_notebooks.py \
	tests/test_docs.py

.PHONY: lab test lint test-slow test-ptx test-large test-released-lessons test-teaching test-browser test-peers test-torch-and-jax test-mindspore test-newest test-site test-nbgrader notebooks docs site accuracy opinfo bench

lab: .venv/ready
	$(BIN)/python -m scripts.open_lab

# nbval needs the cells of a notebook in one process, hence loadscope. Its own order would leave
# the few long tests to the end, on one core.
test: .venv/ready-for-tests
	$(BIN)/pytest -n 2 --dist loadscope --no-loadscope-reorder --nbval --nbval-current-env \
		tests notebooks $(addprefix --ignore ,$(PTX) $(LARGE) $(COMPILER) $(RELEASED_LESSONS) $(TEACHING))

test-slow: test-ptx test-large test-released-lessons test-teaching

test-ptx: .venv/ready-for-tests
	$(BIN)/pytest $(PTX)

test-large: .venv/ready-for-tests
	$(BIN)/pytest $(LARGE) $(COMPILER)

test-released-lessons: .venv/ready-for-tests
	$(BIN)/pytest $(RELEASED_LESSONS)

test-teaching: .venv/ready-for-tests
	$(BIN)/pytest $(TEACHING)

lint: .venv/ready-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-browser: .venv/ready-for-tests
	$(BIN)/pytest tests/browser

# It builds the real site too.
test-site: .venv/ready-for-tests
	$(BIN)/pytest tests/website

test-nbgrader: .venv-nbgrader/ready
	.venv-nbgrader/bin/pytest tests/with_nbgrader

test-peers: test-torch-and-jax test-mindspore

test-torch-and-jax: .venv-peers/ready
	.venv-peers/bin/pytest tests/peers

test-mindspore: .venv-mindspore/ready
	.venv-mindspore/bin/pytest tests/on_mindspore
	.venv-mindspore/bin/pytest tests/backends/test_dlpack.py

# What a new Python or NumPy is likeliest to break, as in: make test-newest PYTHON=python3.14
test-newest: $(NEWEST)/ready-and-upgraded
	$(NEWEST)/bin/workbench info
	$(NEWEST)/bin/pytest -n 2 --dist loadscope --nbval --nbval-current-env \
		tests/runtime/test_tensor.py tests/runtime/test_gradients.py \
		tests/ir/test_formats.py tests/backends/test_dlpack.py tests/backends/test_gpu.py \
		tests/backends/test_ptx.py::test_vector_accesses_in_each_float \
		notebooks/01_tour.ipynb notebooks/09_cuda.ipynb

notebooks: .venv/ready-for-tests
	$(BIN)/python -m scripts.run_notebooks

docs: .venv/ready-for-tests
	$(BIN)/python -m scripts.write_stubs
	$(BIN)/python -m scripts.write_docs

# The manual and the lessons, in build/site. A broken link fails the build.
site: .venv/ready-for-tests
	$(BIN)/python -m scripts.website

accuracy: .venv/ready .venv-peers/ready .venv-mindspore/ready
	$(BIN)/python -m scripts.accuracy_table

# PyTorch's own samples through from_torch. If it is stopped, it goes on where it was.
opinfo: .venv-peers/ready
	.venv-peers/bin/python -m scripts.opinfo

bench: .venv-peers/ready .venv-mindspore/ready
	.venv-peers/bin/python -m benchmarks.cpu
	.venv-peers/bin/python -m benchmarks.models
	.venv-peers/bin/python -m benchmarks.transformer
	.venv-peers/bin/python -m benchmarks.quantize
	.venv-peers/bin/python -m benchmarks.verdicts --seed 9 --write
	.venv-peers/bin/python -m benchmarks.large_verdicts --write

%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/python

.venv/ready: pyproject.toml | .venv/bin/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/ready-for-tests: pyproject.toml | .venv/bin/python
	$(BIN)/pip install --quiet --editable '.[test,dev,site]'
	touch .venv/ready $@

$(NEWEST)/ready-and-upgraded: pyproject.toml | $(NEWEST)/bin/python
	$(NEWEST)/bin/pip install --quiet --no-compile --upgrade --editable '.[test]' numba numpy
	touch $@

.venv-peers/ready: pyproject.toml | .venv-peers/bin/python
	.venv-peers/bin/pip install --quiet --editable . pytest mpmath torch==2.13.0 jax==0.10.2 distributed safetensors transformers==5.27.1
	touch $@

# MindSpore needs NumPy 1.26, and jax a newer one, so the two cannot share an environment.
.venv-mindspore/ready: pyproject.toml | .venv-mindspore/bin/python
	.venv-mindspore/bin/pip install --quiet --editable '.[ascend]' pytest mpmath
	touch $@

# nbgrader switches on its extensions in every JupyterLab of its environment.
.venv-nbgrader/ready: pyproject.toml | .venv-nbgrader/bin/python
	.venv-nbgrader/bin/pip install --quiet --editable . mpmath nbgrader==0.9.6
	touch $@
