/* A query's program on the GPU. One kernel gives each row its outputs, as cells. Then, for each
 * grouping, rows find their groups in a hash table, add themselves to those groups' sums, and the
 * groups are written as records. Every pointer in these descriptors is a device address. */
#ifndef PQ_CUDA_REDUCE_CUH
#define PQ_CUDA_REDUCE_CUH

#include "cuda/runner.cuh"
#include "job/reduction.h"

constexpr uint32_t PQ_DROPPED = UINT32_MAX; /* in place of a row's number */

/* What the host waits for. Zeros to begin with. */
struct pq_findings {
  unsigned long long room_used;  /* past the room's size, if that was too small */
  unsigned long long byte_count; /* of the records' strings */
  uint32_t group_count;
  uint32_t needs_fallback, has_overflow;
};

struct pq_evaluation {
  pq_program program;
  const pq_stretch *stretches;
  const pq_reader *readers;
  uint32_t stretch_count, row_count;
  pq_cell *outputs; /* output k of row i is at k * row_count + i */
  uint32_t
      *leaders;  /* for each row: PQ_DROPPED; or, once grouped, the row that stands for its group */
  uint8_t *room; /* for the text that steps make */
  uint64_t room_size;
  pq_findings *findings;
};

/* One grouping of those rows. A few groups would have every thread add to the same words, so then
 * each has several copies of its sums, which are added up at the end. */
struct pq_tabulation {
  pq_grouping shape;
  bool keeps_rows;
  uint32_t *table;   /* twice the rows: a leader plus 1, or 0 */
  uint32_t *numbers; /* for each row that is a leader: its group */
  uint32_t *firsts;  /* for each group: its leader */

  uint32_t group_count, copy_count; /* the second is a power of 2 */
  unsigned long long *sums;         /* zeros to begin with; by word, then group, then copy */
  uint8_t *records;
  uint64_t *string_starts; /* for each group */
};

/* The words of sums for each copy of a group. */
inline uint64_t pq_sum_words(const pq_grouping &shape) {
  return shape.extreme_count + 4ULL * shape.total_count + shape.count_count;
}

/* For kernels whose threads take rows in turn: enough blocks to fill a GPU, and no more. */
inline uint32_t pq_row_blocks(uint64_t rows) {
  constexpr uint64_t MOST = 1024;
  uint64_t blocks = (rows + 4 * PQ_THREADS - 1) / (4 * PQ_THREADS);
  return static_cast<uint32_t>(blocks < MOST ? blocks : MOST);
}

void pq_evaluate_rows(const pq_evaluation &rows, pq_runner &runner);
void pq_find_groups(const pq_evaluation &rows, const pq_tabulation &groups, pq_runner &runner);
void pq_write_records(const pq_evaluation &rows, const pq_tabulation &groups, pq_runner &runner);

/* Copy the records' strings to `out`, and point their cells at where `out` will be on the host. */
void pq_pack_strings(const pq_tabulation &groups, uint8_t *out, const uint8_t *on_host,
                     pq_runner &runner);

/* All of those, and the host's part between them. *room_per_row is what the last batch needed. */
void pq_reduce(const pq_reduction &reduction, uint64_t *room_per_row, pq_runner &runner);

#endif
