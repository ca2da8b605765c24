/* The loops of a hash join, which each back end has. The caller gives them their memory. Arrays lie
 * where the back end can reach them, and descriptors, those of columns too, are on the host. */
#ifndef PQ_JOB_JOIN_METHODS_H
#define PQ_JOB_JOIN_METHODS_H

#include "column/chunk.h"
#include "expr/join_index.h"
#include "expr/key_filter.h"
#include "job/call.h"

/* With no integers, `least` is above `most`. */
typedef struct pq_integer_range {
  int64_t least, most;
} pq_integer_range;

/* One chunk of a lot. Its first columns are the keys. */
typedef struct pq_probe_piece {
  const pq_column *columns;
  uint32_t first_row, row_count; /* among the lot's rows; never empty */
  uint64_t pair_count;
} pq_probe_piece;

/* Probe rows that are joined together. */
typedef struct pq_probe_lot {
  pq_probe_piece *pieces;
  uint32_t piece_count, row_count;
  pq_pairing pairing;
} pq_probe_lot;

/* Consecutive pairs of one piece. */
typedef struct pq_pair_run {
  const pq_probe_piece *piece;
  uint64_t first;        /* among the piece's pairs */
  uint32_t place, count; /* among the window's; never empty */
} pq_pair_run;

/* As many of a lot's pairs as are listed at once. Each array has an item for each pair. */
typedef struct pq_pair_window {
  pq_pair_run *runs;
  uint32_t run_count, pair_count;
  uint32_t *probe_rows; /* within their pieces */
  uint32_t *build_rows;
  uint32_t *kept; /* NULL, or PQ_MISSING_ROW for each pair that is not in the join's result */
} pq_pair_window;

typedef struct pq_join_methods {
  /* Of the INTEGERs among a column's rows. */
  pq_status (*measure)(const pq_backend_call *call, const pq_column *column, uint32_t row_count,
                       pq_integer_range *out, pq_error *error);

  /* Set all the filter's words, so that these rows pass it. */
  pq_status (*fill_filter)(const pq_backend_call *call, const pq_column *column, uint32_t row_count,
                           const pq_key_filter *filter, pq_error *error);

  /* Set the entries, and clear the marks. */
  pq_status (*insert)(const pq_backend_call *call, const pq_join_index *index, bool *has_duplicates,
                      pq_error *error);

  /* Set the leaders, and the groups and members if it has those. For the latter the CPU needs
   * `spare`, with room for a number for each row. */
  pq_status (*group)(const pq_backend_call *call, const pq_join_index *index, uint32_t *spare,
                     pq_error *error);

  /* Set a lot's leaders, mark them if the index marks groups, and reset any `firsts`. Then count
   * the pairs, if the lot has `ends`. */
  pq_status (*match)(const pq_backend_call *call, const pq_join_index *index, pq_probe_lot *lot,
                     pq_error *error);

  /* Set a lot's `ends`, and the pair count of each piece. */
  pq_status (*count)(const pq_backend_call *call, const pq_join_index *index, pq_probe_lot *lot,
                     pq_error *error);

  /* Set a window's arrays. No pair is kept as yet. */
  pq_status (*list_pairs)(const pq_backend_call *call, const pq_join_index *index,
                          const pq_probe_lot *lot, const pq_pair_window *window, pq_error *error);

  /* Take the pairs of a window that have met the condition: keep them, mark their build rows, and
   * note the firsts. Then keep the outer pairs of rows that have no first. The chunks, which may be
   * none, have a pair's probe row within the lot, and its place in the window. */
  pq_status (*accept)(const pq_backend_call *call, const pq_join_index *index,
                      const pq_probe_lot *lot, const pq_pair_window *window,
                      const pq_chunk *matches, pq_error *error);

  /* For some build rows: 0 if whether it is marked is as wanted, and else PQ_MISSING_ROW. */
  pq_status (*read_marks)(const pq_backend_call *call, const pq_join_index *index, uint32_t first,
                          uint32_t count, bool wanted, uint32_t *out, pq_error *error);
} pq_join_methods;

#endif
