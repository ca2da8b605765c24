/* The choice of the call that fails, and the wrappers of the C library and of SQLite's allocator.
 */
#include "inject.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

holdings held;
_Thread_local bool is_in_stand_in;

static _Atomic fault_kind armed = FAULT_KIND_COUNT;
static _Atomic long calls_left;
static bool is_persistent;

void fault_arm(fault_kind kind, long number, bool persists) {
  calls_left = number;
  is_persistent = persists;
  armed = kind;
}

bool fault_disarm(void) {
  armed = FAULT_KIND_COUNT;
  return calls_left <= 0;
}

bool fault_strikes(fault_kind kind) {
  if (kind != armed || is_in_stand_in) return false;
  long left = --calls_left;
  return left == 0 || (left < 0 && is_persistent);
}

static bool fails(fault_kind kind, int code) {
  if (!fault_strikes(kind)) return false;
  errno = code;
  return true;
}

/* ---- Memory */

static void *counted(void *memory) {
  held.blocks += memory && !is_in_stand_in;
  return memory;
}

WRAP(void *, malloc, size_t size) {
  return fails(FAULT_MEMORY, ENOMEM) ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
  return fails(FAULT_MEMORY, ENOMEM) ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *memory, size_t size) {
  if (fails(FAULT_MEMORY, ENOMEM)) return NULL;
  return memory ? __real_realloc(memory, size) : counted(__real_realloc(NULL, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
  if (fault_strikes(FAULT_MEMORY)) return ENOMEM;
  int code = __real_posix_memalign(memory, alignment, size);
  if (code == 0) counted(*memory);
  return code;
}

WRAP(void, free, void *memory) {
  held.blocks -= memory && !is_in_stand_in;
  __real_free(memory);
}

static sqlite3_mem_methods sqlite_memory;

static void *sqlite_allocate(int size) {
  return fault_strikes(FAULT_SQLITE) ? NULL : sqlite_memory.xMalloc(size);
}

static void *sqlite_resize(void *memory, int size) {
  return fault_strikes(FAULT_SQLITE) ? NULL : sqlite_memory.xRealloc(memory, size);
}

void fault_watch_sqlite(void) {
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
  sqlite3_mem_methods methods = sqlite_memory;
  methods.xMalloc = sqlite_allocate;
  methods.xRealloc = sqlite_resize;
  sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
  sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1);
}

/* ---- Files */

/* The extension creates no file by name, so there is no third argument. */
WRAP(int, open, const char *path, int flags) {
  return fails(FAULT_OPEN, EMFILE) ? -1 : __real_open(path, flags);
}

WRAP(int, openat, int folder, const char *path, int flags) {
  return fails(FAULT_OPEN, EMFILE) ? -1 : __real_openat(folder, path, flags);
}

/* What _FORTIFY_SOURCE turns those two into. */
WRAP(int, __open_2, const char *path, int flags) { return __wrap_open(path, flags); }

WRAP(int, __openat_2, int folder, const char *path, int flags) {
  return __wrap_openat(folder, path, flags);
}

WRAP(DIR *, opendir, const char *path) {
  return fails(FAULT_OPEN, EMFILE) ? NULL : __real_opendir(path);
}

WRAP(DIR *, fdopendir, int descriptor) {
  return fails(FAULT_OPEN, EMFILE) ? NULL : __real_fdopendir(descriptor);
}

WRAP(int, mkostemp, char *path, int flags) {
  return fails(FAULT_OPEN, EMFILE) ? -1 : __real_mkostemp(path, flags);
}

WRAP(ssize_t, pread, int descriptor, void *out, size_t size, off_t offset) {
  return fails(FAULT_READ, EIO) ? -1 : __real_pread(descriptor, out, size, offset);
}

WRAP(struct dirent *, readdir, DIR *folder) {
  return fails(FAULT_READ, EIO) ? NULL : __real_readdir(folder);
}

WRAP(int, fstat, int descriptor, struct stat *facts) {
  return fails(FAULT_READ, EIO) ? -1 : __real_fstat(descriptor, facts);
}

WRAP(int, stat, const char *path, struct stat *facts) {
  return fails(FAULT_READ, EIO) ? -1 : __real_stat(path, facts);
}

WRAP(int, lstat, const char *path, struct stat *facts) {
  return fails(FAULT_READ, EIO) ? -1 : __real_lstat(path, facts);
}

WRAP(ssize_t, readlinkat, int folder, const char *path, char *out, size_t size) {
  return fails(FAULT_READ, EIO) ? -1 : __real_readlinkat(folder, path, out, size);
}

WRAP(char *, realpath, const char *path, char *out) {
  return fails(FAULT_READ, EIO) ? NULL : __real_realpath(path, out);
}

WRAP(char *, getcwd, char *out, size_t size) {
  return fails(FAULT_READ, EIO) ? NULL : __real_getcwd(out, size);
}

WRAP(ssize_t, pwrite, int descriptor, const void *bytes, size_t size, off_t offset) {
  return fails(FAULT_DISK, ENOSPC) ? -1 : __real_pwrite(descriptor, bytes, size, offset);
}

WRAP(int, mkdir, const char *path, mode_t mode) {
  return fails(FAULT_DISK, ENOSPC) ? -1 : __real_mkdir(path, mode);
}

WRAP(int, rename, const char *from, const char *to) {
  return fails(FAULT_DISK, ENOSPC) ? -1 : __real_rename(from, to);
}

WRAP(int, posix_fallocate, int descriptor, off_t offset, off_t size) {
  return fault_strikes(FAULT_DISK) ? ENOSPC : __real_posix_fallocate(descriptor, offset, size);
}

WRAP(void *, mmap, void *at, size_t size, int access, int flags, int descriptor, off_t offset) {
  if (fails(FAULT_MEMORY, ENOMEM)) return MAP_FAILED;
  void *memory = __real_mmap(at, size, access, flags, descriptor, offset);
  held.mappings += memory != MAP_FAILED && !is_in_stand_in;
  return memory;
}

WRAP(int, munmap, void *memory, size_t size) {
  held.mappings -= !is_in_stand_in;
  return __real_munmap(memory, size);
}

/* ---- Threads */

typedef struct thread_start {
  void *(*run)(void *);
  void *argument;
} thread_start;

/* A thread's own block is freed when the thread ends, so it is no leak while the thread lives. */
static _Thread_local long own_blocks;

WRAP(int, pthread_setspecific, pthread_key_t key, const void *value) {
  int code = __real_pthread_setspecific(key, value);
  own_blocks += code == 0;
  held.blocks -= code == 0;
  return code;
}

static void *run_counted(void *argument) {
  thread_start start = *(thread_start *)argument;
  __real_free(argument);
  void *result = start.run(start.argument);
  held.blocks += own_blocks;
  held.running_threads--;
  return result;
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument) {
  thread_start *start = fault_strikes(FAULT_THREAD) ? NULL : __real_malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (thread_start){run, argument};
  held.unjoined_threads++;
  held.running_threads++;
  if (__real_pthread_create(thread, attributes, run_counted, start) != 0) abort();
  return 0;
}

WRAP(int, pthread_join, pthread_t thread, void **result) {
  held.unjoined_threads--;
  return __real_pthread_join(thread, result);
}

WRAP(int, pthread_detach, pthread_t thread) {
  held.unjoined_threads--;
  return __real_pthread_detach(thread);
}
