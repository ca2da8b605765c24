# make          the extension, ./parquet_gpu.so, and the command, ./parquet-gpu
# make demo     queries on the samples in data/, by .load and by the command
# make test     the tests, on every back end present
# make lint     formatting, static analysis, warnings as errors
# make bench    the benchmark
# make kernels  each kernel's registers, shared memory and stack; fails on a spill
# make install  the extension, the command, the header, the static library and a pkg-config file
# make wheel    the Python package, in build/dist
# make bundle   one folder to carry to a GPU machine
# docs/building.md and docs/testing.md list the variables.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: all demo sim clean distclean in-turn FORCE

# Use every core. A -j on the command line overrides this one, and a sub-make shares its parent's jobs.
ifeq ($(MAKELEVEL)$(filter -j% --jobs%,$(MAKEFLAGS) $(shell echo "$$MAKEFLAGS")),0)
  MAKEFLAGS += -j$(shell nproc)
endif

# Only these goals may install system packages. Any other prints the command that would.
INSTALL_PACKAGES ?= $(if $(filter demo test test-% lint,$(MAKECMDGOALS)),1,0)
export INSTALL_PACKAGES

# These goals remove, rewrite or time things, so nothing may run beside them. When one is named with
# others, as in `make clean all`, each goal gets a make of its own, in the order given.
SOLITARY_GOALS := clean distclean uninstall format bench bench-%
ifneq ($(and $(filter $(SOLITARY_GOALS),$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)
$(sort $(MAKECMDGOALS)): in-turn
	@:
in-turn:
	@for goal in $(MAKECMDGOALS); do $(MAKE) --no-print-directory $$goal || exit; done
else

BUILD ?= build
TOOLS ?= build/tools
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CUDA ?= $(if $(NVCC),1,0)
BLACKWELL := 100 120
ifeq ($(origin CUDA_ARCHS),undefined)
  NVCC_ARCHS := $(if $(filter 1,$(CUDA)),$(if $(NVCC),$(shell $(NVCC) --list-gpu-code)))
  CUDA_ARCHS := 75 80 90 $(filter $(NVCC_ARCHS:sm_%=%),$(BLACKWELL))
endif
CFLAGS ?= -O3 -g
CXXFLAGS ?= -O3 -g

comma := ,
EXTENSION := $(BUILD)/parquet_gpu.so
SIM_EXTENSION := $(BUILD)/sim/parquet_gpu.so
PRELOAD_LIB := $(BUILD)/parquet_gpu_preload.so
COMMAND := $(BUILD)/parquet-gpu
CORE_LIB := $(BUILD)/libparquet_gpu_core.a

include mk/tools.mk

# ---- Flags

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla $(if $(filter 1,$(WERROR)),-Werror)
C_WARNINGS := $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wundef
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
  -fno-omit-frame-pointer -O1 -g1)
# No fused multiply-add on either side, so that both back ends round alike.
HOST_FLAGS := -fPIC -fvisibility=hidden -ffp-contract=off -pthread
PQ_CFLAGS = -std=c11 -D_GNU_SOURCE -Iext $(HOST_FLAGS) $(C_WARNINGS) $(CPPFLAGS) $(CFLAGS) \
  $(SANITIZE_FLAGS)
SIM_CXXFLAGS = -std=c++17 -Iext -Itest/sim $(HOST_FLAGS) -fno-strict-aliasing $(WARNINGS) \
  -Wno-unknown-pragmas $(CPPFLAGS) $(CXXFLAGS) $(SANITIZE_FLAGS)
# Blackwell's machine code is assembled from Hopper's PTX. That saves compiling the source twice more,
# and the PTX that is embedded also suits a GPU between the two Blackwell families, such as 11.0.
ptx_for = compute_$(if $(filter $(BLACKWELL),$(1)),90,$(1))
LAST_PTX = $(call ptx_for,$(lastword $(CUDA_ARCHS)))
NVCC_FLAGS = -std=c++17 -O3 -lineinfo -Xfatbin=-compress-all --fmad=false -Iext -Iext/cuda/platform \
  $(foreach arch,$(CUDA_ARCHS),-gencode arch=$(call ptx_for,$(arch)),code=sm_$(arch)) \
  -gencode arch=$(LAST_PTX),code=$(LAST_PTX) \
  $(addprefix -Xcompiler=,$(HOST_FLAGS) -Wall -Wextra) \
  $(if $(filter 1,$(WERROR)),--Werror all-warnings -Xcompiler=-Werror) $(CPPFLAGS) $(NVCCFLAGS)

# The extension starts threads that run its code, so it is never unmapped (nodelete).
SHARED_LDFLAGS = -shared -Wl,-z,nodelete -Wl,--exclude-libs,ALL \
  -Wl,--version-script=ext/exports.map $(if $(SANITIZE),,-Wl,-z,defs) $(LDFLAGS)
HOST_LDLIBS = @$(BUILD)/static.libs -static-libgcc -pthread -lm -ldl -lrt $(SANITIZE_FLAGS)
CUDA_LDLIBS = $(addprefix -L$(dir $(realpath $(shell command -v $(NVCC))))../,lib64 lib) \
  -lcudart_static
CORE_LDLIBS = $(if $(filter 1,$(CUDA)),$(CUDA_LDLIBS)) $(HOST_LDLIBS)

# ---- Sources

objects = $(patsubst %,$(BUILD)/$(1)/%.o,$(2))
HOST_SOURCES := $(wildcard ext/*/*.c ext/*/*/*.c)
CUDA_SOURCES := $(wildcard ext/cuda/*.cu ext/cuda/*/*.cu)
SQLITE_OBJECTS := $(call objects,host,$(filter ext/sqlite/%,$(HOST_SOURCES)))
HOST_OBJECTS := $(call objects,host,$(filter-out ext/sqlite/% ext/cuda/% ext/preload/%,$(HOST_SOURCES)))
PRELOAD_OBJECTS := $(call objects,host,$(filter ext/preload/%,$(HOST_SOURCES)))
SIM_RUNTIME := $(call objects,sim,$(filter-out %/selftest.cc,$(wildcard test/sim/*.cc)))
SIM_OBJECTS := $(call objects,sim,$(CUDA_SOURCES)) $(SIM_RUNTIME)
ifeq ($(CUDA),1)
  ifeq ($(NVCC),)
    $(error CUDA=1, but nvcc was not found: put it on PATH or set NVCC=)
  endif
  GPU_OBJECTS := $(call objects,cuda,$(CUDA_SOURCES))
else
  GPU_OBJECTS := $(call objects,host,$(wildcard ext/cuda/absent.c))
endif
CORE_OBJECTS := $(HOST_OBJECTS) $(GPU_OBJECTS)

# ---- Rules

# Commands are shown in full with V=1.
say = $(if $(filter 1,$(V)),,@printf '  %-5s %s\n' '$(1)' '$(2)';) mkdir -p $(@D) &&

# A .flags file changes only when its text does, and so rebuilds what depends on it.
record = @mkdir -p $(@D); text='$(subst ','\'',$(strip $(1)))'; \
  [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" > $@

all: $(EXTENSION) $(COMMAND) $(if $(filter build,$(BUILD)),parquet_gpu.so parquet-gpu)
ifneq ($(CUDA),1)
	@echo "Built the CPU back end alone: $(if $(NVCC),CUDA=0,nvcc was not found)."
endif

sim: $(SIM_EXTENSION)

$(BUILD)/host.flags: FORCE | build-packages
	$(call record,$(CC) $(PQ_CFLAGS))
$(BUILD)/sim.flags: FORCE | build-packages
	$(call record,$(CXX) $(SIM_CXXFLAGS))
$(BUILD)/cuda.flags: FORCE | build-packages
	$(call record,$(NVCC) $(NVCC_FLAGS))
$(BUILD)/link.flags: FORCE
	$(call record,$(SHARED_LDFLAGS) $(CORE_LDLIBS) $(SQLITE_OBJECTS) $(CORE_OBJECTS) $(SIM_OBJECTS))

$(BUILD)/static.libs: mk/static-libs Makefile $(BUILD)/host.flags
	@CC='$(CC) $(LDFLAGS)' $< zstd:ZSTD_decompressDCtx lz4 deflate brotlidec brotlicommon pcre2-8 \
	  expat \
	  $(if $(SANITIZE),> $@ && echo -lstdc++ >> $@,stdc++ > $@)

$(BUILD)/host/%.c.o: %.c $(BUILD)/host.flags
	$(call say,CC,$<) $(CC) $(PQ_CFLAGS) -MMD -MP -c $< -o $@
# What ptxas says of each kernel is kept for `make kernels`; all other messages are shown.
$(BUILD)/cuda/%.cu.o $(BUILD)/cuda/%.cu.ptxas: %.cu $(BUILD)/cuda.flags
	$(call say,NVCC,$<) stem=$(basename $@) && \
	  $(NVCC) $(NVCC_FLAGS) -Xptxas=-v -MMD -MP -MF $$stem.d -c $< -o $$stem.o 2> $$stem.ptxas; \
	  status=$$?; grep -v '^ptxas info\|bytes stack frame' $$stem.ptxas >&2; exit $$status
$(BUILD)/sim/%.o: % $(BUILD)/sim.flags
	$(call say,CXX,$<) $(CXX) $(SIM_CXXFLAGS) -MMD -MP -x c++ -c $< -o $@

LINK_INPUTS := $(BUILD)/link.flags $(BUILD)/static.libs ext/exports.map

$(EXTENSION): $(SQLITE_OBJECTS) $(CORE_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(SHARED_LDFLAGS) $(filter %.o,$^) $(CORE_LDLIBS) -o $@

$(SIM_EXTENSION): $(SQLITE_OBJECTS) $(HOST_OBJECTS) $(SIM_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(SHARED_LDFLAGS) $(filter %.o,$^) $(HOST_LDLIBS) -o $@

$(PRELOAD_LIB): $(PRELOAD_OBJECTS) $(BUILD)/link.flags
	$(call say,LINK,$@) $(CC) -shared $(if $(SANITIZE),,-Wl,-z,defs) $(LDFLAGS) $(filter %.o,$^) \
	  -ldl $(SANITIZE_FLAGS) -o $@

# The command finds the two libraries beside itself, so every other name for it is a link.
$(COMMAND): ext/preload/parquet-gpu | $(PRELOAD_LIB)
	@install -m 755 $< $@

parquet-gpu: | $(COMMAND)
	@ln -sf $(COMMAND) $@

# Everything below ext/sqlite, for programs that drive a scan directly. Link with CORE_LDLIBS.
$(CORE_LIB): $(CORE_OBJECTS) $(LINK_INPUTS)
	$(call say,AR,$@) rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

# Replaced, not overwritten: a running process may have the old file mapped.
parquet_gpu.so: $(EXTENSION)
	@cp --remove-destination $< $@

demo: all shell-packages
	sed 's|^\.load \./parquet_gpu|.load $(if $(filter build,$(BUILD)),.,$(BUILD))/parquet_gpu|' \
	  sql/demo.sql | sqlite3 -bail
	$(if $(filter build,$(BUILD)),.,$(BUILD))/parquet-gpu -bail < sql/join.sql

# Keeps the fetched tools, which distclean removes too.
clean:
	rm -rf $(addprefix $(BUILD)/,host cuda sim hosts threads fuzz lint sanitize coverage bundle bench dist static *.flags *.libs *.so *.a parquet-gpu)
	$(if $(filter build,$(BUILD)),rm -f parquet_gpu.so parquet-gpu)

distclean: clean
	rm -rf $(addprefix $(TOOLS)/,python lint wheel programs nvcomp-* testfixture sqlite-* s3 httpfs *.lock)

include mk/install.mk
include bench/bench.mk
include mk/checks.mk
include test/hosts/hosts.mk
include test/fuzz/fuzz.mk
include test/faults/faults.mk
include mk/coverage.mk
-include $(patsubst %.o,%.d,$(SQLITE_OBJECTS) $(CORE_OBJECTS) $(SIM_OBJECTS) $(PRELOAD_OBJECTS))

endif # goals in turn
