PYTHON ?= python3
BOARD ?= pynq-z2
BIN := .venv/bin

.PHONY: setup test formal soak mutation coverage models lint demo synth gates bench test-arm test-pynq test-install

setup: .venv/installed
	$(BIN)/python -m sim.simulator.toolchain

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

test: setup
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8

# Every proof and cover, and a broken design for each rule. See docs/verification.md.
formal: .venv/installed
	FIRELANE_ALL_PROOFS=1 $(BIN)/python -m pytest --verbose tests/sim/test_formal.py

soak: setup
	$(BIN)/python -m sim.soak

mutation: setup
	$(BIN)/python -m sim.mutation

# Of the two small cores. Counting slows them greatly, so the long random tests are left out.
coverage: setup
	rm -rf build/coverage && mkdir -p build/coverage
	FIRELANE_COVERAGE=$(abspath build/coverage) $(BIN)/python -m pytest -m "not slow" \
		-k "not (read_ports or random_graphs or cocotb)" tests/hw/test_core.py \
		tests/hw/test_depthwise.py tests/hw/test_faults.py tests/sim/test_soak.py \
		tests/sw/driver/test_accelerator.py
	$(BIN)/python -m sim.coverage build/coverage/tiny.*.dat
	$(BIN)/python -m sim.coverage build/coverage/tiny-mobile.*.dat

# Whole networks, and 1,000 random ones, on the RTL. Needs FIRELANE_DATA.
models: setup build/resnet18.onnx
	test -d "$(FIRELANE_DATA)"
	FIRELANE_RESNET18=build/resnet18.onnx FIRELANE_GRAPHS=1000 $(BIN)/python -m pytest \
		--numprocesses auto --maxprocesses 8 tests/sw/test_models.py tests/sw/test_compiler.py

build/resnet18.onnx: tools/resnet18_to_onnx.py | .venv/installed
	$(BIN)/python -m pip install --quiet huggingface_hub safetensors
	mkdir -p $(@D)
	$(BIN)/python $< $@

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

demo: setup
	$(BIN)/python -m hw.build --board pynq-z2
	$(BIN)/python -m sw.demo

synth: .venv/installed
	$(BIN)/python -m hw.build --board $(BOARD) --synth

# The whole array as synthesised, and the core with DSP primitives. `make test` checks small ones.
gates: setup
	FIRELANE_GATES=$(BOARD) $(BIN)/python -m pytest tests/hw/pe/test_array.py \
		tests/hw/board/test_dsp48.py -k "netlist or squeezenet"

bench: setup
	$(BIN)/firelane bench

# The checks below are too slow for CI, or need more than it has. See docs/boards.md.
BOARD_PYTHON ?= python3.10
BOARD_ENV := FIRELANE_WORKSTATION_PYTHON=$(abspath $(BIN))/python \
	FIRELANE_RECORDED_LAYERS=build/layers.pickle
BOARD_TESTS := tests/sw/driver/board tests/sw/driver/test_core.py tests/sw/test_recorded_layers.py
ARM_LIBRARIES := $(abspath build/armhf/usr/lib/arm-linux-gnueabihf)

test-arm: build/armhf/installed build/layers.pickle
	$(BOARD_ENV) qemu-arm-static -L build/armhf \
		-E LD_LIBRARY_PATH=$(ARM_LIBRARIES)/blas:$(ARM_LIBRARIES)/lapack \
		build/armhf/usr/bin/python3 -m pytest $(BOARD_TESTS)

test-pynq: build/pynq/installed build/layers.pickle
	$(BOARD_ENV) build/pynq/bin/python -m pytest $(BOARD_TESTS)

test-install:
	PYTHON=$(PYTHON) tools/check_install.sh

build/armhf/installed:
	rm -rf $(@D) && mkdir -p $(@D)
	mmdebstrap --variant=extract --architectures=armhf \
		--include=python3-numpy,python3-pil,python3-pytest,python3-threadpoolctl,python3-tqdm \
		--include=python3-yaml bookworm $(@D)
	touch $@

# PYNQ 3.0.1, with the numpy and Pillow of the Ubuntu that its image is made from.
build/pynq/installed:
	$(BOARD_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet pynq==3.0.1 pynqmetadata==0.1.2 pydantic==1.9.1 numpy==1.21.5 \
		pillow==9.0.1 ipython pytest pyyaml threadpoolctl
	touch $@

build/layers.pickle: $(wildcard sw/layers/*.py tests/sw/frontend/*.py) | setup
	mkdir -p $(@D)
	$(BOARD_ENV) $(BIN)/python -m pytest --quiet -p tests.sw.layer_recorder tests/sw/frontend
