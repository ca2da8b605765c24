/* Rows that do not come straight from one scan. They cannot be held, nor other columns fetched. */
#ifndef PQ_EXEC_FEED_H
#define PQ_EXEC_FEED_H

#include "scan/scan.h"

typedef struct pq_feed {
  pq_status (*next)(struct pq_feed *self, pq_rows *rows, pq_error *error); /* as pq_scan_next() */
  void (*stats)(struct pq_feed *self, pq_stats *out); /* of all the scans behind it */
  void (*close)(struct pq_feed *self);
  /* NULL unless rows that come together may be of different files, so that pq_rows cannot say. */
  void (*locate)(struct pq_feed *self, uint32_t row, int64_t *rowid, const char **path);
} pq_feed;

/* Add what a scan has done to *total. `kept` is the memory that its caller held meanwhile. */
void pq_feed_count(pq_stats *total, const pq_stats *part, uint64_t kept);

#endif
