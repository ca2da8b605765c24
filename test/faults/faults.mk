# make test-faults [STRIDE=1] [SCENARIOS='join query*'] [KINDS=memory] [JOBS=2]
# make test-mutations [MUTATIONS=5000], and test-full-gpu

.PHONY: test-faults test-mutations test-full-gpu

FAULT_SWEEP := $(BUILD)/sim/fault_sweep
FAULT_OBJECTS := $(call objects,host,$(wildcard test/faults/*.c))

# The extension's own objects, with each call that test/faults has a wrapper for sent there.
$(FAULT_SWEEP): $(FAULT_OBJECTS) $(SQLITE_OBJECTS) $(HOST_OBJECTS) $(SIM_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(filter %.o,$^) -lsqlite3 $(HOST_LDLIBS) -o $@ \
	  $$(nm $(FAULT_OBJECTS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

test-faults: $(FAULT_SWEEP) python-env
	@PYTHONPATH=test/lib:test/cases $(PYTHON) -B test/faults/run.py $(FAULT_SWEEP) \
	  $(if $(STRIDE),--stride $(STRIDE)) $(if $(JOBS),--jobs $(JOBS)) \
	  $(if $(SCENARIOS),--scenarios '$(SCENARIOS)') $(if $(KINDS),--kinds '$(KINDS)') \
	  $(if $(filter 1,$(V)),--verbose)

MUTATIONS ?= 5000
test-mutations:
	@PQ_TEST_MUTATED_FILES=$(MUTATIONS) $(MAKE) --no-print-directory test TESTS=mutations V=1 \
	  TIMEOUT=$(or $(TIMEOUT),3600)

test-full-gpu:
	@PQ_TEST_FILL_GPU=1 $(MAKE) --no-print-directory test TESTS=gpu_trouble BACKENDS=gpu REQUIRE_GPU=1

-include $(FAULT_OBJECTS:.o=.d)
