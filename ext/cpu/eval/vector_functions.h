/* CAST, the bit operators, round() and the math functions of whole vectors of numbers. */
#ifndef PQ_CPU_EVAL_VECTOR_FUNCTIONS_H
#define PQ_CPU_EVAL_VECTOR_FUNCTIONS_H

#include "cpu/eval/vector.h"

/* False, with nothing made, for any other step, or if it must go a row at a time. */
bool pq_vector_function(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                        pq_register *out);

#endif
