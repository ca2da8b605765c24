# The programs of matrix.py.

CASES_OBJECT := $(call objects,host,bench/decode_cases.c)
CASES_LDFLAGS := -Wl,--wrap=pq_batcher_fill
BENCH_PROGRAMS += $(BENCH_BUILD)/decode_cases $(if $(filter 1,$(CUDA)),$(BENCH_BUILD)/inflate_pages)

$(BENCH_BUILD)/decode_cases: $(CASES_OBJECT) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $(CASES_LDFLAGS) $^ $(CORE_LDLIBS) -o $@

$(BENCH_BUILD)/inflate_pages: $(call objects,cuda,bench/inflate_pages.cu) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $^ $(CORE_LDLIBS) -o $@

-include $(BUILD)/cuda/bench/inflate_pages.cu.d
