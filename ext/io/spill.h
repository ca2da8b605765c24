/* Room for data that is past host_memory: parts of temporary files, mapped into memory. What is put
 * there is used like any other memory, and the system writes it out when it needs the pages.
 *
 * The system lets one thread at a time write to a file, or free its pages. So a large spill has
 * several files, which it uses in turn. */
#ifndef PQ_IO_SPILL_H
#define PQ_IO_SPILL_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { PQ_SPILL_FILES = 8 };

typedef struct pq_spill_file {
  struct pq_spill_mapping *mappings; /* newest first; NULL unless the file is open */
  size_t used;                       /* of the newest */
  uint64_t size;
  int descriptor;
} pq_spill_file;

/* All zeros is an empty one, which has no file yet. One thread at a time may use it. */
typedef struct pq_spill {
  pq_spill_file files[PQ_SPILL_FILES];
  unsigned turn;
  uint64_t size; /* of all that was taken */
} pq_spill;

/* Zeroed memory, aligned to 64, that lasts until the spill is closed; and where it is in its file.
 */
typedef struct pq_spill_part {
  uint8_t *memory;
  size_t size;
  int descriptor;
  uint64_t offset;
} pq_spill_part;

/* So many threads may write at once. PQ_IO says why a file cannot be made or cannot grow. */
pq_status pq_spill_take(pq_spill *self, size_t size, unsigned threads, pq_spill_part *out,
                        pq_error *error);

/* Fill a part with a copy of `bytes`. That costs much less than storing to its memory, for which
 * the system must first clear and map each page. Any thread may call this and the next two. */
pq_status pq_spill_write(const pq_spill_part *part, const uint8_t *bytes, pq_error *error);

/* Map the pages of a part that is about to be stored to, which saves a fault for each. */
void pq_spill_prepare(const pq_spill_part *part);

/* Stop counting these bytes of a spill as memory of the process. They keep their contents. */
void pq_spill_rest(const void *memory, size_t size);

/* The same for all its bytes. A copy of the struct will do, also while the spill grows. */
void pq_spill_rest_all(const pq_spill *self);

/* Closing leaves it empty. Its files may first be closed one by one, each on any thread. */
void pq_spill_close_file(pq_spill_file *file);
void pq_spill_close(pq_spill *self);

#endif
