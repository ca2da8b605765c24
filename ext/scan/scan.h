/* One pass over a table. Threads read and decode batches ahead of the caller, who takes the rows
 * in stored order. One thread at a time may use a scan. Messages from here name the file. */
#ifndef PQ_SCAN_SCAN_H
#define PQ_SCAN_SCAN_H

#include "scan/progress.h"
#include "scan/request.h"

typedef struct pq_scan pq_scan;

/* A run of rows from one row group. */
typedef struct pq_rows {
  uint32_t count; /* 0 at the end of the scan */
  int64_t first_rowid;
  const uint32_t *positions; /* row i is that far after first_rowid; NULL if that is i */
  const char *path;
  const pq_vector *const *columns; /* by the table's column number; NULL if it was not read */
} pq_rows;

static inline int64_t pq_rows_rowid(const pq_rows *rows, uint32_t row) {
  return rows->first_rowid + (rows->positions ? rows->positions[row] : row);
}

/* Open the file as it is now and start reading. The caller frees *out with pq_scan_close(). */
pq_status pq_scan_open(const pq_scan_request *request, pq_scan **out, pq_error *error);

/* Give up the last rows and wait for the next. After a failure only closing is left. */
pq_status pq_scan_next(pq_scan *scan, pq_rows *rows, pq_error *error);

/* In its place, for a scan with a sink: the next batch that the sink has taken, or NULL at the end.
 */
pq_status pq_scan_next_batch(pq_scan *scan, struct pq_batch **out, pq_error *error);

/* For a scan of local files whose rows are not wanted yet: decode its first batches with the
 * threads and the memory that others leave, the lowest `delay` first, and hold them back. That is
 * above 0. It must have no footer sink. */
void pq_scan_start_early(pq_scan *scan, unsigned delay);

/* Its rows are now wanted. These conditions are the request's, and then any that only prune and
 * test no path or rowid. */
pq_resumption pq_scan_resume(pq_scan *scan, const pq_condition *conditions, uint32_t count);

/* Read one cell of a column that was not asked for, or not with this decoded copy, in row `row` of
 * the current rows. It is slot 0 of *out, valid until the next call on the scan. For a copy,
 * and otherwise once it pays, rows->count shrinks so that this row is the last; the rows after it
 * come again from pq_scan_next(), with all the columns and copies fetched so far. PQ_URL_NONE
 * leaves a copy that was asked for as it is. */
pq_status pq_scan_fetch(pq_scan *scan, pq_rows *rows, uint32_t column, pq_url_mode url_copy,
                        uint32_t row, const pq_vector **out, pq_error *error);

/* Keep the vectors of the current rows, and their memory, until the hold is released. That may be
 * after the scan is closed, and on any thread. */
typedef struct pq_batch pq_hold;
pq_hold *pq_scan_hold(pq_scan *scan);
void pq_hold_release(pq_hold *hold);

/* What the calls above say in a forked child. The rows in hand must not be read there either: they
 * may lie in CUDA's memory. */
pq_status pq_scan_fail_inherited(const pq_table *table, pq_error *error);

/* How far a scan that has a sink has come, whether or not it shows that itself. */
const pq_progress *pq_scan_progress(const pq_scan *scan);

/* What the scan has done so far. rows_returned is left for the caller to fill. */
void pq_scan_stats(pq_scan *scan, pq_stats *out);

/* Stop the threads and free everything. Accepts NULL. */
void pq_scan_close(pq_scan *scan);

#endif
