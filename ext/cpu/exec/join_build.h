/* Those of the CPU's join methods that work on the build side. See job/join_methods.h. */
#ifndef PQ_CPU_EXEC_JOIN_BUILD_H
#define PQ_CPU_EXEC_JOIN_BUILD_H

#include "job/join_methods.h"

pq_status pq_cpu_measure_keys(const pq_backend_call *call, const pq_column *column,
                              uint32_t row_count, pq_integer_range *out, pq_error *error);
pq_status pq_cpu_fill_filter(const pq_backend_call *call, const pq_column *column,
                             uint32_t row_count, const pq_key_filter *filter, pq_error *error);
pq_status pq_cpu_insert_rows(const pq_backend_call *call, const pq_join_index *index,
                             bool *has_duplicates, pq_error *error);
pq_status pq_cpu_group_rows(const pq_backend_call *call, const pq_join_index *index,
                            uint32_t *spare, pq_error *error);

#endif
