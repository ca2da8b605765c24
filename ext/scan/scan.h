/* One pass over a table. Threads read and decode batches ahead of the caller, who takes the rows
 * in stored order. One thread at a time may use a scan. Messages from here name the file. */
#ifndef PQ_SCAN_SCAN_H
#define PQ_SCAN_SCAN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "catalog/settings.h"
#include "catalog/snapshot.h"
#include "catalog/table.h"
#include "decode/array.h"
#include "decode/url.h"
#include "scan/filter/condition.h"
#include "scan/stats.h"
#include "value/value.h"

typedef struct pq_scan pq_scan;

/* Takes each batch in bulk, in place of a cursor: on the thread that decoded it, so several at once
 * and in any order. See pq_batch.is_in_place for what it gets. */
struct pq_batch;
typedef struct pq_sink {
  bool takes_leaves;  /* nested columns stay arrays */
  bool stays_on_gpu;  /* what the GPU decodes is not copied to the host; atomic */
  bool wants_all;     /* the first rows are of no use without the rest */
  pq_need row_need;   /* the memory that it takes for each row; the GPU's only if they stay there */
  uint64_t host_need; /* and for each batch that it takes on the host */
  /* May leave a product in the batch, also when it fails. After PQ_SPLIT or PQ_FOR_HOST the rows
   * come again. */
  pq_status (*take)(struct pq_sink *self, struct pq_batch *batch, pq_error *error);
  void (*discard)(void *product);
} pq_sink;

typedef struct pq_scan_request {
  const pq_table *table;   /* must outlive the scan */
  pq_snapshot *snapshot;   /* likewise; NULL unless other scans must meet the same files */
  pq_settings settings;    /* the table's `device` option wins over the one here */
  const uint32_t *columns; /* the columns to read; may be none */
  uint32_t column_count;
  /* By the table's column number, a pq_url_mode: where the column is stored as strings, and the
   * table does not decode it already, its arrays get a decoded copy. May be NULL. */
  const uint8_t *url_copies;
  const pq_condition *conditions; /* must outlive the scan */
  uint32_t condition_count;
  pq_top_hint top;       /* its column must be among those read */
  uint64_t length_limit; /* the longest value that the caller can take, in bytes */
  pq_sink *sink;         /* must outlive the scan; NULL if the caller takes rows */

  pq_watch
      watch; /* asked every few milliseconds while the caller waits, and told of skipped files */
} pq_scan_request;

/* One column of a run of rows: row i is slot i of the array. The rule is never PQ_RULE_NESTED. */
typedef struct pq_vector {
  pq_rule rule;
  pq_array array;
  bool is_constant; /* every row is slot 0: the value is not stored in the file */
} pq_vector;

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

/* What the scan has done so far. rows_returned is left for the caller to fill. */
void pq_scan_stats(pq_scan *scan, pq_stats *out);

/* Stop the threads and free everything. Accepts NULL. */
void pq_scan_close(pq_scan *scan);

#endif
