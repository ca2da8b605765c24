/* Key filters over whole vectors. */
#ifndef PQ_CPU_EVAL_VECTOR_KEYS_H
#define PQ_CPU_EVAL_VECTOR_KEYS_H

#include "cpu/eval/vector.h"
#include "expr/key_filter.h"

/* List the rows whose values pass a filter that has words, and count them. */
uint32_t pq_vector_filter_keys(const pq_key_filter *shared, const pq_register *keys, uint32_t count,
                               uint32_t *passed);

#endif
