/* What a scan is asked for, and the form in which it gives a column. See scan/scan.h. */
#ifndef PQ_SCAN_REQUEST_H
#define PQ_SCAN_REQUEST_H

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

/* Takes each batch in bulk, in place of a cursor: on the thread that decoded it, so several at once
 * and in any order. See pq_batch.is_in_place for what it gets. */
struct pq_batch;
typedef struct pq_sink {
  bool takes_leaves;  /* nested columns stay arrays */
  bool stays_on_gpu;  /* what the GPU decodes is not copied to the host; atomic */
  bool wants_all;     /* the first rows are of no use without the rest */
  bool cannot_judge;  /* it must get only rows that meet the conditions */
  pq_need row_need;   /* the memory that it takes for each row; the GPU's only if they stay there */
  uint64_t host_need; /* and for each batch that it takes on the host */
  /* May leave a product in the batch, also when it fails. After PQ_SPLIT or PQ_FOR_HOST the rows
   * come again. */
  pq_status (*take)(struct pq_sink *self, struct pq_batch *batch, pq_error *error);
  void (*discard)(void *product);
  /* May be NULL. Called once, on the caller's thread, if the scan sends pages to the GPU: when its
   * last batch has been planned. Reading then soon stops, some milliseconds before the rows do. */
  void (*near_end)(struct pq_sink *self);
} pq_sink;

/* Is offered each row group whose rows all meet the conditions, by one thread at a time. If the
 * footer tells it enough, it sets *is_taken, and the row group is not read. */
struct pq_footer_rows;
typedef struct pq_footer_sink {
  pq_status (*take)(struct pq_footer_sink *self, const struct pq_footer_rows *rows, bool *is_taken,
                    pq_error *error);
} pq_footer_sink;

/* What becomes of an early scan in its turn. Unless it goes on, it can only be closed. */
typedef enum pq_resumption {
  PQ_EARLY_GOES_ON,
  PQ_EARLY_WASTED, /* a new scan would prune more */
  PQ_EARLY_FAILED, /* perhaps for want of a descriptor or of memory, which a new scan may get */
} pq_resumption;

typedef struct pq_scan_request {
  const pq_table *table;         /* must outlive the scan */
  pq_snapshot *snapshot;         /* likewise; NULL unless other scans must meet the same files */
  pq_settings settings;          /* the table's `device` option wins over the one here */
  uint32_t first_file, end_file; /* the range of the files to read; with an end of 0, all */
  const uint32_t *columns;       /* the columns to read; may be none */
  uint32_t column_count;
  /* By the table's column number, a pq_url_mode: where the column is stored as strings, and the
   * table does not decode it already, its arrays get a decoded copy. May be NULL. */
  const uint8_t *url_copies;
  const pq_condition *conditions; /* must outlive the scan */
  uint32_t condition_count;
  pq_top_hint top;                     /* its column must be among those read */
  uint64_t length_limit;               /* the longest value that the caller can take, in bytes */
  pq_budget *host_budget, *gpu_budget; /* with a sink: its statement's, which count the scan too */
  bool may_renumber;                   /* its rowids are not seen: see scan/prune/folders.h */
  bool avoids_gpu;                     /* device=auto is not to choose it */
  pq_sink *sink;                       /* must outlive the scan; NULL if the caller takes rows */
  pq_footer_sink *footer_sink;         /* likewise; may be NULL, and is unless there is a sink */

  pq_watch
      watch; /* asked every few milliseconds while the caller waits, and told of skipped files */
} pq_scan_request;

/* One column of a run of rows: row i is slot i of the array. The rule is never PQ_RULE_NESTED. */
typedef struct pq_vector {
  pq_rule rule;
  pq_array array;
  bool is_constant; /* every row is slot 0: the value is not stored in the file */
} pq_vector;

#endif
