# make fuzz and fuzz-quick. docs/testing.md lists the variables.

.PHONY: fuzz fuzz-quick fuzz-inputs fuzz-packages

FUZZ := $(BUILD)/fuzz
FUZZ_CC ?= clang
SECONDS ?= 600
RUNS ?= 2000
run_fuzzers = $(PYTHON) test/fuzz/run.py $(FUZZ) $(TARGETS) $(if $(JOBS),--jobs $(JOBS))

fuzz: fuzz-inputs
	@$(run_fuzzers) --seconds $(SECONDS)

fuzz-quick: fuzz-inputs
	@$(run_fuzzers) --runs $(RUNS)

fuzz-packages:
	@$(call locked,packages) env FUZZ_CC='$(FUZZ_CC)' mk/packages fuzz

fuzz-inputs: fuzz-packages python-env
	@$(MAKE) --no-print-directory CUDA=0 CC=$(FUZZ_CC) BUILD=$(FUZZ) SANITIZE=address,undefined \
	  WERROR=0 CFLAGS=-fsanitize=fuzzer-no-link $(FUZZ)/fuzzer
	@rm -rf $(FUZZ)/seeds && PYTHONPATH=test/lib:test/cases $(PYTHON) test/fuzz/write_seeds.py $(FUZZ)/seeds

FUZZER_OBJECTS := $(call objects,host,$(wildcard test/fuzz/*.c)) $(SQLITE_OBJECTS) $(CORE_OBJECTS)
$(BUILD)/fuzzer: $(FUZZER_OBJECTS) $(BUILD)/static.libs
	$(call say,LINK,$@) $(CC) -fsanitize=fuzzer $(filter %.o,$^) -lsnappy -lsqlite3 $(HOST_LDLIBS) \
	  $(LDFLAGS) -o $@
-include $(wildcard $(BUILD)/host/test/fuzz/*.d)
