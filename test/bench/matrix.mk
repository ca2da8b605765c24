# The programs of matrix.py. `make bench-sim` links them with the GPU stand-in, in sim/bench.

.PHONY: bench-sim

CASES_OBJECT := $(call objects,host,test/bench/decode_cases.c)
CASES_LDFLAGS := -Wl,--wrap=pq_planner_fill
BENCH_PROGRAMS += $(BENCH_BUILD)/decode_cases $(if $(filter 1,$(CUDA)),$(BENCH_BUILD)/inflate_pages)

$(BENCH_BUILD)/decode_cases: $(CASES_OBJECT) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(CASES_LDFLAGS) $^ $(CORE_LDLIBS) -o $@

$(BENCH_BUILD)/inflate_pages: $(call objects,cuda,test/bench/inflate_pages.cu) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $^ $(CORE_LDLIBS) -o $@

$(BUILD)/sim/bench/decode_cases: $(CASES_OBJECT) $(HOST_OBJECTS) $(SIM_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(CASES_LDFLAGS) $(filter %.o,$^) $(HOST_LDLIBS) -o $@

$(BUILD)/sim/bench/inflate_pages: $(call objects,sim,test/bench/inflate_pages.cu) $(HOST_OBJECTS) \
  $(SIM_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(filter %.o,$^) $(HOST_LDLIBS) -o $@

bench-programs: $(BENCH_PROGRAMS)
bench-sim: $(addprefix $(BUILD)/sim/bench/,decode_cases inflate_pages)

-include $(BUILD)/cuda/test/bench/inflate_pages.cu.d $(BUILD)/sim/test/bench/inflate_pages.cu.d
