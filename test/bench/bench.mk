# make bench [PART=queries,decode] [SCALE=0.01] [CASES=scan,decode] [DEVICES=gpu,cpu] [PEERS=none]
#            [OUT=results.json] [SETS=orders,texts] [PEER_RUNS=2]

.PHONY: bench bench-files bench-programs

BENCH_BUILD := $(BUILD)/bench
BENCH_DATA ?= $(BENCH_BUILD)/data
BENCH_PROGRAMS := $(BENCH_BUILD)/decode_file $(BENCH_BUILD)/idle_orders.so
BENCH_OBJECTS := $(call objects,host,$(wildcard test/bench/*.c))

$(BENCH_BUILD)/decode_file: $(call objects,host,test/bench/decode_file.c) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) -Wl,--wrap=pq_batch_run $< $(CORE_LIB) \
	  $(CORE_LDLIBS) -o $@

$(BENCH_BUILD)/idle_orders.so: $(call objects,host,test/bench/idle_orders.c)
	$(call say,LINK,$@) $(CC) -shared $(LDFLAGS) $(SANITIZE_FLAGS) $< -o $@

include test/bench/matrix.mk

bench-programs: $(BENCH_PROGRAMS)

bench: $(EXTENSION) $(BENCH_PROGRAMS) python-env shell-packages
	$(PYTHON) test/bench/bench.py --extension $(EXTENSION) --programs $(BENCH_BUILD) \
	  --data $(BENCH_DATA) $(if $(SCALE),--scale $(SCALE)) $(if $(CASES),--cases '$(CASES)') \
	  $(if $(DEVICES),--devices '$(DEVICES)') $(if $(PEERS),--peers '$(PEERS)') \
	  $(if $(SETS),--sets '$(SETS)') $(if $(PEER_RUNS),--peer-runs $(PEER_RUNS)) \
	  $(if $(PART),--part '$(PART)') $(if $(OUT),--out '$(OUT)')

bench-files: $(EXTENSION) python-env
	$(PYTHON) test/bench/many_files.py --extension $(EXTENSION) --data $(BENCH_DATA)

-include $(BENCH_OBJECTS:.o=.d)
