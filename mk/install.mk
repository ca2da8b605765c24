# make install, uninstall, static and wheel. docs/building.md lists the variables.

.PHONY: install uninstall static wheel

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
OBJCOPY ?= objcopy
VERSION := $(shell sed -n 's/.*define PARQUET_GPU_VERSION "\(.*\)"/\1/p' ext/parquet_gpu.h)
STATIC_LIB := $(BUILD)/libparquet_gpu.a

# ---- The static library

# One object that holds the codecs, PCRE2 and the CUDA runtime too, with all but the public names made
# local, so that a program may have its own copies of those and its own sqlite3_api. Section groups
# are dissolved, or the linker would drop ours for a program's copy, which local names cannot reach.
# objcopy makes a "unique" C++ symbol local only once it is weak.
$(BUILD)/static/parquet_gpu.o: $(SQLITE_OBJECTS) $(CORE_OBJECTS) $(LINK_INPUTS)
	$(call say,LINK,$@) $(CC) $(filter -L%,$(LDFLAGS)) -r -nostdlib -Wl,--force-group-allocation \
	  $(filter %.o,$^) $(if $(filter 1,$(CUDA)),$(CUDA_LDLIBS)) \
	  $$(grep '^-l:' $(BUILD)/static.libs | grep -v stdc++) -o $@
	@$(OBJCOPY) $$(nm $@ | awk '$$2 == "u" { print "--weaken-symbol=" $$3 }') $@
	@$(OBJCOPY) --wildcard -G sqlite3_parquetgpu_init -G 'parquet_gpu_*' $@

$(STATIC_LIB): $(BUILD)/static/parquet_gpu.o
	$(call say,AR,$@) rm -f $@ && $(AR) rcs $@ $<

static: $(STATIC_LIB)

# ---- Installing

lib = $(DESTDIR)$(LIBDIR)
install: $(EXTENSION) $(COMMAND) $(STATIC_LIB)
	install -D -m 755 $(EXTENSION) '$(lib)/parquet_gpu.so'
	install -D -m 755 -t '$(lib)/parquet_gpu' $(COMMAND) $(PRELOAD_LIB)
	ln -sf ../parquet_gpu.so '$(lib)/parquet_gpu/parquet_gpu.so'
	install -d '$(DESTDIR)$(BINDIR)'
	ln -sfr '$(lib)/parquet_gpu/parquet-gpu' '$(DESTDIR)$(BINDIR)/parquet-gpu'
	install -D -m 644 $(STATIC_LIB) '$(lib)/libparquet_gpu.a'
	install -D -m 644 ext/parquet_gpu.h '$(DESTDIR)$(INCLUDEDIR)/parquet_gpu.h'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/parquet_gpu' LICENSE docs/notices.md
	@printf '%s\n' 'prefix=$(PREFIX)' 'libdir=$(subst $(PREFIX)/,$${prefix}/,$(LIBDIR))' \
	  'includedir=$(subst $(PREFIX)/,$${prefix}/,$(INCLUDEDIR))' \
	  'extension=$${libdir}/parquet_gpu.so' '' 'Name: parquet_gpu' 'Version: $(VERSION)' \
	  'Description: Parquet as SQLite tables or Arrow batches, decoded on the GPU or the CPU' \
	  'Cflags: -I"$${includedir}"' \
	  "Libs: -L\"\$${libdir}\" -lparquet_gpu $$(grep -v '^-l:' $(BUILD)/static.libs | \
	    tr '\n' ' ')-lstdc++ -pthread -lm -ldl -lrt" > $(BUILD)/static/parquet_gpu.pc
	install -D -m 644 $(BUILD)/static/parquet_gpu.pc '$(lib)/pkgconfig/parquet_gpu.pc'

uninstall:
	rm -f '$(lib)/parquet_gpu.so' '$(lib)/libparquet_gpu.a' '$(lib)/pkgconfig/parquet_gpu.pc' \
	  '$(DESTDIR)$(INCLUDEDIR)/parquet_gpu.h' '$(DESTDIR)$(BINDIR)/parquet-gpu'
	rm -rf '$(lib)/parquet_gpu' '$(DESTDIR)$(PREFIX)/share/doc/parquet_gpu'

# ---- The wheel. ext/python/build_hooks.py calls back for the target after it.

wheel: $(EXTENSION) $(COMMAND) wheel-env
	@rm -f $(BUILD)/dist/*.whl
	+@$(WHEEL_PYTHON) -B -m hatchling build --target wheel --directory $(BUILD)/dist

.PHONY: wheel-files
wheel-files: $(EXTENSION) $(COMMAND)
	@$(OBJCOPY) --strip-unneeded $(EXTENSION) '$(WHEEL_FOLDER)/parquet_gpu.so'
	@$(OBJCOPY) --strip-unneeded $(PRELOAD_LIB) '$(WHEEL_FOLDER)/parquet_gpu_preload.so'
	@cp $(COMMAND) '$(WHEEL_FOLDER)'
