/* Those of the GPU's join methods that work on the build side. See job/join_methods.h. */
#ifndef PQ_CUDA_EXEC_JOIN_BUILD_CUH
#define PQ_CUDA_EXEC_JOIN_BUILD_CUH

#include "cuda/exec/rows.cuh"

pq_status pq_cuda_measure_keys(const pq_backend_call *call, const pq_column *column,
                               uint32_t row_count, pq_integer_range *out, pq_error *error);
pq_status pq_cuda_fill_filter(const pq_backend_call *call, const pq_column *column,
                              uint32_t row_count, const pq_key_filter *filter, pq_error *error);
pq_status pq_cuda_insert_rows(const pq_backend_call *call, const pq_join_index *index,
                              bool *has_duplicates, pq_error *error);
pq_status pq_cuda_group_rows(const pq_backend_call *call, const pq_join_index *index,
                             uint32_t *spare, pq_error *error);

/* The index, with the descriptors of its keys on the device. */
inline pq_join_index pq_upload_keys(pq_workspace &space, pq_join_index index) {
  index.keys = space.upload(index.keys, index.key_count);
  return index;
}

__device__ inline pq_index_slot pq_slot_of(const pq_join_index &index, const pq_column *keys,
                                           uint32_t row) {
  if (index.is_direct) return pq_direct_slot(&index, pq_column_at(keys, row));
  return pq_hashed_slot(&index, pq_keys_hash(index.seed, keys, index.key_count, row));
}

#endif
