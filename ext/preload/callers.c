/* The lists here only grow, and take no lock: a lock could be held across fork(), or be taken in
 * another order than the loader's own. Two threads may add the same entry, which does no harm. */
#include "preload/callers.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

/* A program or shared library that has called us. */
typedef struct object {
  uintptr_t start, end;
  const char *path;                    /* empty for the program */
  pq_library library;                  /* the SQLite that it links; all NULL if there is none */
  const pq_library *_Atomic last_used; /* if it links none: that of its last call */
  bool is_application;
  struct object *next;
} object;

typedef struct connection {
  const sqlite3 *db;
  const pq_library *_Atomic library;
  struct connection *next;
} connection;

static object *_Atomic objects;
static const pq_library *_Atomic first_library; /* the first to open a connection */
static connection *_Atomic connections;         /* those of any other */
static _Thread_local const pq_library *opening; /* while automatic extensions may be loading */
static _Thread_local int opening_depth;         /* those may open connections of their own */

static bool holds(const object *self, const void *address) {
  return (uintptr_t)address >= self->start && (uintptr_t)address < self->end;
}

/* `data` is an object whose start is the address to look for. */
static int take_if_holding(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  object *wanted = data, seen = {.start = UINTPTR_MAX, .path = info->dlpi_name};
  for (int i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD) continue;
    uintptr_t start = info->dlpi_addr + segment->p_vaddr;
    if (start < seen.start) seen.start = start;
    if (start + segment->p_memsz > seen.end) seen.end = start + segment->p_memsz;
  }
  if (wanted->start < seen.start || wanted->start >= seen.end) return 0;
  *wanted = seen;
  return 1;
}

/* As the loader would have done without us: the global scope first, then the caller's own. The
 * program's handle is NULL, since its scope is the global one, in which we come first. */
static void *find_routine(void *handle, const char *name) {
  void *routine = dlsym(RTLD_NEXT, name);
  return routine || !handle ? routine : dlsym(handle, name);
}

static void find_library(void *handle, pq_library *out) {
#define PQ_FIND(name) out->name = find_routine(handle, "sqlite3_" #name);
  PQ_ROUTINES(PQ_FIND)
#undef PQ_FIND
}

/* NULL for code that is in no file, such as a JIT compiler's, and when memory is short. */
static object *object_at(const void *address) {
  for (object *known = objects; known; known = known->next) {
    if (holds(known, address)) return known;
  }
  object found = {.start = (uintptr_t)address};
  object *self = dl_iterate_phdr(take_if_holding, &found) ? malloc(sizeof *self) : NULL;
  if (!self) return NULL;
  *self = found;

  /* The handle is never closed, so the object keeps its addresses. */
  void *handle = *self->path ? dlopen(self->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  find_library(handle, &self->library);
  bool is_extension = handle && holds(self, dlsym(handle, "parquet_gpu_prepare"));
  self->is_application = !is_extension && !holds(self, self->library.libversion_number);
  (void)dlerror(); /* the program must not find our failed searches there */

  self->next = objects;
  while (!atomic_compare_exchange_weak(&objects, &self->next, self)) continue;
  return self;
}

static connection *connection_of(const sqlite3 *db) {
  connection *known = connections;
  while (known && known->db != db) known = known->next;
  return known;
}

/* For a process that has opened no connection through us. */
static const pq_library *any_library(void) {
  for (const object *known = objects; known; known = known->next) {
    if (known->library.open) return &known->library;
  }
  void *handle = dlopen("libsqlite3.so.0", RTLD_LAZY);
  const object *system = handle ? object_at(dlsym(handle, "sqlite3_libversion_number")) : NULL;
  return system ? &system->library : NULL;
}

static const pq_library *library_of(const sqlite3 *db) {
  if (opening) return opening;
  const connection *known = connection_of(db);
  if (known) return known->library;
  return first_library ? first_library : any_library();
}

/* A caller that links no SQLite has our routine from the table that SQLite gives to extensions, or
 * from dlsym(). A connection that it opens is from the SQLite that it has been working with. */
pq_caller pq_caller_at(const void *address, const sqlite3 *db) {
  object *self = object_at(address);
  if (!self) return (pq_caller){library_of(db), true};
  if (self->library.open) return (pq_caller){&self->library, self->is_application};
  const pq_library *library = db ? NULL : self->last_used;
  if (!library) self->last_used = library = library_of(db);
  return (pq_caller){library, self->is_application};
}

void pq_caller_begin_open(const pq_library *library) {
  opening = library;
  opening_depth++;
}

void pq_caller_end_open(const pq_library *library, const sqlite3 *db) {
  if (--opening_depth == 0) opening = NULL;
  if (!db) return;
  const pq_library *first = NULL;
  if (atomic_compare_exchange_strong(&first_library, &first, library)) return;
  connection *self = connection_of(db);
  if (self) { /* a closed connection had this address */
    self->library = library;
    return;
  }
  self = library->open == first->open ? NULL : malloc(sizeof *self);
  if (!self) return;
  *self = (connection){.db = db, .library = library, .next = connections};
  while (!atomic_compare_exchange_weak(&connections, &self->next, self)) continue;
}
