# make bench [PART=queries,decode] [SCALE=0.01] [CASES=scan,decode] [DEVICES=gpu,cpu] [PEERS=none]
#            [OUT=results.json] [SETS=orders,texts] [PEER_RUNS=2] [SAMPLES=3] [STAGES=1]
#            [BASELINE=other/parquet_gpu.so]
# make bench-compare OLD=old.json NEW=new.json
# make bench-chart RESULTS=results.json [OUT=chart.svg]
# make bench-tables RESULTS=results.json

.PHONY: bench bench-smoke bench-files
.PHONY: bench-compare bench-chart bench-tables bench-slowed bench-scaling

BENCH_BUILD := $(BUILD)/bench
BENCH_DATA ?= $(BENCH_BUILD)/data
# The default that mk/checks.mk gives CASES is a folder of test files, and names no case here.
BENCH_CASES = $(if $(filter-out file,$(origin CASES)),$(CASES))
BENCH_PROGRAMS := $(BENCH_BUILD)/decode_file $(BENCH_BUILD)/idle_orders.so
BENCH_OBJECTS := $(call objects,host,$(wildcard bench/*.c))

$(BENCH_BUILD)/decode_file: $(call objects,host,bench/decode_file.c) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) -Wl,--wrap=pq_batch_run $< $(CORE_LIB) \
	  $(CORE_LDLIBS) -o $@

$(BENCH_BUILD)/idle_orders.so: $(call objects,host,bench/idle_orders.c)
	$(call say,LINK,$@) $(CC) -shared $(LDFLAGS) $(SANITIZE_FLAGS) $< -o $@

include bench/matrix.mk

bench: $(EXTENSION) $(BENCH_PROGRAMS) python-env shell-packages
	$(PYTHON) bench/bench.py --extension $(EXTENSION) --programs $(BENCH_BUILD) \
	  --data $(BENCH_DATA) $(if $(SCALE),--scale $(SCALE)) $(if $(BENCH_CASES),--cases '$(BENCH_CASES)') \
	  $(if $(DEVICES),--devices '$(DEVICES)') $(if $(PEERS),--peers '$(PEERS)') \
	  $(if $(SETS),--sets '$(SETS)') $(if $(PEER_RUNS),--peer-runs $(PEER_RUNS)) \
	  $(if $(SAMPLES),--samples $(SAMPLES)) $(if $(filter 1,$(STAGES)),--stages) \
	  $(if $(BASELINE),--baseline '$(BASELINE)') \
	  $(if $(PART),--part '$(PART)') $(if $(OUT),--out '$(OUT)')

# Every case at a size that shows only that it runs and gives the right answer.
bench-smoke:
	@$(MAKE) --no-print-directory bench SCALE=0.001 PEER_RUNS=1

bench-compare: python-env
	@$(PYTHON) bench/compare.py $(OLD) $(NEW)

bench-chart: python-env
	$(PYTHON) bench/publish.py $(RESULTS) --chart $(or $(OUT),docs/performance.svg)

bench-tables: python-env
	@$(PYTHON) bench/publish.py $(RESULTS)

# The matrix's program with a slowdown planted in it. The copy takes the place of the library's own.
SLOWED := $(BENCH_BUILD)/slowed
bench-slowed: $(SLOWED)/decode_cases
$(SLOWED)/decode_cases: ext/cuda/decode.cu bench/plant-slowdown $(CASES_OBJECT) $(CORE_LIB)
	$(call say,PLANT,$@) bench/plant-slowdown $< > $@.cu
	@$(NVCC) $(NVCC_FLAGS) -c $@.cu -o $@.o
	@$(CC) $(LDFLAGS) $(CASES_LDFLAGS) $@.o $(CASES_OBJECT) $(CORE_LIB) $(CORE_LDLIBS) -o $@

bench-files: $(EXTENSION) python-env
	$(PYTHON) bench/many_files.py --extension $(EXTENSION) --data $(BENCH_DATA)

bench-scaling: $(EXTENSION) python-env
	$(PYTHON) bench/scaling.py --extension $(EXTENSION) --data $(BENCH_DATA)/scaling \
	  $(if $(BENCH_CASES),--only '$(BENCH_CASES)') $(if $(filter duckdb,$(PEERS)),--duckdb)

-include $(BENCH_OBJECTS:.o=.d)
