/* What one step makes of one row's operands. */
#ifndef PQ_DECODE_APPLY_H
#define PQ_DECODE_APPLY_H

#include "decode/program.h"

/* For PQ_OP_ADD up to PQ_OP_COALESCE. Never hard, unless an operand is. */
PQ_SHARED pq_cell pq_apply_simple(const pq_step *step, const pq_cell *constants, pq_cell a,
                                  pq_cell b, pq_cell c);

/* For those after it. PQ_CELL_HARD wherever SQLite's answer is not certain: it varies with its
 * version or its build, or is an error, or needs a REAL to be read from text or written as text. */
PQ_SHARED pq_cell pq_apply_other(const pq_step *step, pq_cell a, pq_cell b, pq_cell c,
                                 pq_room *room);

#endif
