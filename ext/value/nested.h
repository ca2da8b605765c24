/* Nested values as JSON. */
#ifndef PQ_VALUE_NESTED_H
#define PQ_VALUE_NESTED_H

#include "value/json.h"
#include "value/shape.h"

/* Check that the leaves of a top-level field agree, in these rows, on the groups that they share.
 * Only then may the rows be read through a shape, which trusts one leaf for all. `leaves` and
 * `arrays` have one for each leaf under the field. */
pq_status pq_nested_check(const pq_node *const *leaves, const pq_array *arrays, uint32_t leaf_count,
                          size_t first_row, size_t end_row, pq_error *error);

/* The value in a slot, null or not. */
bool pq_nested_write(pq_json *json, const pq_shape *shape, size_t slot);

/* A size that the JSON of a run of slots has at least, found without writing it. */
uint64_t pq_nested_least_size(const pq_shape *shape, size_t first, size_t end);

#endif
