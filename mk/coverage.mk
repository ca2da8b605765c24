# make coverage: the lines of host code that the tests run on the cpu back end.

.PHONY: coverage coverage-report

LEAST_COVERAGE := 90
COVERED := $(BUILD)/coverage
COVERED_OBJECTS := $(patsubst $(BUILD)/%,$(COVERED)/%,$(SQLITE_OBJECTS) $(HOST_OBJECTS))

coverage:
	@rm -f $(COVERED_OBJECTS:.o=.gcda)
	@$(MAKE) --no-print-directory test BACKENDS=cpu CUDA=0 BUILD=$(COVERED) WERROR=0 \
	  CFLAGS='-Og --coverage' LDFLAGS='$(LDFLAGS) --coverage'
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	@mk/report-coverage $(LEAST_COVERAGE) $(COVERED)/missed $(COVERED_OBJECTS)
