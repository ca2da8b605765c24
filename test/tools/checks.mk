# make test, make corpus and make lint. docs/testing.md lists the variables.

.PHONY: test test-sanitized corpus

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

test: $(EXTENSION) $(if $(with_sim),$(SIM_EXTENSION) $(SIM_SELFTEST)) \
    testfixture python-env newest-sqlite
	@$(SANITIZER_ENV) $(TESTFIXTURE_HOME)/testfixture test/tools/run.tcl --extension $(EXTENSION) \
	  $(if $(with_sim),--sim-extension $(SIM_EXTENSION) --programs $(SIM_SELFTEST)) \
	  --python $(PYTHON) --shells 'sqlite3 $(NEWEST_SQLITE)' --preload '$(PRELOAD)' \
	  --tests '$(TESTS)' --backends '$(BACKENDS)' --jobs '$(JOBS)' --timeout '$(TIMEOUT)' \
	  --wrapper '$(WRAPPER)' $(if $(filter 1,$(REQUIRE_GPU)),--require-gpu) \
	  $(if $(filter 1,$(V)),--verbose)

test-sanitized:
	@$(MAKE) --no-print-directory test CUDA=0 BUILD=$(BUILD)/sanitize SANITIZE=address,undefined

CORPUS ?= ../shared/corpus
corpus: $(EXTENSION) python-env
	@[ -x $(CORPUS)/check ] || { echo "There is no $(CORPUS)/check: set CORPUS=FOLDER." >&2; exit 1; }
	PATH="$(dir $(PYTHON)):$$PATH" $(CORPUS)/check $(abspath $(EXTENSION)) $(CORPUS_FLAGS)
