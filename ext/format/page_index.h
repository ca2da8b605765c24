/* A column chunk's page index: the ColumnIndex, with the statistics of each data page, and the
 * OffsetIndex, with its first row. Both are checked whole and then walked where they lie, so the
 * memory taken is their size in the file. */
#ifndef PQ_FORMAT_PAGE_INDEX_H
#define PQ_FORMAT_PAGE_INDEX_H

#include "format/file.h"
#include "format/statistics.h"
#include "format/thrift.h"

typedef struct pq_page_index {
  uint8_t *bytes;
  uint32_t pages_left;
  uint64_t next_row, row_count;
  pq_rebase rebase;
  pq_thrift locations, null_pages, mins, maxes, null_counts, nan_counts; /* each at its next item */
} pq_page_index;

typedef struct pq_indexed_page {
  uint64_t first_row, row_count; /* in the row group; the pages cover it without a gap */
  pq_statistics statistics;      /* points into the index; its bounds are already rebased */
} pq_indexed_page;

/* Read a chunk's page index. *out has no pages if there is none, or it is damaged or too large.
 * This fails only if memory is short. The caller closes *out also after a failure. */
pq_status pq_page_index_open(const pq_file *file, const pq_column_chunk_info *chunk,
                             uint64_t row_count, pq_page_index *out, pq_error *error);

/* False after the last page. */
bool pq_page_index_next(pq_page_index *index, pq_indexed_page *out);

void pq_page_index_close(pq_page_index *index);

typedef struct pq_page_location {
  uint64_t offset, size; /* with its header; within the chunk */
  uint64_t first_row, row_count;
  bool is_wanted; /* for the caller */
} pq_page_location;

/* The data pages by the OffsetIndex alone. The caller frees them. NULL if there is no such index,
 * or it is damaged or too large, or memory is short. */
pq_page_location *pq_offset_index_read(const pq_file *file, const pq_column_chunk_info *chunk,
                                       uint64_t row_count, uint32_t *count);

#endif
