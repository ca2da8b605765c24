# What the build and the tests fetch. It all lands in $(TOOLS), which any number of BUILD folders
# may share. Each script returns at once when its work is done, and runs under a lock.

.PHONY: build-packages shell-packages test-packages lint-packages python-packages install-packages
.PHONY: nvcomp cupy python-env lint-env wheel-env programs-env dask-env testfixture
.PHONY: other-sqlites s3-server

# The distribution's Python comes first: many others are built without SQLite extension loading.
SYSTEM_PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
PYTHON = $(abspath $(TOOLS))/python/bin/python
LINT_PYTHON = $(abspath $(TOOLS))/lint/bin/python
WHEEL_PYTHON = $(abspath $(TOOLS))/wheel/bin/python
DASK_PYTHON = $(abspath $(TOOLS))/dask/bin/python
PROGRAMS_HOME = $(abspath $(TOOLS))/programs
TESTFIXTURE_HOME = $(abspath $(TOOLS))/testfixture
S3_HOME = $(abspath $(TOOLS))/s3
S3_SERVER = $(S3_HOME)/bin/weed
NEWEST_SQLITE = $(abspath $(TOOLS))/sqlite-newest/bin/sqlite3

# The tests run on these besides the system's: Ubuntu 22.04's, Ubuntu 24.04's and the newest.
SQLITE_VERSIONS := 3.37 3.45 newest
TOO_OLD_SQLITE := 3.36
sqlite_library = $(patsubst %,$(abspath $(TOOLS))/sqlite-%/lib/libsqlite3.so.0,$(1))
SQLITE_LIBRARIES = libsqlite3.so.0 $(call sqlite_library,$(SQLITE_VERSIONS))

# nvCOMP is only a yardstick for the codec kernels: the extension does not use it.
NVCOMP_VERSION := 5.1.0.21
CUDA_MAJOR = $(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p')
NVCOMP_REQUIREMENT = nvidia-libnvcomp-cu$(CUDA_MAJOR)==$(NVCOMP_VERSION)
NVCOMP_HOME = $(abspath $(TOOLS))/nvcomp-cu$(CUDA_MAJOR)-$(NVCOMP_VERSION)

locked = mkdir -p $(TOOLS) && CC='$(CC)' CXX='$(CXX)' SYSTEM_PYTHON='$(SYSTEM_PYTHON)' \
  flock $(TOOLS)/$(1).lock

build-packages shell-packages test-packages lint-packages python-packages install-packages:
	@$(call locked,packages) mk/packages $(@:-packages=)

nvcomp: python-packages
	$(if $(NVCC),,$(error nvcc was not found: put it on PATH or set NVCC=))
	@$(call locked,nvcomp) mk/fetch-nvcomp $(NVCOMP_HOME) $(NVCOMP_REQUIREMENT)

python-env: test-packages
	@$(call locked,python) mk/make-venv $(TOOLS)/python mk/requirements.txt

# The tests read device batches with it, so it is fetched only where a GPU is required.
cupy: python-env
	@$(PYTHON) -c 'import cupy' 2> /dev/null || { $(call locked,python) \
	  $(PYTHON) -m pip install -q --disable-pip-version-check cupy-cuda$(CUDA_MAJOR)x; }

lint-env: lint-packages
	@$(call locked,lint) mk/make-venv $(TOOLS)/lint mk/requirements-lint.txt

wheel-env: python-packages
	@$(call locked,wheel) mk/make-venv $(TOOLS)/wheel mk/requirements-wheel.txt

# Other people's programs, which make test-install runs under parquet-gpu.
programs-env: python-packages
	@$(call locked,programs) mk/make-venv $(PROGRAMS_HOME) mk/requirements-programs.txt

# Until this has been made, the tests of parquet_gpu.dask are skipped.
dask-env: python-packages
	@$(call locked,dask) mk/make-venv $(TOOLS)/dask mk/requirements-dask.txt

testfixture: test-packages
	@$(call locked,testfixture) mk/build-testfixture $(TESTFIXTURE_HOME) $(SQLITE_SRC)

# Where one cannot be fetched, the tests that use it are skipped, unless REQUIRE_SQLITES=1.
other-sqlites:
	@for version in $(TOO_OLD_SQLITE) $(SQLITE_VERSIONS); do \
	  $(call locked,sqlite) mk/fetch-conda $(abspath $(TOOLS))/sqlite-$$version sqlite3 \
	    $$(echo sqlite=$$version | sed s/=newest//) || \
	    [ '$(REQUIRE_SQLITES)' != 1 ] || exit 1; \
	done

# Likewise, unless REQUIRE_S3=1.
s3-server:
	@$(call locked,s3) mk/fetch-conda $(S3_HOME) weed seaweedfs || [ '$(REQUIRE_S3)' != 1 ]
