#include "preload/extension.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parquet_gpu.h"

static const pq_library *_Atomic served; /* the extension works with one SQLite in a process */
static __typeof__(sqlite3_parquetgpu_init) *_Atomic init;
static __typeof__(parquet_gpu_prepare) *_Atomic prepare;

/* If the extension ends in a jump to SQLite's prepare, that call seems to come from its caller. */
static _Thread_local bool is_preparing;

static void say_once(const char *reason) {
  static atomic_flag is_said = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&is_said)) return;
  (void)fprintf(stderr, "parquet-gpu: the extension is not loaded: %s\n", reason);
}

static void *open_extension(void) {
  const char *named = secure_getenv("PARQUET_GPU_LIBRARY");
  if (named && *named) return dlopen(named, RTLD_NOW);
  Dl_info self;
  const char *slash = dladdr(&served, &self) ? strrchr(self.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%.*sparquet_gpu.so",
                 slash ? (int)(slash + 1 - self.dli_fname) : 0, slash ? self.dli_fname : "");
  return dlopen(path, RTLD_NOW);
}

/* Gives why it could not, or NULL. */
static const char *load(const pq_library *library) {
  if (library->libversion_number() < 3037000) return "this program's SQLite is older than 3.37";
  if (!init) {
    void *handle = open_extension();
    if (handle) prepare = dlsym(handle, "parquet_gpu_prepare");
    if (handle && prepare) init = dlsym(handle, "sqlite3_parquetgpu_init");
    if (!init) return dlerror();
  }
  const pq_library *first = NULL;
  if (atomic_compare_exchange_strong(&served, &first, library) || first->open == library->open)
    return NULL;
  return "this program has a second copy of SQLite, and only the first is served";
}

/* This is done for each connection, since sqlite3_shutdown() forgets automatic extensions. */
void pq_extension_register(const pq_library *library) {
  const char *problem = load(library);
  if (!problem) {
    int code = library->auto_extension((void (*)(void))init);
    if (code != SQLITE_OK) problem = library->errstr(code);
  }
  if (problem) say_once(problem);
}

bool pq_extension_serves(pq_caller caller) {
  const pq_library *library = served;
  return caller.is_application && !is_preparing && library && library->open == caller.library->open;
}

int pq_extension_prepare(sqlite3 *db, const char *sql, int size, unsigned flags, sqlite3_stmt **out,
                         const char **tail) {
  is_preparing = true;
  int code = prepare(db, sql, size, flags, out, tail);
  is_preparing = false;
  return code;
}
