/* A file is "PAR1", the pages, the footer, the footer's size in four bytes, and "PAR1" again.
 * With an encrypted footer both marks are "PARE". */
#include "format/file.h"

#include <string.h>

#include "base/cache.h"
#include "base/memory.h"
#include "format/footer.h"
#include "format/footer_cache.h"
#include "format/sniff.h"
#include "io/remote/object.h"

enum {
  MAGIC_SIZE = 4,
  TRAILER_SIZE = 8,
  TAIL_SIZE = 16384, /* read at once, in the hope that the whole footer is in it */
  SNIFF_SIZE = 512,
};

static pq_status refuse_encrypted(pq_error *error) {
  return pq_fail(error, PQ_UNSUPPORTED,
                 "the file is encrypted, and encrypted files cannot be read");
}

/* Say why a file does not both start and end with "PAR1". */
static pq_status refuse(const pq_source *source, bool ends_well, pq_error *error) {
  uint8_t head[SNIFF_SIZE] = {0};
  size_t size = PQ_MIN(source->size, sizeof head);
  if (size == 0) return pq_fail(error, PQ_CORRUPT, "the file is empty");
  pq_status status = pq_source_read(source, 0, size, head, error);
  if (status != PQ_OK) return status;

  /* With a NUL, so that it is not a CSV header such as "PARENT,CHILD". */
  if (memcmp(head, "PARE", MAGIC_SIZE) == 0 && memchr(head, 0, size))
    return refuse_encrypted(error);
  if (memcmp(head, "PAR1", MAGIC_SIZE) == 0) {
    return pq_fail(error, PQ_CORRUPT,
                   "the file is cut off or still being written: it starts like Parquet, "
                   "but has no footer");
  }
  const char *guess = pq_sniff(head, size);
  if (guess) return pq_fail(error, PQ_CORRUPT, "not a Parquet file: it looks like %s", guess);
  if (ends_well) {
    return pq_fail(error, PQ_CORRUPT,
                   "the start of the file is missing or damaged: only its end looks like Parquet");
  }
  return pq_fail(error, PQ_CORRUPT, "not a Parquet file: it neither starts nor ends with PAR1");
}

/* `tail` is the file's last `tail_size` bytes. An object's first mark is not worth a request. */
static pq_status check_marks(const pq_source *source, const uint8_t *tail, size_t tail_size,
                             pq_error *error) {
  if (tail_size < MAGIC_SIZE + TRAILER_SIZE) return refuse(source, false, error);
  const uint8_t *end = tail + tail_size - MAGIC_SIZE;
  if (memcmp(end, "PARE", MAGIC_SIZE) == 0) return refuse_encrypted(error);
  if (memcmp(end, "PAR1", MAGIC_SIZE) != 0) return refuse(source, false, error);

  uint8_t start[MAGIC_SIZE];
  if (source->object && source->object->tail.offset > 0) return PQ_OK;
  memcpy(start, tail, sizeof start);
  if (tail_size < source->size) {
    pq_status status = pq_source_read(source, 0, sizeof start, start, error);
    if (status != PQ_OK) return status;
  }
  return memcmp(start, "PAR1", MAGIC_SIZE) == 0 ? PQ_OK : refuse(source, true, error);
}

/* Read the footer's bytes into the file's arena. */
static pq_status load_footer(pq_file *file, pq_bytes *out, pq_error *error) {
  const pq_source *source = &file->source;
  uint8_t tail[TAIL_SIZE];
  size_t tail_size = PQ_MIN(source->size, sizeof tail);
  pq_status status = PQ_OK;
  if (source->object) {
    pq_object *object = source->object;
    status = pq_object_ask_tail(object, pq_store_tail_size(object->pin.store), error);
    tail_size = PQ_MIN(tail_size, PQ_MAX(object->tail.size, MAGIC_SIZE + TRAILER_SIZE));
  }
  if (status == PQ_OK)
    status = pq_source_read(source, source->size - tail_size, tail_size, tail, error);
  if (status == PQ_OK) status = check_marks(source, tail, tail_size, error);
  if (status != PQ_OK) return status;

  const uint8_t *trailer = tail + tail_size - TRAILER_SIZE;
  uint32_t size = 0;
  memcpy(&size, trailer, sizeof size);
  if (size > source->size - MAGIC_SIZE - TRAILER_SIZE) {
    return pq_footer_damaged(error, "it claims %u bytes, more than the file holds", size);
  }
  if (size > PQ_MAX_FOOTER_SIZE) {
    return pq_fail(error, PQ_TOO_BIG, "the footer has %u bytes, and the limit is %d MiB", size,
                   PQ_MAX_FOOTER_SIZE >> 20);
  }
  uint8_t *footer = pq_arena_alloc(&file->arena, size, 1);
  if (!footer) return pq_no_memory(error);
  size_t held = PQ_MIN(size, tail_size - TRAILER_SIZE);
  memcpy(footer + size - held, trailer - held, held);
  file->footer = footer;
  file->footer_size = size;
  *out = (pq_bytes){footer, size};
  return pq_source_read(source, source->size - TRAILER_SIZE - size, size - held, footer, error);
}

pq_status pq_file_open(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                       uint64_t cache_size, pq_file **out, pq_error *error) {
  const char *path = paths->items[index];
  pq_bytes footer = {0};
  pq_file *file = pq_calloc(1, sizeof *file);
  if (file) {
    atomic_init(&file->references, 1);
    file->source.descriptor = -1;
    file->path = pq_arena_text(&file->arena, path, strlen(path));
  }
  pq_status status = file && file->path ? PQ_OK : pq_no_memory(error);

  if (status == PQ_OK) status = pq_source_open_listed(paths, index, roots, &file->source, error);
  if (status == PQ_OK && !pq_footer_cache_find(file, cache_size)) {
    status = load_footer(file, &footer, error);
    if (status == PQ_OK) status = pq_footer_parse(footer, file, error);
    if (status == PQ_OK) pq_footer_cache_add(file, cache_size);
  }
  if (status == PQ_OK && paths->store) pq_store_note_footer(paths->store, file->footer_size);
  if (status != PQ_OK) {
    pq_error_prefix(error, "%s: ", path);
    pq_file_release(file);
    file = NULL;
  }
  *out = file;
  return status;
}

pq_file *pq_file_retain(pq_file *file) {
  atomic_fetch_add_explicit(&file->references, 1, memory_order_relaxed);
  return file;
}

void pq_file_release(pq_file *file) {
  if (!file || atomic_fetch_sub_explicit(&file->references, 1, memory_order_acq_rel) != 1) return;
  pq_source_close(&file->source);
  pq_arena_free(&file->arena);
  pq_cache_unpin(file->cached);
  pq_free(file);
}
