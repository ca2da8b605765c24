#include "io/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/temporary.h"

enum { MAPPING_UNIT = 1 << 20, ALIGNMENT = 64 };
enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which glibc names only from 2.35 */

typedef struct pq_spill_mapping {
  struct pq_spill_mapping *next;
  uint8_t *memory;
  size_t size;
} pq_spill_mapping;

/* Gives 0 or an errno value. The space is claimed first, because a full disk would otherwise be a
 * signal at some later write. */
static int map_more(pq_spill *self, pq_spill_mapping *mapping) {
  int descriptor = self->mappings ? self->descriptor : pq_temporary_open();
  if (descriptor < 0) return errno;
  off_t start = (off_t)self->file_size;
  int code = 0;
  do {
    code = posix_fallocate(descriptor, start, (off_t)mapping->size);
  } while (code == EINTR);
  if (code == 0) {
    mapping->memory =
        mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, start);
    if (mapping->memory == MAP_FAILED) code = errno;
  }
  if (code != 0 && !self->mappings) (void)close(descriptor);
  self->descriptor = descriptor;
  return code;
}

/* Mappings grow with the file, since a process may have only so many. */
static pq_status add_mapping(pq_spill *self, size_t needed, pq_error *error) {
  pq_spill_mapping *mapping = pq_malloc(sizeof *mapping);
  if (!mapping) return pq_no_memory(error);
  mapping->next = self->mappings;
  mapping->size = pq_round_up(PQ_MAX(needed + 1, self->file_size / 8), MAPPING_UNIT);
  int code = map_more(self, mapping);
  if (code != 0) {
    pq_free(mapping);
    if (code == ENOMEM) return pq_no_memory(error);
    pq_error_set(error, "the rows do not fit in host_memory, nor in a temporary file");
    pq_error_add_cause(error, code);
    return PQ_IO;
  }
  self->mappings = mapping;
  self->file_size += mapping->size;
  self->used = 0;
  return PQ_OK;
}

pq_status pq_spill_take(pq_spill *self, size_t size, void **out, pq_error *error) {
  size = pq_round_up(size, ALIGNMENT);
  if (!self->mappings || size > self->mappings->size - self->used) {
    pq_status status = add_mapping(self, size, error);
    if (status != PQ_OK) return status;
  }
  *out = self->mappings->memory + self->used;
  self->used += size;
  self->size += size;
  return PQ_OK;
}

static void advise(const void *memory, size_t size, int advice) {
  size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
  (void)madvise((uint8_t *)memory - before, before + size, advice);
}

void pq_spill_prepare(const void *memory, size_t size) { advise(memory, size, POPULATE_WRITE); }

void pq_spill_rest(const void *memory, size_t size) { advise(memory, size, MADV_DONTNEED); }

void pq_spill_rest_all(const pq_spill *self) {
  for (const pq_spill_mapping *mapping = self->mappings; mapping; mapping = mapping->next)
    pq_spill_rest(mapping->memory, mapping->size);
}

void pq_spill_close(pq_spill *self) {
  if (self->mappings) (void)close(self->descriptor);
  while (self->mappings) {
    pq_spill_mapping *mapping = self->mappings;
    self->mappings = mapping->next;
    (void)munmap(mapping->memory, mapping->size);
    pq_free(mapping);
  }
  *self = (pq_spill){0};
}
