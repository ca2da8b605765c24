# make test-threads [ROUNDS=2], and the program that it and hosts.test run.

.PHONY: test-threads

HOST_PROGRAM := $(BUILD)/hosts/host

# With SQLite linked in, so that it runs from the bundle.
$(HOST_PROGRAM): $(call objects,host,test/hosts/host.c)
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $< -l:libsqlite3.a -pthread -lm -ldl $(SANITIZE_FLAGS) -o $@
-include $(BUILD)/host/test/hosts/host.c.d

test-inputs compile-everything bundle: $(HOST_PROGRAM)
test: export PQ_TEST_HOST_PROGRAM = $(abspath $(HOST_PROGRAM))

# For remote.test: where S3 requests would go. It has none of the code that makes them.
AWS_URL_PROGRAM := $(BUILD)/hosts/aws_url
$(AWS_URL_PROGRAM): $(call objects,host,test/hosts/aws_url.c $(addprefix ext/,base/error.c \
  base/memory.c base/secrets.c io/locator.c io/url.c io/remote/aws.c io/remote/profile.c))
	$(call say,LINK,$@) $(CC) $(LDFLAGS) $^ $(SANITIZE_FLAGS) -o $@
-include $(BUILD)/host/test/hosts/aws_url.c.d

test-inputs compile-everything: $(AWS_URL_PROGRAM)
test: export PQ_TEST_AWS_URL = $(abspath $(AWS_URL_PROGRAM))

# The stand-in switches stacks, which ThreadSanitizer cannot follow, so it and the kernels are the
# ordinary objects. The sanitizer also needs addresses that are not randomised.
KERNEL_SOURCES = $(shell grep -l __global__ $(CUDA_SOURCES))
PLAIN_OBJECTS = $(call objects,sim,$(KERNEL_SOURCES)) $(SIM_RUNTIME)
WATCHED_OBJECTS = $(patsubst %,$(THREADS_BUILD)/sim/%.o,$(filter-out $(KERNEL_SOURCES),$(CUDA_SOURCES)))
THREADS_BUILD := $(abspath $(BUILD))/threads
run_threads = cd $(THREADS_BUILD) && TSAN_OPTIONS="halt_on_error=1:$$TSAN_OPTIONS" \
  PARQUET_GPU_THREADS=4 PARQUET_GPU_HOST_MEMORY=4MB PARQUET_GPU_GPU_MEMORY=4MB PARQUET_GPU_DEVICE=$(1) \
  timeout $(or $(TIMEOUT),300) setarch -R hosts/host ./$(2) threads $(or $(ROUNDS),2)

test-threads: python-env $(if $(with_sim),$(PLAIN_OBJECTS))
	@$(MAKE) --no-print-directory CUDA=0 BUILD=$(THREADS_BUILD) SANITIZE=thread WERROR=0 \
	  SIM_OBJECTS='$(PLAIN_OBJECTS) $(WATCHED_OBJECTS)' \
	  $(addprefix $(THREADS_BUILD)/,hosts/host parquet_gpu.so $(if $(with_sim),sim/parquet_gpu.so))
	@$(PYTHON) -B test/lib/host_table.py $(THREADS_BUILD) 20000
	$(call run_threads,cpu,parquet_gpu.so)
	$(if $(with_sim),$(call run_threads,gpu,sim/parquet_gpu.so))
