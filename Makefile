PYTHON ?= python3

.PHONY: demo test test-gpu bench bench-gpu notebooks

demo: .venv-demo/installed
	.venv-demo/bin/remaplabels demo

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -n auto --maxprocesses 4

test-gpu: .venv/installed
	.venv/bin/python -c "import torch; assert torch.cuda.is_available(), 'no CUDA device'"
	.venv/bin/pytest -m gpu

bench: .venv-bench/installed
	.venv-bench/bin/python -m compileall -q remaplabels
	.venv-bench/bin/python -m benchmarks $(ARGS)

bench-gpu:
	$(MAKE) bench ARGS="gpu $(ARGS)"

notebooks: .venv/installed
	.venv/bin/python -m tests.notebooks

.venv-demo/installed: WHAT = .
.venv/installed: WHAT = .[dev,rastervision]
.venv-bench/installed: WHAT = .[bench]
%/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --editable "$(WHAT)"
	touch $@
