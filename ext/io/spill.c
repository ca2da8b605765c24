#include "io/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/temporary.h"

enum { MAPPING_UNIT = 1 << 20, ALIGNMENT = 64 };
enum { SIZE_FOR_A_FILE = 4 << 20 }; /* it takes one more file each time it has grown by this */
enum { POPULATE_WRITE = 23 };       /* MADV_POPULATE_WRITE, which glibc names only from 2.35 */

/* Linux keeps what one call has written as a unit, and maps all of it when any of it is read. */
enum { WRITING_UNIT = 64 << 10 };

typedef struct pq_spill_mapping {
  struct pq_spill_mapping *next;
  uint8_t *memory;
  size_t size;
} pq_spill_mapping;

static pq_status fail(int code, pq_error *error) {
  if (code == ENOMEM) return pq_no_memory(error);
  pq_error_set(error, "the rows do not fit in host_memory, nor in a temporary file");
  pq_error_add_cause(error, code);
  return PQ_IO;
}

/* A further file only saves time, so it leaves half of the process's descriptors for other uses. A
 * new descriptor is the lowest that is free. */
static bool can_spare_descriptor(int open_one) {
  int lowest = fcntl(open_one, F_DUPFD_CLOEXEC, 0);
  if (lowest < 0) return false;
  (void)close(lowest);
  struct rlimit limit;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)lowest < limit.rlim_cur / 2;
}

/* Gives 0 or an errno value. The space is claimed first, because a full disk would otherwise be a
 * signal at some later store. */
static int map_more(pq_spill_file *file, pq_spill_mapping *mapping) {
  int descriptor = file->mappings ? file->descriptor : pq_temporary_open();
  if (descriptor < 0) return errno;
  off_t start = (off_t)file->size;
  int code = 0;
  do {
    code = posix_fallocate(descriptor, start, (off_t)mapping->size);
  } while (code == EINTR);
  if (code == 0) {
    mapping->memory =
        mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, start);
    if (mapping->memory == MAP_FAILED) code = errno;
  }
  if (code != 0 && !file->mappings) (void)close(descriptor);
  file->descriptor = descriptor;
  return code;
}

/* Mappings grow with the file, since a process may have only so many. */
static pq_status add_mapping(pq_spill_file *file, size_t needed, pq_error *error) {
  pq_spill_mapping *mapping = pq_malloc(sizeof *mapping);
  if (!mapping) return pq_no_memory(error);
  mapping->next = file->mappings;
  mapping->size = pq_round_up(PQ_MAX(needed + 1, file->size / 8), MAPPING_UNIT);
  int code = map_more(file, mapping);
  if (code != 0) {
    pq_free(mapping);
    return fail(code, error);
  }
  file->mappings = mapping;
  file->size += mapping->size;
  file->used = 0;
  return PQ_OK;
}

pq_status pq_spill_take(pq_spill *self, size_t size, unsigned threads, pq_spill_part *out,
                        pq_error *error) {
  uint64_t file_count = PQ_MIN(self->size / SIZE_FOR_A_FILE + 1, PQ_MIN(threads, PQ_SPILL_FILES));
  self->turn = self->turn + 1 < file_count ? self->turn + 1 : 0;
  if (self->turn > 0 && !self->files[self->turn].mappings &&
      !can_spare_descriptor(self->files->descriptor))
    self->turn = 0;
  pq_spill_file *file = &self->files[self->turn];
  size_t room = pq_round_up(size, ALIGNMENT);
  if (!file->mappings || room > file->mappings->size - file->used) {
    pq_status status = add_mapping(file, room, error);
    if (status != PQ_OK) return status;
  }
  *out = (pq_spill_part){file->mappings->memory + file->used, size, file->descriptor,
                         file->size - file->mappings->size + file->used};
  file->used += room;
  self->size += room;
  return PQ_OK;
}

pq_status pq_spill_write(const pq_spill_part *part, const uint8_t *bytes, pq_error *error) {
  for (size_t done = 0; done < part->size;) {
    uint64_t offset = part->offset + done;
    size_t size = PQ_MIN(part->size - done, WRITING_UNIT - offset % WRITING_UNIT);
    if (!pq_temporary_write(part->descriptor, offset, bytes + done, size))
      return fail(errno, error);
    done += size;
  }
  return PQ_OK;
}

static void advise(const void *memory, size_t size, int advice) {
  size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
  (void)madvise((uint8_t *)memory - before, before + size, advice);
}

void pq_spill_prepare(const pq_spill_part *part) {
  advise(part->memory, part->size, POPULATE_WRITE);
}

void pq_spill_rest(const void *memory, size_t size) { advise(memory, size, MADV_DONTNEED); }

void pq_spill_rest_all(const pq_spill *self) {
  for (const pq_spill_file *file = self->files; file < self->files + PQ_SPILL_FILES; file++) {
    for (const pq_spill_mapping *mapping = file->mappings; mapping; mapping = mapping->next)
      pq_spill_rest(mapping->memory, mapping->size);
  }
}

void pq_spill_close_file(pq_spill_file *file) {
  if (!file->mappings) return;
  while (file->mappings) {
    pq_spill_mapping *mapping = file->mappings;
    file->mappings = mapping->next;
    (void)munmap(mapping->memory, mapping->size);
    pq_free(mapping);
  }
  (void)close(file->descriptor);
}

void pq_spill_close(pq_spill *self) {
  for (int i = 0; i < PQ_SPILL_FILES; i++) pq_spill_close_file(&self->files[i]);
  *self = (pq_spill){0};
}
