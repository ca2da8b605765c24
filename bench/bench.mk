# make bench [PART=queries,decode] [SCALE=0.01] [CASES=scan,decode] [DEVICES=gpu,cpu] [PEERS=none]
#            [OUT=results.json] [SETS=orders,texts] [PEER_RUNS=2] [SAMPLES=3] [STAGES=1]
#            [OPERATORS=1] [MODES=first,repeated] [TIME_LIMIT=60] [BASELINE=other/parquet_gpu.so]
# make bench-remote [SAMPLES=5] [DELAY=30]
# make bench-compare OLD=old.json NEW=new.json
# make bench-chart RESULTS='one.json two.json' [OUT=chart.svg]
# make bench-tables RESULTS='one.json two.json'

.PHONY: bench bench-smoke bench-files bench-remote
.PHONY: bench-compare bench-chart bench-tables bench-slowed bench-scaling

BENCH_BUILD := $(BUILD)/bench
BENCH_DATA ?= $(BENCH_BUILD)/data
# The default that mk/checks.mk gives CASES is a folder of test files, and names no case here.
BENCH_CASES = $(if $(filter-out file,$(origin CASES)),$(CASES))
BENCH_PROGRAMS := $(addprefix $(BENCH_BUILD)/,decode_file idle_orders.so prepare_timer.so)
BENCH_OBJECTS := $(call objects,host,$(wildcard bench/*.c))

$(BENCH_BUILD)/decode_file: $(call objects,host,bench/decode_file.c) $(CORE_LIB)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) -Wl,--wrap=pq_batch_run $< $(CORE_LIB) \
	  $(CORE_LDLIBS) -o $@

$(filter %.so,$(BENCH_PROGRAMS)): $(BENCH_BUILD)/%.so: $(call objects,host,bench/%.c)
	$(call say,LINK,$@) $(CC) -shared $(LDFLAGS) $(SANITIZE_FLAGS) $< -ldl -o $@

include bench/matrix.mk

bench: $(EXTENSION) $(COMMAND) $(BENCH_PROGRAMS) python-env shell-packages
	$(PYTHON) bench/bench.py --extension $(EXTENSION) --programs $(BENCH_BUILD) \
	  --data $(BENCH_DATA) $(if $(SCALE),--scale $(SCALE)) $(if $(BENCH_CASES),--cases '$(BENCH_CASES)') \
	  $(if $(DEVICES),--devices '$(DEVICES)') $(if $(PEERS),--peers '$(PEERS)') \
	  $(if $(SETS),--sets '$(SETS)') $(if $(PEER_RUNS),--peer-runs $(PEER_RUNS)) \
	  $(if $(SAMPLES),--samples $(SAMPLES)) $(if $(filter 1,$(STAGES)),--stages) \
	  $(if $(filter 1,$(OPERATORS)),--operators) $(if $(BASELINE),--baseline '$(BASELINE)') \
	  $(if $(MODES),--modes '$(MODES)') $(if $(TIME_LIMIT),--time-limit $(TIME_LIMIT)) \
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
	PARQUET_GPU_CACHE=off $(PYTHON) bench/many_files.py --extension $(EXTENSION) --data $(BENCH_DATA)

# httpfs is built for one version of DuckDB, so the two are fetched together.
HTTPFS_HOME = $(abspath $(TOOLS))/httpfs
bench-remote: $(EXTENSION) python-env s3-server
	@$(call locked,httpfs) mk/fetch-conda $(HTTPFS_HOME) python duckdb-extension-httpfs=1.5.1 \
	  python-duckdb=1.5.1
	PYTHONPATH=test/lib:ext/python PARQUET_GPU_LIBRARY=$(abspath $(EXTENSION)) $(PYTHON) -B bench/remote.py \
	  --server $(S3_SERVER) --duckdb $(HTTPFS_HOME) $(if $(SAMPLES),--runs $(SAMPLES)) \
	  $(if $(DELAY),--delay $(DELAY))

bench-scaling: $(EXTENSION) python-env
	PARQUET_GPU_CACHE=off $(PYTHON) bench/scaling.py --extension $(EXTENSION) --data $(BENCH_DATA)/scaling \
	  $(if $(BENCH_CASES),--only '$(BENCH_CASES)') $(if $(filter duckdb,$(PEERS)),--duckdb)

-include $(BENCH_OBJECTS:.o=.d)
