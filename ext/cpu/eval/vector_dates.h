/* Date functions of whole vectors. */
#ifndef PQ_CPU_EVAL_VECTOR_DATES_H
#define PQ_CPU_EVAL_VECTOR_DATES_H

#include "cpu/eval/vector.h"

/* PQ_OP_DATE_CALL. False, with nothing made, if it must go a row at a time. */
bool pq_vector_date_call(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                         pq_register *out);

#endif
