PYTHON ?= python$(file < .python-version)
PIP = -m pip install --quiet

help:
	@echo "make demo    track a simulated flight"
	@echo "make test    run the tests; OVERFLIGHT_DATA=DIR adds those on real data"
	@echo "make lint    run ruff, mypy and import-linter"
	@echo "make format  tidy the code"
	@echo "make bench   time the pipeline beside other trackers; YOLO=FILE.onnx adds a tiled detector"
	@echo "make gpu     on a machine with a GPU: its tests, then the latency benchmark"

demo: .venv/installed
	.venv/bin/overflight demo

test: .venv/installed-dev .venv-trackeval/installed
	OVERFLIGHT_TRACKEVAL_PYTHON=.venv-trackeval/bin/python .venv/bin/pytest

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

format: .venv/installed-dev
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .

bench: .venv/installed-dev .venv-peers/installed
	.venv/bin/overflight-bench latency --peer-python .venv-peers/bin/python $(if $(YOLO),--peer-onnx $(YOLO))

gpu: .venv/installed-dev
	.venv/bin/python $(PIP) -c constraints.txt -e '.[tensorrt]'
	.venv/bin/pytest -m gpu
	.venv/bin/overflight-bench latency

%/pyvenv.cfg:
	@command -v $(PYTHON) > /dev/null || { echo "$(PYTHON) is not installed; install it, or set PYTHON=PATH"; exit 2; }
	$(PYTHON) -m venv $*

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	.venv/bin/python $(PIP) -c constraints.txt -e '.[dev,train]'
	@touch $@ .venv/installed

# The reference for the metrics. Its own requirements bring a second OpenCV.
.venv-trackeval/installed: | .venv-trackeval/pyvenv.cfg
	.venv-trackeval/bin/python $(PIP) numpy scipy
	.venv-trackeval/bin/python $(PIP) --no-deps trackeval==1.3.0
	@touch $@

# Norfair asks for a numpy that this Python lacks, and CSRT is only in OpenCV's contrib build.
.venv-peers/installed: | .venv-peers/pyvenv.cfg
	.venv-peers/bin/python $(PIP) trackers filterpy
	.venv-peers/bin/python $(PIP) --no-deps --force-reinstall norfair opencv-contrib-python-headless
	@touch $@

.PHONY: help demo test lint format bench gpu
.PRECIOUS: %/pyvenv.cfg
