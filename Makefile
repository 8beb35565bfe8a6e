# Each target builds the environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
NEWEST ?= .venv-newest
INSTALL = install --quiet $(PIP_OPTIONS)
NBVAL := --nbval --nbval-current-env
# One lesson needs torch and Triton, so `test-torch-and-jax` runs it.
TRITON_LESSON := notebooks/20_triton.ipynb
OTHER_LESSONS := $(filter-out $(TRITON_LESSON),$(sort $(wildcard notebooks/*.ipynb)))

.PHONY: lab test test-slow lint test-browser test-site test-nbgrader test-peers test-torch-and-jax \
	test-mindspore test-colab test-newest test-newest-cuda notebooks docs site accuracy opinfo bench

lab: .venv/ready
	$(BIN)/python -m scripts.open_lab

# nbval needs the cells of a notebook in one process, hence loadscope. Its own order would leave
# the few long tests to the end, on one core.
test: .venv/ready-for-tests
	$(BIN)/pytest -n 2 --dist loadscope --no-loadscope-reorder -m "not slow" $(NBVAL) tests $(OTHER_LESSONS)

test-slow: .venv/ready-for-tests
	$(BIN)/pytest -n 2 --dist worksteal -m slow tests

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

# Its environment has no NVIDIA package, so there numba's own LLVM makes the virtual GPU's PTX.
test-torch-and-jax: .venv-peers/ready
	.venv-peers/bin/pytest -n 2 --dist worksteal tests/peers tests/virtual_gpu/test_numba*.py
	.venv-peers/bin/pytest $(NBVAL) tests/released/test_manual.py $(TRITON_LESSON)

test-mindspore: .venv-mindspore/ready
	.venv-mindspore/bin/pytest tests/on_mindspore
	.venv-mindspore/bin/pytest tests/backends/test_dlpack.py

# The lessons and the widgets, in an imitation of Google Colab.
test-colab: .venv-colab/ready
	.venv-colab/bin/pytest $(NBVAL) tests/on_colab tests/ui/test_labs.py tests/ui/test_sliders.py $(OTHER_LESSONS)

# What a new Python or NumPy is likeliest to break, as in: make test-newest PYTHON=python3.14
test-newest: $(NEWEST)/ready-and-upgraded
	$(NEWEST)/bin/workbench info
	$(NEWEST)/bin/pytest -m "not slow" $(NBVAL) notebooks/01_tour.ipynb \
		tests/runtime/test_tensor.py tests/runtime/test_purity.py tests/runtime/test_changing_state.py \
		tests/ir/test_formats.py tests/backends/test_dlpack.py tests/backends/test_gpu.py

# The same for the GPU target, on a Python that numba-cuda supports.
test-newest-cuda: $(NEWEST)/ready-and-upgraded
	$(NEWEST)/bin/pytest $(NBVAL) notebooks/09_cuda.ipynb tests/virtual_gpu/test_numba_faults.py \
		tests/backends/test_ptx.py::test_vector_accesses_in_each_float

notebooks: .venv/ready-for-tests .venv-peers/ready
	$(BIN)/python -m scripts.run_notebooks $(OTHER_LESSONS)
	.venv-peers/bin/python -m scripts.run_notebooks $(TRITON_LESSON)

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
	.venv-peers/bin/python -m benchmarks.catalogue --seed 6 --write
	.venv-peers/bin/python -m benchmarks.cpu
	.venv-peers/bin/python -m benchmarks.models
	.venv-peers/bin/python -m benchmarks.transformer
	.venv-peers/bin/python -m benchmarks.quantize
	.venv-peers/bin/python -m benchmarks.virtual_gpu
	.venv-peers/bin/python -m benchmarks.convolution
	.venv-peers/bin/python -m benchmarks.pooling
	.venv-peers/bin/python -m benchmarks.sorting
	.venv-peers/bin/python -m benchmarks.verdicts.written --seed 9 --write
	.venv-peers/bin/python -m benchmarks.verdicts.generated --sound 40000 --mutants 4000 --start 1000000 --write
	.venv-peers/bin/python -m benchmarks.verdicts.real --write
	.venv-peers/bin/python -m benchmarks.public_kernels
	.venv-peers/bin/python -m benchmarks.answers
	.venv-peers/bin/python -m benchmarks.large_verdicts --write

%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/python

.venv/ready: pyproject.toml | .venv/bin/python
	$(BIN)/pip $(INSTALL) --editable .
	touch $@

.venv/ready-for-tests: pyproject.toml | .venv/bin/python
	$(BIN)/pip $(INSTALL) --editable '.[test,dev,site]'
	touch .venv/ready $@

$(NEWEST)/ready-and-upgraded: pyproject.toml | $(NEWEST)/bin/python
	$(NEWEST)/bin/pip $(INSTALL) --upgrade --editable '.[test]' numba numpy
	touch $@

# The second command adds libraries of Triton kernels, whose tests need nothing more.
.venv-peers/ready: pyproject.toml | .venv-peers/bin/python
	.venv-peers/bin/pip $(INSTALL) --editable '.[gguf,onnx]' pytest-xdist nbval mpmath distributed einops \
		expecttest onnxruntime safetensors torch==2.13.0 "triton==3.9.0; sys_platform == 'linux'" jax==0.10.2 transformers==5.27.1
	.venv-peers/bin/pip $(INSTALL) --no-deps liger-kernel==0.8.7 flash-linear-attention==0.6.2 fla-core==0.6.2
	touch $@

# MindSpore needs NumPy 1.26, and jax a newer one, so the two cannot share an environment.
.venv-mindspore/ready: pyproject.toml | .venv-mindspore/bin/python
	.venv-mindspore/bin/pip $(INSTALL) --editable '.[ascend]' pytest mpmath
	touch $@

# Colab's packages come first, and then what a learner would install there.
.venv-colab/ready: pyproject.toml tests/on_colab/pins.txt | .venv-colab/bin/python
	.venv-colab/bin/pip $(INSTALL) --requirement tests/on_colab/pins.txt
	.venv-colab/bin/pip $(INSTALL) --editable '.[cuda12]' nbval
	touch $@

# nbgrader switches on its extensions in every JupyterLab of its environment.
.venv-nbgrader/ready: pyproject.toml | .venv-nbgrader/bin/python
	.venv-nbgrader/bin/pip $(INSTALL) --editable . mpmath nbgrader==0.9.6
	touch $@
