PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
UV := $(BIN)/uv --quiet --no-config
PROTOC = .venv-proto/bin/python -m grpc_tools.protoc -Iproto
OURS := prognograph/v1/prognograph.proto
STANDARD := prognograph/inference/inference.proto
GENERATE = $(PROTOC) --python_out=$(1) --pyi_out=$(1) $(OURS) $(STANDARD) && $(PROTOC) --grpc_python_out=$(1) $(OURS)

.PHONY: install demo test lint proto check-proto lowest

install: .venv/installed

demo: install
	@mkdir -p build
	$(BIN)/prognograph demo --save build/nhefs.csv

# Three workers fill two cores, as each often waits for a server. Idle BLAS threads would spin.
test: install lowest
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint proto
	$(BIN)/buf format --diff --exit-code proto

proto: .venv-proto/installed
	$(call GENERATE,proto)

check-proto: .venv-proto/installed
	rm -rf build/proto && mkdir -p build/proto
	$(call GENERATE,build/proto)
	for file in build/proto/prognograph/*/*; do diff $$file $${file#build/} || exit 1; done

lowest: .venv-lowest-client/installed .venv-lowest-server/installed

# Each direct dependency at its lowest declared version, for tests/test_lowest_versions.py.
.venv-lowest-server/installed: EXTRA = --extra server
.venv-lowest-%/installed: .venv/installed
	$(UV) venv --clear --python $(PYTHON) $(@D)
	$(UV) pip install --python $(@D) --resolution lowest-direct --only-binary :all: -r pyproject.toml $(EXTRA)
	$(UV) pip install --python $(@D) --no-deps --editable .
	touch $@

.venv/installed: .python-version pyproject.toml requirements-dev.txt
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is needed. If it has another name: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements-dev.txt
	touch $@

# Generated code refuses a grpcio or protobuf older than its generator, so this is the oldest supported.
.venv-proto/installed: .venv/installed
	$(UV) venv --clear --python $(PYTHON) $(@D)
	$(UV) pip install --python $(@D) grpcio-tools==1.76.0
	touch $@
