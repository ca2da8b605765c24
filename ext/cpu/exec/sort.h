/* Putting one thread's rows in order. */
#ifndef PQ_CPU_EXEC_SORT_H
#define PQ_CPU_EXEC_SORT_H

#include "expr/order.h"

enum { PQ_SORT_ROW_SIZE = 32 };

/* Gives the numbers of the rows, of which the first ordering->limit are in order. They lie in
 * `scratch`, which has PQ_SORT_ROW_SIZE bytes for each row. */
const uint32_t *pq_cpu_sort(const pq_ordering *ordering, const pq_column *columns, uint32_t count,
                            void *scratch);

#endif
