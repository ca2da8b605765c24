/* A hash join's loops on the CPU. Each divides its rows among the statement's threads. */
#ifndef PQ_CPU_EXEC_JOIN_H
#define PQ_CPU_EXEC_JOIN_H

#include "job/join_methods.h"

extern const pq_join_methods pq_cpu_joins;

#endif
