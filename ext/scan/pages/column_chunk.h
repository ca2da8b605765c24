/* The pages of one column chunk, and which of them hold a given run of rows.
 *
 * Headers are read before any data, so the memory that a batch needs is known before it is taken.
 * Outside lists a header gives the page's rows. Under lists they must be counted from its levels,
 * which is done only when a run of rows ends inside the chunk. */
#ifndef PQ_SCAN_PAGES_COLUMN_CHUNK_H
#define PQ_SCAN_PAGES_COLUMN_CHUNK_H

#include "format/page_index.h"
#include "job/job.h"

typedef struct pq_column_chunk_page {
  pq_stored_page stored;
  uint64_t first_row;   /* the rows that start in earlier pages */
  uint32_t row_count;   /* those that start in this one */
  uint32_t first_level; /* where the first of them starts */
} pq_column_chunk_page;

/* A place in a chunk: a page, and one of its levels. */
typedef struct pq_position {
  uint32_t page, level;
} pq_position;

typedef struct pq_column_chunk {
  pq_origin origin; /* set by the owner; the rest starts as zeros */
  /* NULL, or from scan/pages/page_ranges.h. A page that is not wanted is then listed without a
   * size, and must not be read. */
  pq_page_location *locations;
  uint32_t location_count;
  bool is_listed;
  uint64_t row_count;
  bool has_dictionary, has_symbols;
  pq_stored_page dictionary, symbols;
  pq_column_chunk_page *pages; /* the data pages that are not empty */
  uint32_t page_count;
  size_t page_capacity;
  uint32_t counted; /* pages whose rows are known */
  uint64_t cut_row; /* the last row looked for, since the next run starts there */
  pq_position cut;
} pq_column_chunk;

/* list_pages.c: read and check the headers. */
pq_status pq_column_chunk_list_pages(pq_column_chunk *chunk, bool skip_checksums, pq_error *error);

/* What the calls below work with. Only one thread at a time may make those calls. They list the
 * pages if that has not been done. */
typedef struct pq_column_chunk_tools {
  const pq_crew *crew;
  pq_budget *budget;
  pq_work *work;
  bool skips_checksums;
} pq_column_chunk_tools;

/* Add the cost of rows `first` up to `end` to *cost; roughly, where they cut a list's page. */
pq_status pq_column_chunk_cost(pq_column_chunk *chunk, uint64_t first, uint64_t end,
                               const pq_column_chunk_tools *tools, pq_cost *cost, pq_error *error);

/* Add those rows to a job, as one leaf. */
pq_status pq_column_chunk_add_to_job(pq_column_chunk *chunk, uint64_t first, uint64_t end,
                                     const pq_column_chunk_tools *tools, pq_job *job,
                                     pq_error *error);

void pq_column_chunk_free(pq_column_chunk *chunk);

#endif
