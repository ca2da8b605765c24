/* Room for data that is past host_memory: parts of a temporary file, mapped into memory. What is
 * put there is used like any other memory, and the system writes it out when it needs the pages. */
#ifndef PQ_IO_SPILL_H
#define PQ_IO_SPILL_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* All zeros is an empty one, which has no file yet. One thread at a time may use it. */
typedef struct pq_spill {
  struct pq_spill_mapping *mappings; /* newest first */
  size_t used;                       /* of the newest */
  uint64_t file_size;
  uint64_t size; /* of all that was taken */
  int descriptor;
} pq_spill;

/* Zeroed memory, aligned to 64, that lasts until the spill is closed. PQ_IO says why the file
 * cannot be made or cannot grow. */
pq_status pq_spill_take(pq_spill *self, size_t size, void **out, pq_error *error);

/* Map the pages of bytes that are about to be written. One call costs much less than a fault for
 * each page. Any thread may call this and pq_spill_rest(). */
void pq_spill_prepare(const void *memory, size_t size);

/* Stop counting these bytes of a spill as memory of the process. They keep their contents. */
void pq_spill_rest(const void *memory, size_t size);
void pq_spill_rest_all(const pq_spill *self);

void pq_spill_close(pq_spill *self); /* leaves it empty */

#endif
