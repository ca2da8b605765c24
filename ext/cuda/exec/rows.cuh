/* The steps from which the GPU's operators are made. Evaluating a program, or joining some chunks
 * end to end, gives rows whose strings lie elsewhere. Grouping and sorting choose among those, and
 * packing gathers what they chose into a chunk. Every pointer is a device address unless it says
 * otherwise. */
#ifndef PQ_CUDA_EXEC_ROWS_CUH
#define PQ_CUDA_EXEC_ROWS_CUH

#include "cuda/exec/workspace.cuh"

using pq_word = unsigned long long; /* as atomics want it */

/* What became of a row. It is PQ_ROW_LONG only between the evaluator's two passes. */
enum pq_row_flag : uint8_t {
  PQ_ROW_DROPPED,
  PQ_ROW_KEPT = 1,
  PQ_ROW_DEFERRED = 2,
  PQ_ROW_LONG = 4
};

/* What the kept rows of a column hold. */
struct pq_survey {
  uint32_t type_mask;
  uint32_t is_summed; /* only then are the digits found that its numbers reach */
  uint32_t first_digit, end_digit;
};

struct pq_device_rows {
  const pq_column *columns;
  const pq_column *on_host; /* a copy of those descriptors */
  const pq_survey *surveys; /* on the host; NULL for the rows of chunks */
  uint8_t *flags;           /* a pq_row_flag for each row; NULL if all are kept */
  uint32_t column_count, row_count;

  __device__ bool keeps(uint32_t row) const { return !flags || flags[row] == PQ_ROW_KEPT; }
};

/* Some of the rows: those listed, or with NULL those from `first` on. */
struct pq_row_list {
  const uint32_t *rows;
  uint32_t first, count;

  __device__ uint32_t operator[](uint32_t index) const {
    return rows ? rows[index] : first + index;
  }
};

/* For kernels whose threads take rows in turn: enough blocks to fill a GPU, and no more. */
inline uint32_t pq_row_blocks(uint64_t rows) {
  constexpr uint64_t MOST = 1024;
  uint64_t blocks = (rows + 4 * PQ_THREADS - 1) / (4 * PQ_THREADS);
  return static_cast<uint32_t>(blocks < MOST ? blocks : MOST);
}

/* For kernels with a thread for each item. */
inline uint32_t pq_item_blocks(uint64_t items) {
  return static_cast<uint32_t>((items + PQ_THREADS - 1) / PQ_THREADS);
}

__device__ inline uint32_t pq_thread_number() { return blockIdx.x * PQ_THREADS + threadIdx.x; }
__device__ inline uint32_t pq_thread_count() { return gridDim.x * PQ_THREADS; }

/* ---- evaluate.cu */

struct pq_evaluated {
  pq_device_rows rows;
  uint32_t deferred_count; /* of rows for which a step or a reader gave PQ_CELL_FALLBACK */
};

/* The outputs of a program, which has the reduction's readers, for some of its rows. */
pq_evaluated pq_evaluate_rows(pq_workspace &space, const pq_reduction &reduction,
                              const pq_program &program, pq_row_list chosen,
                              uint64_t *room_per_row);

/* ---- compact.cu */

/* The rows, in order, whose flags have any of these bits. With `places`, it is set for each of
 * those rows to its place in the list. */
pq_row_list pq_compact_rows(pq_workspace &space, const uint8_t *flags, uint32_t row_count,
                            uint8_t bits, uint32_t *places = nullptr);

/* ---- concatenate.cu */

/* The first columns of a list of chunks. */
pq_device_rows pq_concatenate(pq_workspace &space, const pq_chunk *chunks, uint32_t column_count);

/* ---- pack.cu */

/* Where one column of a new chunk comes from. A plane has a word for each copy of each group. */
struct pq_column_source {
  enum : uint32_t {
    LISTED, /* `from`, in the rows of the list */
    BEST,   /* `from`, in the row before that which the plane names; 0 stands for NULL */
    PLANES, /* a plane for each digit of `from`, of which only the description is used */
  } kind;
  pq_column from, to;
  const pq_word *planes;
};

/* The sources are on the host, and have all but `to` set. Gives NULL for no rows. */
pq_chunk *pq_pack_columns(pq_workspace &space, pq_column_source *sources, uint32_t column_count,
                          pq_row_list chosen, uint32_t copy_count = 1);

/* Likewise, from columns whose descriptors are on the host. */
pq_chunk *pq_pack_rows(pq_workspace &space, const pq_column *columns, uint32_t column_count,
                       pq_row_list chosen);

/* ---- record.cu */

/* The keeper pays for the record's buffer. */
void pq_make_record(pq_workspace &space, const pq_device_rows &rows, pq_record &record);

/* ---- rank.cu */

/* The columns that ranking adds to a chunk of counted values. */
pq_chunk *pq_rank_values(pq_workspace &space, const pq_chunk *counted);

/* ---- group.cu, states.cu and sort.cu */

/* Which group each row is in. */
struct pq_group_numbers {
  const uint32_t *of_rows; /* NULL if there is one group; undefined for a row that is not kept */
  pq_row_list firsts;      /* for each group, a row that has its keys */
};

/* `keys` is on the host. */
pq_group_numbers pq_find_groups(pq_workspace &space, const pq_device_rows &rows,
                                const uint32_t *keys, uint32_t key_count);

/* Aggregate a program's outputs; or if they come from chunks, merge partial groups. */
pq_chunk *pq_aggregate_rows(pq_workspace &space, const pq_device_rows &rows,
                            const pq_grouping &grouping);

/* The first rows in the ordering, up to its limit. */
pq_row_list pq_sort_rows(pq_workspace &space, const pq_device_rows &rows, pq_row_list chosen,
                         const pq_ordering &ordering);

#endif
