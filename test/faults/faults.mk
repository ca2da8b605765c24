# make test-faults [STRIDE=1] [SCENARIOS='join query*'] [KINDS=memory] [JOBS=2]

.PHONY: test-faults

FAULT_SWEEP := $(BUILD)/sim/fault_sweep
FAULT_OBJECTS := $(call objects,host,$(wildcard test/faults/*.c))

# The extension's own objects, with each call that test/faults has a wrapper for sent there.
$(FAULT_SWEEP): $(FAULT_OBJECTS) $(SQLITE_OBJECTS) $(HOST_OBJECTS) $(SIM_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(filter %.o,$^) -lsqlite3 $(HOST_LDLIBS) -o $@ \
	  $$(nm $(FAULT_OBJECTS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

test-faults: $(FAULT_SWEEP) python-env
	@PYTHONPATH=test/lib $(PYTHON) -B test/faults/run.py $(FAULT_SWEEP) \
	  $(if $(STRIDE),--stride $(STRIDE)) $(if $(JOBS),--jobs $(JOBS)) \
	  $(if $(SCENARIOS),--scenarios '$(SCENARIOS)') $(if $(KINDS),--kinds '$(KINDS)') \
	  $(if $(filter 1,$(V)),--verbose)

-include $(FAULT_OBJECTS:.o=.d)
