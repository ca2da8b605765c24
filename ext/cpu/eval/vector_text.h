/* The functions of texts, and LIKE and GLOB, on a whole chunk. */
#ifndef PQ_CPU_EVAL_VECTOR_TEXT_H
#define PQ_CPU_EVAL_VECTOR_TEXT_H

#include "cpu/eval/vector.h"
#include "job/fallback.h"

/* Whether the step is one of those, and no operand has to be converted first. */
bool pq_vector_text_takes(const pq_step *step, const pq_register operands[3]);

/* Fills the cells and the types of *out, whose texts the stepper holds. */
pq_status pq_vector_text(pq_stepper *stepper, const pq_step *step, const pq_register operands[3],
                         size_t count, pq_register *out, pq_error *error);

#endif
