/* Equality under a collation that is not the column's own, as in `b.name = a.name COLLATE NOCASE`.
 * A text is folded into a digest, which all texts that equal it share. Other texts may share it
 * too, so whoever finds rows by it must have them compared again. */
#ifndef PQ_EXEC_LOOKUP_FOLDING_H
#define PQ_EXEC_LOOKUP_FOLDING_H

#include "scan/filter/condition.h"

uint64_t pq_fold(pq_folding folding, const uint8_t *text, size_t size);

/* As pq_condition_subject(), and then text is replaced by its digest if the condition folds it. */
pq_literal pq_folded_subject(const pq_condition *condition, pq_value *cell);

#endif
