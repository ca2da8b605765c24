/* Ranking counted values on the host: see job/grouping.h. They go through a sort, which can spill.
 * A group may be far larger than memory, so its total must be known before its values are read.
 * Each group therefore gets a heading, a row with the value NULL and the total as its count, which
 * the sort puts before the values. */
#ifndef PQ_CPU_EXEC_RANKS_H
#define PQ_CPU_EXEC_RANKS_H

#include "cpu/exec/groups.h"

/* Empty the aggregation, and visit its groups with their two further columns, on this
 * thread. The headings are among them, each with a rank that is past its group's last. */
pq_status pq_cpu_rank(pq_groups *counted, pq_group_visitor *visit, void *context, pq_error *error);

#endif
