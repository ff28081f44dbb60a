# Every target sets up what it needs, in .venv/ and build/. It takes a C++20 compiler and Python 3.11 or later.
PYTHON ?= python3
PRESET ?= dev
BUILD ?= build/$(PRESET)
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Debug compiles the Python module several times faster than Release.
PYTHON_BUILD ?= Release
FUZZ_CXX ?= $(firstword $(shell command -v clang++-16 clang++) clang++)
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.cpp)))

DIST ?= dist

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
CONFIGURE = cmake --preset $(PRESET) -B $(BUILD) -DPython_EXECUTABLE=$(BIN)/python $(CMAKE_ARGS) --log-level=WARNING
CXX_FILES = $(shell find include src bindings tests benchmarks examples -name '*.[chi]pp' -o -name '*.[ch]')
GO_MODULES = bindings/go examples/go-controller benchmarks/go

.PHONY: test test-cpp test-python test-go test-install wheel demo bench binding-rate fuzz fuzz-python python configure lint tidy format control-plane clean

test: test-cpp test-python

# TARGETS and TESTS narrow it: make test-cpp TARGETS=test_ports TESTS=ports
test-cpp: configure
	cmake --build $(BUILD) $(if $(TARGETS),--target $(TARGETS))
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error $(if $(TESTS),-R '$(TESTS)')

test-python: python .venv/test.stamp
	GPUALLOC_BUILD_DIR=$(abspath $(BUILD)) $(BIN)/pytest -m 'not packaging' $(PYTEST_ARGS)

# The C library is installed into the build, and used from there. Go's cache does not see pkg-config, so CGO_CPPFLAGS
# tells builds apart. With one set of flags, client-go is compiled once.
test-go: export PKG_CONFIG_PATH = $(abspath $(BUILD))/prefix/lib/pkgconfig
test-go: export CGO_CPPFLAGS = -I$(abspath $(BUILD))/prefix/include
test-go: export GOFLAGS = -race -buildvcs=false '-gcflags=all=-N -l -dwarf=false'
test-go: override CMAKE_ARGS += -DCMAKE_INSTALL_LIBDIR=lib
test-go: configure .venv/test.stamp
	cmake --build $(BUILD) --target gpualloc_c
	cmake --install $(BUILD) --component c --prefix $(BUILD)/prefix >/dev/null
	! gofmt -l $(GO_MODULES) | grep .
	for module in $(GO_MODULES); do go -C $$module vet . || exit; done
	go -C bindings/go test -count=1 .
	GPUALLOC_TEST_GO=1 $(BIN)/pytest tests/python/test_go.py $(PYTEST_ARGS)

# Builds wheels in clean environments, from the sdist and from a git URL.
test-install: python .venv/test.stamp
	$(BIN)/pytest -m packaging $(PYTEST_ARGS)

# A wheel that needs no compiler, for this Python and for systems whose C library is no older than this one's.
wheel: .venv/wheel.stamp
	rm -rf build/wheel
	$(BIN)/python -m build --outdir build/wheel
	$(BIN)/auditwheel repair --wheel-dir $(DIST) build/wheel/*.whl

demo: configure
	@cmake --build $(BUILD) --target example_demo
	@$(BUILD)/examples/example_demo

bench: PRESET = bench
bench: configure python .venv/test.stamp
	cmake --build $(BUILD)
	$(BIN)/python benchmarks/run.py $(BUILD) $(BENCH_ARGS)

# The example scheduler, optimised, beside plain kube-scheduler.
binding-rate: control-plane python .venv/test.stamp
	cmake -S examples/extender -B build/release/examples/extender -G Ninja -DCMAKE_BUILD_TYPE=Release
	cmake --build build/release/examples/extender
	GPUALLOC_BUILD_DIR=$(CURDIR)/build/release $(BIN)/python tests/python/binding_rate.py

# Each line of a target's seeds starts its corpus, which grows from run to run. A find is saved beside the corpora.
fuzz: PRESET = fuzz
fuzz: CMAKE_ARGS += -DCMAKE_CXX_COMPILER=$(FUZZ_CXX)
fuzz: configure
	cmake --build $(BUILD)
	for target in $(FUZZ_TARGETS); do \
	  corpus=$(BUILD)/corpus/$$target && mkdir -p $$corpus && split -l 1 tests/fuzz/seeds/$$target.txt $$corpus/seed- && \
	  $(BUILD)/tests/fuzz/fuzz --target=$$target $$corpus -dict=tests/fuzz/seeds/words.dict -artifact_prefix=$$corpus- \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=20 -verbosity=0 -print_final_stats=1 || exit; \
	done

fuzz-python: python .venv/fuzz.stamp
	for target in yaml csv; do \
	  $(BIN)/python tests/fuzz/readers.py $$target build/fuzz/corpus/$$target -artifact_prefix=build/fuzz/corpus/$$target- \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=20 -verbosity=0 -print_final_stats=1 || exit; \
	done

python: .venv/build.stamp
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --editable . \
	  -Cbuild-dir=build/python-$(PYTHON_BUILD) -Ccmake.build-type=$(PYTHON_BUILD) -Ccmake.define.CMAKE_CXX_FLAGS_DEBUG=-O0

configure: .venv/build.stamp
	@$(CONFIGURE) >/dev/null

lint: python .venv/lint.stamp .venv/test.stamp
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy bindings/python/gpualloc bindings/python/docstrings.py $(shell find benchmarks examples -name '*.py')
	$(BIN)/python -m mypy.stubtest gpualloc._core --mypy-config-file pyproject.toml --ignore-disjoint-bases

# A unity build, since most of the time goes into parsing the same headers. GCC 12's own std::stable_sort calls a
# deprecated function, which this Clang reports.
tidy: BUILD = build/tidy
tidy: CMAKE_ARGS += -DGPUALLOC_BUILD_PYTHON=ON -DGPUALLOC_BUILD_BENCHMARKS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
tidy: configure .venv/lint.stamp
	cmake --build $(BUILD) --target docstrings
	sed -n 's/^ *"file": "\(.*\)",*$$/\1/p' $(BUILD)/compile_commands.json | \
	  grep -v -e /alone/ -e backwards -e forwards -e ^$(CURDIR)/src/ | \
	  xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy -p $(BUILD) --quiet --extra-arg=-Wno-deprecated-declarations

format: .venv/lint.stamp
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff format --quiet
	$(BIN)/ruff check --fix --quiet

# etcd, helm and the Kubernetes programs, for the tests that run against a real API server. It takes micromamba.
control-plane: build/control-plane/bin/helm
build/control-plane/bin/helm:
	micromamba create --quiet -y -p $(CURDIR)/build/control-plane -c conda-forge \
	  kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'

.venv/%.stamp: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	@touch $@

clean:
	rm -rf build dist .venv
