PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
DEMO ?= demo
MODELS ?= resnet50,alexnet,clinical,fundus
DEMO_DATA := $(or $(DATA),$(DEMO)/synthetic-eyes)
DEMO_RUN := $(DEMO)/run-$(shell echo "$(abspath $(DEMO_DATA)) $(MODELS)" | cksum | cut -d' ' -f1)

.PHONY: setup test test-members lint demo lock parity ready bench gpu-check

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-members: $(READY)
	GFUSE_TEST_ALL=1 $(BIN)/pytest tests/members/test_conformance.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

demo: $(READY)
	$(if $(DATA),,test -d "$(DEMO_DATA)" || $(BIN)/gfuse data phantom "$(DEMO_DATA)")
	$(BIN)/gfuse train "$(DEMO_DATA)" --out "$(DEMO_RUN)" --models $(MODELS)
	$(BIN)/gfuse fuse "$(DEMO_RUN)" --rule mean
	$(BIN)/gfuse explain "$$($(BIN)/python -c 'import sys; from glaucoma_fusion import load_data; print(load_data(sys.argv[1])[0][-1].path)' "$(DEMO_DATA)")" \
		--run "$(DEMO_RUN)" --out "$(DEMO_RUN)-explained"
	@echo "Open $(DEMO_RUN)/report.html and the pictures in $(DEMO_RUN)-explained.$(if $(DATA),, These eyes are synthetic.)"

lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 --no-header --no-annotate \
		--output-file requirements.lock

# PyTorch is over 5 GB, so it has an environment of its own. This rewrites tests/networks/reference.
parity: $(READY)
	test -d .venv-parity || $(PYTHON) -m venv .venv-parity
	.venv-parity/bin/pip install --quiet torch torchvision timm transformers onnx onnxscript
	PYTHONPATH=. .venv-parity/bin/python tests/networks/parity.py
	GFUSE_PARITY_PYTHON=.venv-parity/bin/python $(BIN)/pytest tests/networks

# DATA is ACRIMA. timm is timed too once `make parity` has made its environment.
bench: $(READY)
	$(BIN)/python -m benchmarks "$(or $(DATA),../shared/data/acrima)" $(OPTIONS)

gpu-check: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.lock --editable '.[gpu]'
	$(BIN)/python -m benchmarks.gpu_check $(if $(DATA),--data "$(DATA)") $(OPTIONS)

# DATA holds the seven sets. Only what was learned is shipped: no image, thumbnail or label.
ready: $(READY)
	rm -rf runs/ready
	$(BIN)/python -m glaucoma_fusion.builders.ready_model "$(DATA)" --work runs/left-out --out runs/ready
	rm -rf glaucoma_fusion/ready runs/ready/.gfuse-output.json
	mv runs/ready glaucoma_fusion/ready
