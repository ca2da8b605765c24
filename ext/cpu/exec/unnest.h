/* The CPU's loops over nested arrays. */
#ifndef PQ_CPU_EXEC_UNNEST_H
#define PQ_CPU_EXEC_UNNEST_H

#include "job/unnest_methods.h"

extern const pq_unnest_methods pq_cpu_unnests;

#endif
