# make test, corpus, lint and bundle. docs/testing.md lists the variables.

.PHONY: test test-inputs test-sanitized sanitized-inputs test-install bundle
.PHONY: test-statements test-selects corpus corpus-sim corpus-arrow corpus-remote cases cases-sim
.PHONY: lint-includes lint-links
.PHONY: lint lint-format lint-python lint-tidy lint-warnings compile-everything kernels format

# ---- Tests

SIM_SELFTEST := $(BUILD)/sim/selftest
with_sim := $(filter sim,$(or $(BACKENDS),sim))

$(SIM_SELFTEST): $(call objects,sim,test/sim/selftest.cc) $(SIM_RUNTIME)
	$(call say,LINK,$@) $(CXX) $^ -pthread $(SANITIZE_FLAGS) $(LDFLAGS) -o $@
-include $(BUILD)/sim/test/sim/selftest.cc.d

# AddressSanitizer's runtime must come first in a program that was built without it, and can only
# follow C++ exceptions if their library is there from the start.
ifneq ($(findstring address,$(SANITIZE)),)
  PRELOAD = $(foreach name,asan stdc++,$(shell $(CC) -print-file-name=lib$(name).so))
endif
# The runtime's tracking of thread-local storage misreads glibc's, and can crash the leak check.
SANITIZER_ENV = $(if $(SANITIZE),UBSAN_OPTIONS="print_stacktrace=1:$$UBSAN_OPTIONS" \
  ASAN_OPTIONS="allocator_may_return_null=1:intercept_tls_get_addr=0:protect_shadow_gap=0:$$ASAN_OPTIONS")

test-inputs: testfixture python-env other-sqlites s3-server $(if $(filter 1,$(REQUIRE_GPU)),cupy) $(EXTENSION) \
  $(COMMAND) $(if $(with_sim),$(SIM_EXTENSION) $(SIM_SELFTEST))

test: export PQ_TEST_S3_SERVER = $(S3_SERVER)
test: test-inputs
	@$(SANITIZER_ENV) $(TESTFIXTURE_HOME)/testfixture test/tools/run.tcl --extension $(EXTENSION) \
	  $(if $(with_sim),--sim-extension $(SIM_EXTENSION) --programs $(SIM_SELFTEST)) \
	  --python $(PYTHON) --dask-python $(DASK_PYTHON) \
	  --shells 'sqlite3 $(NEWEST_SQLITE)' --preload '$(PRELOAD)' \
	  --libraries '$(SQLITE_LIBRARIES)' --too-old-library $(call sqlite_library,$(TOO_OLD_SQLITE)) \
	  --tests '$(TESTS)' --backends '$(BACKENDS)' --jobs '$(JOBS)' --timeout '$(TIMEOUT)' \
	  --wrapper '$(WRAPPER)' $(if $(filter 1,$(REQUIRE_GPU)),--require-gpu) \
	  $(if $(filter 1,$(V)),--verbose)

test-statements test-selects: test-%s: python-env other-sqlites $(EXTENSION)
	@test/tools/compare-statements $* $(PYTHON) $(abspath $(EXTENSION)) '$(SQLITE_LIBRARIES)' \
	  --count $(or $(COUNT),100000) --seed $(or $(SEED),1) --device $(or $(DEVICE),cpu) \
	  $(if $(WAY),--way $(WAY))

# gcc warns falsely about instrumented code, so this build never has warnings as errors.
SANITIZED = --no-print-directory CUDA=0 BUILD=$(BUILD)/sanitize SANITIZE=address,undefined WERROR=0
sanitized-inputs:
	@$(MAKE) $(SANITIZED) $(addprefix $(BUILD)/sanitize/,parquet_gpu.so parquet-gpu sim/parquet_gpu.so sim/selftest)
test-sanitized:
	@$(MAKE) $(SANITIZED) test

test-install: $(STATIC_LIB) wheel install-packages python-env programs-env
	@MAKE='$(MAKE)' CC='$(CC)' CXX='$(CXX)' test/install/run $(PYTHON) $(BUILD)/dist/*.whl \
	  $(PROGRAMS_HOME)/bin

CORPUS ?= ../shared/corpus
need_corpus = [ -x $(CORPUS)/check ] || { echo "There is no $(CORPUS)/check: set CORPUS=FOLDER." >&2; exit 1; }
corpus: $(EXTENSION)
	@$(need_corpus)
	$(CORPUS)/check $(abspath $(EXTENSION)) $(CORPUS_FLAGS)

corpus-sim: $(SIM_EXTENSION)
	@$(need_corpus)
	$(CORPUS)/check $(abspath $(SIM_EXTENSION)) $(CORPUS_FLAGS) --device gpu

CORPUS_ARROW_FLAGS ?= --device cpu
corpus-arrow: $(EXTENSION) python-env
	@$(need_corpus)
	PATH="$(dir $(PYTHON)):$$PATH" test/tools/check-arrow $(abspath $(EXTENSION)) $(CORPUS) \
	  $(CORPUS_ARROW_FLAGS)

corpus-remote: $(EXTENSION) python-env s3-server
	@$(need_corpus)
	PYTHONPATH=test/lib:ext/python PARQUET_GPU_LIBRARY=$(abspath $(EXTENSION)) \
	  PARQUET_GPU_DEVICE=$(or $(DEVICE),cpu) $(PYTHON) -B test/tools/check-remote $(S3_SERVER) $(CORPUS)

CASES ?= ../shared/cases
need_cases = [ -x $(CASES)/check ] || { echo "There is no $(CASES)/check: set CASES=FOLDER." >&2; exit 1; }
cases: $(EXTENSION)
	@$(need_cases)
	PARQUET_GPU_DEVICE=$(or $(DEVICE),cpu) $(CASES)/check $(abspath $(EXTENSION))

cases-sim: $(SIM_EXTENSION)
	@$(need_cases)
	PARQUET_GPU_DEVICE=gpu $(CASES)/check $(abspath $(SIM_EXTENSION))

# ---- Lint

find_sources = $(sort $(shell find $(wildcard $(1)) -type f \
  \( $(foreach suffix,$(2),-name '*.$(suffix)' -o) -false \)))
C_SOURCES = $(call find_sources,ext test bench,c)
FORMATTED_SOURCES = $(call find_sources,ext test bench,c h cc cu cuh)
PYTHON_SOURCES = $(call find_sources,ext test bench mk data sql,py)
TYPED_PYTHON_SOURCES = $(call find_sources,ext bench mk test/tools data sql,py) test/lib/s3_server.py
BUILD_HOOKS := ext/python/build_hooks.py

lint: lint-includes lint-links lint-format lint-python lint-tidy lint-warnings

lint-includes:
	@mk/check-includes

lint-links: lint-env
	@$(LINT_PYTHON) mk/check_links.py

lint-format: lint-packages
	@clang-format --dry-run -Werror $(FORMATTED_SOURCES)

lint-python: lint-env python-env wheel-env
	@$(LINT_PYTHON) -m ruff check --no-cache $(PYTHON_SOURCES)
	@$(LINT_PYTHON) -m ruff format --no-cache --check $(PYTHON_SOURCES)
	@$(LINT_PYTHON) -m mypy --python-executable $(PYTHON) --cache-dir $(BUILD)/lint/mypy \
	  $(filter-out $(BUILD_HOOKS),$(TYPED_PYTHON_SOURCES))
	@$(LINT_PYTHON) -m mypy --python-executable $(WHEEL_PYTHON) --cache-dir $(BUILD)/lint/mypy-hooks \
	  $(BUILD_HOOKS)

# A file is checked again when it, a header that it includes or the list of checks has changed.
TIDY_STAMPS := $(patsubst %,$(BUILD)/lint/tidy/%.ok,$(C_SOURCES))
TIDY_FLAGS = -std=c11 -D_GNU_SOURCE -Iext $(CPPFLAGS)
# The analyser gives up on a function after so many steps. Its default takes four times as long.
ANALYZER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=50000 -fno-caret-diagnostics
lint-tidy: $(TIDY_STAMPS)
$(BUILD)/lint/tidy/%.ok: % .clang-tidy | lint-packages
	$(call say,TIDY,$<) clang-tidy --quiet $< -- $(TIDY_FLAGS) $(ANALYZER_FLAGS)
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $< && touch $@
-include $(TIDY_STAMPS:.ok=.d)

# A build that has warnings as errors is its own check. Any other needs a second one, in which one
# architecture shows nvcc's warnings as well as three do.
ifeq ($(WERROR),1)
lint-warnings: compile-everything kernels
else
lint-warnings:
	@$(MAKE) --no-print-directory compile-everything kernels BUILD=$(BUILD)/lint WERROR=1 \
	  CUDA_ARCHS=$(lastword $(CUDA_ARCHS))
endif
compile-everything: $(EXTENSION) $(COMMAND) $(SIM_EXTENSION) $(SIM_SELFTEST) $(BENCH_PROGRAMS) \
  $(call objects,host,$(wildcard ext/cuda/*.c))

ifeq ($(CUDA),1)
kernels: $(GPU_OBJECTS) $(GPU_OBJECTS:.o=.ptxas)
	@mk/report-kernels $(filter %.ptxas,$^)
else
kernels:
	@echo "There are no kernels to report on: $(if $(NVCC),CUDA=0,nvcc was not found)."
endif

format: lint-env
	clang-format -i $(FORMATTED_SOURCES)
	$(LINT_PYTHON) -m ruff format --no-cache $(PYTHON_SOURCES)

# ---- The bundle

bundle: $(EXTENSION) $(COMMAND) $(BENCH_PROGRAMS) testfixture other-sqlites
	@mk/make-bundle $(BUILD)/bundle $(EXTENSION) $(TESTFIXTURE_HOME) $(TOOLS) \
	  $(BENCH_PROGRAMS) $(HOST_PROGRAM)
