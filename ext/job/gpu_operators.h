/* What the GPU does for a query, beside decoding. Each call queues its kernels on a stream of its
 * own, and returns when they are done. Chunks stay on the device unless they are fetched. */
#ifndef PQ_JOB_GPU_OPERATORS_H
#define PQ_JOB_GPU_OPERATORS_H

#include "job/join_methods.h"
#include "job/record.h"
#include "job/reduction.h"
#include "job/unnest_methods.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What comes of a reduction. The caller frees the chunks. */
typedef struct pq_gpu_product {
  /* For each sink, its partial groups or its rows; NULL for none. With a limit, the rows are only
   * the first so many in the ordering. */
  pq_chunk **chunks;

  /* The rows that are left for the host, with a column for each reader; or NULL. They are those
   * that need SQLite, or if the order of the rows must be kept, all that may be in the result. */
  pq_chunk *deferred;
  uint32_t fallback_count; /* of rows that need SQLite */

  uint64_t room_per_row; /* for text that steps make: a guess, and afterwards what was needed */
} pq_gpu_product;

typedef struct pq_gpu_operators {
  /* PQ_FOR_HOST if a column has a value that only the host can read. An overflow that reaches an
   * output or a condition is PQ_INVALID. */
  pq_status (*reduce)(const pq_backend_call *call, const pq_reduction *reduction,
                      pq_gpu_product *product, pq_error *error);

  /* Make one chunk of a list: of its merged groups, or of its sorted rows up to the limit. */
  pq_status (*merge)(const pq_backend_call *call, const pq_grouping *shape, const pq_chunk *chunks,
                     pq_chunk **out, pq_error *error);
  pq_status (*sort)(const pq_backend_call *call, const pq_ordering *ordering,
                    const pq_chunk *chunks, pq_chunk **out, pq_error *error);

  /* Make a chunk of the columns that ranking adds to counted values: see job/grouping.h. It takes
   * no more memory than merging them did. */
  pq_status (*rank)(const pq_backend_call *call, const pq_chunk *counted, pq_chunk **out,
                    pq_error *error);

  /* Copy rows of a chunk to the host, on the job's account: as many from `first` on as take about
   * `size` bytes, and at least one. Or copy a whole chunk to the device. */
  pq_status (*fetch)(const pq_backend_call *call, const pq_chunk *chunk, uint32_t first,
                     uint64_t size, pq_chunk **out, pq_error *error);
  pq_status (*send)(const pq_backend_call *call, const pq_chunk *chunk, pq_chunk **out,
                    pq_error *error);

  /* Make one chunk of a list, with its rows in order. */
  pq_status (*concatenate)(const pq_backend_call *call, const pq_chunk *chunks, pq_chunk **out,
                           pq_error *error);

  /* Fill a record from the first columns of a list. The keeper pays for its buffer, which the
   * caller gives back also after a failure. */
  pq_status (*make_record)(const pq_backend_call *call, const pq_chunk *chunks, pq_record *record,
                           pq_error *error);

  /* Memory on the device, which the keeper pays for. */
  pq_status (*allocate)(const pq_backend_call *call, uint64_t size, pq_buffer *out,
                        pq_error *error);
  const pq_join_methods *joins;
  const pq_unnest_methods *unnests;
} pq_gpu_operators;

/* What merging or sorting takes for each row: so many bytes, and so many copies of its columns. */
enum { PQ_GPU_COMBINED_ROW_SIZE = 24, PQ_GPU_COMBINED_COPIES = 3 };
#define PQ_GPU_MOST_ROWS ((uint64_t)1 << 30)

#ifdef __cplusplus
}
#endif
#endif
