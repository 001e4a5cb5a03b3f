PYTHON ?= python3

.PHONY: demo docs test test-gpu bench bench-gpu notebooks

demo: .venv-demo/installed
	.venv-demo/bin/remaplabels demo

# A warning is an error, so a link to a missing page or heading fails the build.
docs: .venv/installed
	.venv/bin/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/site

test: docs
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
