/* Ranges of an object that are downloaded before they are read. Any read of the object is served
 * from them for as long as someone holds them. */
#ifndef PQ_IO_REMOTE_FETCH_H
#define PQ_IO_REMOTE_FETCH_H

#include <pthread.h>

#include "base/pool.h"
#include "io/byte_ranges.h"
#include "io/remote/download.h"

typedef struct pq_fetch pq_fetch;

/* The fetches of one object. */
typedef struct pq_fetch_list {
  pthread_mutex_t lock;
  pq_fetch *first;
} pq_fetch_list;

/* Start on ranges that are sorted, apart and not empty. Their memory is charged to `account`, which
 * must outlive the fetch; with NULL they go to a temporary file. */
pq_status pq_fetch_start(pq_fetch_list *list, const pq_pin *pin, const pq_byte_ranges *ranges,
                         pq_account *account, pq_fetch **out, pq_error *error);

/* Both accept NULL. The last release abandons what has not arrived. */
pq_fetch *pq_fetch_retain(pq_fetch *fetch);
void pq_fetch_release(pq_fetch *fetch);

/* Read as many of these bytes, from the first on, as one download has. *count is 0 if none has the
 * first. */
pq_status pq_fetch_list_read(pq_fetch_list *list, uint64_t offset, size_t size, void *out,
                             size_t *count, pq_error *error);

#endif
