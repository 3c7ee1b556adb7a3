# Each of these installs all that it needs on Debian 12, system packages included.
#
#   make demo [MODEL=FILE] [IMAGE=FILE] [ARGS="--labels FILE ..."]
#   make test                 every test and linter
#   make wheels [ARGS=x86_64] the manylinux wheels and the source archive, into dist/
#   make test-wheels          install those and two source builds as users would, and run them
#   make bench [ARGS=...]     race the peers, and update the performance page
#   make bench-timm [ARGS=...] race them on 30 architectures that are not in the suite
#   make bench-frames [ARGS=...] race Ultralytics from 1080p frames to boxes
#   make bench-quantize [ARGS=...] quantize pretrained models, beside other quantizers
#   make soak [ARGS=...]      run the example service on eight streams for ten minutes
#   make asan-tests           the C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make tsan-tests           the concurrency tests under ThreadSanitizer
#   make fuzz [SECONDS=1200]  fuzz each reader under AddressSanitizer and UndefinedBehaviorSanitizer
#   make damage [ARGS=...]    run cut-off and altered copies of the corpus's models
#   make random-graphs        compare the devices and ONNX Runtime on 20,000 random graphs
#   make sweep [ARGS=PATTERN] export torchvision and Ultralytics, and check each file
#   make test-arm             build all for Arm, and run tests and models on emulated processors
#   make windows              cross-build for Windows, into build/windows/installed
#   make test-windows         run that build's tests and the corpus under Wine
#   make test-opencl [ARGS=all] GPU tests under Oclgrind, and on a PoCL with sub-groups
#   make test-gpu [GPUS=...]  the GPU tests on real devices, by default "cuda opencl"
#   make bench-gpu [ARGS=...] race PyTorch on an NVIDIA GPU
#   make plain-build          compile each file alone, without precompiled headers, and run a model
#   make tidy [FILES=...]     clang-tidy alone
#   make test-compat          packages that need PyTorch or TensorFlow, through dwell.compat
#   make test-decoders        each decoder against its family's own code, which needs PyTorch
#   make format               rewrite the sources in the project's style

PYTHON ?= python3
VENV ?= .venv
SECONDS ?= 1200
GPUS ?= cuda opencl
SWEEP ?= build/sweep
BIN := $(abspath $(VENV))/bin

LIBRARIES := libcli11-dev libjpeg-dev libminizip-dev libpng-dev libprotozero-dev libpugixml-dev \
	libstb-dev libtiff-dev libwebp-dev libyaml-dev nlohmann-json3-dev opencl-headers python3-dev
BUILD_PACKAGES := $(LIBRARIES) ccache cmake flatbuffers-compiler fonts-dejavu-core g++ \
	libflatbuffers-dev ninja-build pkgconf python3-venv
TEST_PACKAGES := chromium-headless-shell clang-22 clang-format-14 clang-tidy-22 ffmpeg libgmock-dev \
	ocl-icd-libopencl1 oclgrind pocl-opencl-icd rustc
FUZZ_PACKAGES := libclang-rt-22-dev llvm-22
ARM_PACKAGES := g++-aarch64-linux-gnu llvm-19 qemu-user
WINDOWS_PACKAGES := clang-22 g++-mingw-w64-x86-64-posix lld-22 llvm-22 nasm
WINE_PACKAGES := wine wine64

CPP_SOURCES = $(shell find c cli examples include python src tests -name '*.cpp' -o -name '*.[ch]')
WITH_PYTHON := -DDWELL_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python

# The C++ tests take NVRTC from the Python package.
WITH_NVRTC = LD_LIBRARY_PATH=$$(echo $(BIN)/../lib/*/site-packages/nvidia/cu13/lib):$$LD_LIBRARY_PATH

# Nearly all their time is a GPU's compiler's, which a sanitizer would double.
SLOW_GPU_TESTS := GpuBlocks.Fuse*:GpuConv.Each*:GpuExtensions.*:GpuModels.*:GpuNetworks.*:GpuOperators.*:GpuSource.Compiles*

# g++ 12's sanitizers cannot start where addresses have over 28 random bits. A container may
# forbid turning them off.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

# Through the compiler cache, the sanitized builds and the check of `pip install` reuse the dev
# build's objects.
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CMAKE_C_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.PHONY: test test-arm test-gpu test-opencl demo bench bench-timm bench-gpu dev unit-tests asan-tests \
	tsan-tests fuzz damage random-graphs sweep plain-build python-tests wheel-test lint tidy format clean \
	wheels test-wheels test-compat test-decoders bench-frames bench-quantize soak fuzz-packages build-packages test-packages arm-packages \
	windows test-windows windows-packages wine-packages

# Few checks keep every core busy, so two run at a time. clang-tidy yields to the other.
IN_PAIRS := --no-print-directory --jobs=2 --output-sync=target

test: build-packages
	$(MAKE) $(IN_PAIRS) $(VENV)/test.installed arm-packages
	$(MAKE) --no-print-directory dev
	$(MAKE) $(IN_PAIRS) --assume-old=dev tidy lint asan-tests tsan-tests unit-tests \
	  python-tests test-arm test-opencl wheel-test

demo: $(VENV)/demo.installed | build-packages
	cmake --preset demo
	cmake --build --preset demo
	$(BIN)/python scripts/demo.py $(if $(MODEL),--model "$(MODEL)") $(if $(IMAGE),--image "$(IMAGE)") $(ARGS)

bench: $(VENV)/compat-converter.installed | build-packages
	cmake --preset release $(WITH_PYTHON)
	cmake --build --preset release
	PYTHONPATH=build/release/python $(BIN)/python -m bench --publish $(ARGS)
	PYTHONPATH=build/release/python $(BIN)/python -m pytest tests/python/test_tuned_kernels.py

bench-timm: $(VENV)/bench.installed | build-packages
	cmake --preset release $(WITH_PYTHON)
	cmake --build --preset release
	PYTHONPATH=build/release/python $(BIN)/python -m bench.timm_race $(ARGS)

bench-gpu: $(VENV)/bench.installed | build-packages
	cmake --preset release $(WITH_PYTHON)
	cmake --build --preset release
	PYTHONPATH=build/release/python $(BIN)/python -m bench.gpu $(ARGS)

bench-frames: $(VENV)/bench.installed | build-packages
	cmake --preset release $(WITH_PYTHON)
	cmake --build --preset release
	PYTHONPATH=build/release/python $(BIN)/python -m bench.frames $(ARGS)

# NNCF_CI switches off NNCF's reports of its use.
bench-quantize: $(VENV)/quantizers.installed | build-packages
	cmake --preset release $(WITH_PYTHON)
	cmake --build --preset release
	NNCF_CI=1 PYTHONPATH=build/release/python $(BIN)/python -m bench.quantizing $(ARGS)

soak: dev
	PYTHONPATH=build/dev/python $(BIN)/python -m bench.soak $(ARGS)

# The dev build gives the answers that the Arm build must give.
test-arm: dev | arm-packages
	scripts/test-arm.sh $(BIN)/python $(ARGS)
	$(BIN)/python scripts/arm_loops.py
	$(BIN)/python scripts/tidy.py --build build/arm src/cpu/kernels/lookup.simd.cpp

wheels: $(VENV)/wheels.installed
	scripts/wheels.sh $(BIN) $(ARGS)

test-wheels: wheels dev | arm-packages
	scripts/test-wheels.sh $(BIN)/python

windows: | windows-packages
	cmake --preset windows
	cmake --build --preset windows
	cmake --install build/windows

test-windows: dev windows | wine-packages
	cmake --build --preset windows --target test_cpu test_platform
	scripts/test-windows.sh $(BIN)/python $(ARGS)

test-opencl: dev
	scripts/test-opencl.sh $(BIN)/python $(ARGS)

test-gpu: dev
	cmake --build --preset dev --target test_vision
	set -e; for gpu in $(GPUS); do \
	  export DWELL_TEST_GPU=$$gpu; \
	  $(WITH_NVRTC) build/dev/tests/gpu/test_gpu; \
	  $(WITH_NVRTC) build/dev/tests/vision/test_vision; \
	  PYTHONPATH=build/dev/python $(BIN)/python -m pytest tests/python/test_gpu.py \
	    tests/python/test_gpu_operators.py tests/python/test_cuda.py \
	    tests/python/test_cuda_frames.py $(ARGS); \
	  PYTHONPATH=build/dev/python:tests/python $(BIN)/python -m random_graphs --engines $$gpu \
	    --count 500; \
	done

dev: $(VENV)/test.installed | build-packages test-packages
	cmake --preset dev $(WITH_PYTHON)
	cmake --build --preset dev --target dwell_cli dwell_python dwell_c test_concurrency \
	  test_gpu test_runtime

# What a sanitizer cannot run in full: forks, the size of the process, mapped memory, and the slow
# GPU tests.
unit-tests: dev
	$(BIN)/python scripts/check_symbols.py build/dev
	ctest --preset dev --tests-regex 'concurrency|runtime'
	$(WITH_NVRTC) GTEST_FILTER='$(SLOW_GPU_TESTS)' ctest --preset dev --tests-regex gpu

asan-tests tsan-tests: %-tests: dev
	cmake --preset $*
	cmake --build --preset $*
	$(WITH_NVRTC) GTEST_FILTER='-$(SLOW_GPU_TESTS)' \
	  $(FIXED_ADDRESSES) ctest --preset $* --parallel $(CMAKE_BUILD_PARALLEL_LEVEL)

# The tests of one file share their peers' answers, so each file goes to one worker.
python-tests: dev
	PYTHONPATH=build/dev/python $(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

# The seeds are the small models and arrays that the Python tests make.
fuzz: dev | fuzz-packages
	cmake --preset fuzz
	cmake --build --preset fuzz
	PYTHONPATH=build/dev/python:tests/fuzz $(BIN)/python -m pytest -p record_seeds \
	  --seeds=build/fuzz/seeds tests/python -k 'test_onnx_ or test_tflite_ or test_ir_ or cli_arrays'
	scripts/fuzz.sh $(SECONDS) onnx tflite openvino npy

damage: dev
	PYTHONPATH=build/dev/python OPENBLAS_NUM_THREADS=1 $(BIN)/python \
	  tests/python/damage_corpus.py build/damaged $(ARGS)

random-graphs: dev
	PYTHONPATH=build/dev/python:tests/python $(BIN)/python -m random_graphs $(ARGS)

sweep: dev build/exporters/sweep.installed
	build/exporters/bin/python -m bench.sweep.export $(SWEEP) $(ARGS)
	PYTHONPATH=build/dev/python $(BIN)/python -m bench.sweep $(SWEEP) $(ARGS)

# The TFLite converter needs older packages than the rest do, and so an environment of its own.
ifneq ($(VENV),build/exporters)
build/exporters/sweep.installed: pyproject.toml
	$(MAKE) --no-print-directory VENV=build/exporters $@
endif

plain-build: $(VENV)/test.installed | test-packages
	cmake -B build/plain -G Ninja -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON $(WITH_PYTHON)
	cmake --build build/plain
	$(BIN)/python scripts/check_symbols.py build/plain
	PYTHONPATH=build/plain/python $(BIN)/python -m pytest tests/python/test_api.py

wheel-test: dev
	scripts/wheel-test.sh $(BIN)/python

test-compat: dev $(VENV)/compat-converter.installed
	PYTHONPATH=build/dev/python $(BIN)/python -m pytest tests/python/test_compat_packages.py \
	  tests/python/compat_packages.py $(ARGS)

# Only the sources of these two are read, as they need old libraries to be imported.
test-decoders: dev $(VENV)/compat.installed
	$(BIN)/pip download --quiet --no-deps --no-build-isolation --dest build/families \
	  yolov5==7.0.14 yolox==0.3.0
	PYTHONPATH=build/dev/python $(BIN)/python -m pytest tests/python/decoder_families.py $(ARGS)

lint: $(VENV)/test.installed | test-packages
	@clang-format-14 --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/check_layers.py

tidy: dev
	nice -n 19 $(BIN)/python scripts/tidy.py $(FILES)

format: $(VENV)/test.installed | test-packages
	@clang-format-14 -i $(CPP_SOURCES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

clean:
	rm -rf build

build-packages:
	@scripts/apt-install.sh $(BUILD_PACKAGES)

# They follow each other, as only one can hold apt's lock.
test-packages: build-packages
	@scripts/apt-install.sh $(TEST_PACKAGES)

arm-packages: test-packages
	@scripts/apt-install.sh $(ARM_PACKAGES)
	@scripts/arm-root.sh $(LIBRARIES) libgmock-dev

windows-packages: build-packages
	@scripts/apt-install.sh $(WINDOWS_PACKAGES)

wine-packages: test-packages windows-packages
	@scripts/apt-install.sh $(WINE_PACKAGES)

fuzz-packages: test-packages
	@scripts/apt-install.sh $(FUZZ_PACKAGES)

# One of pyproject.toml's dependency groups, which pip has known since 25.1.
$(VENV)/%.installed: pyproject.toml | build-packages
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --no-compile --group $*
	touch $@

$(VENV)/compat-converter.installed: $(VENV)/compat.installed
	$(BIN)/pip install --quiet --no-compile --no-deps --ignore-requires-python --group compat-converter
	touch $@
