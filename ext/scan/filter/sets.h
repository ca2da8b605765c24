/* Making and combining the conditions that are sets of values. New edges are put in the arena, and
 * false means that memory is short. */
#ifndef PQ_SCAN_FILTER_SETS_H
#define PQ_SCAN_FILTER_SETS_H

#include "format/arena.h"
#include "scan/filter/condition.h"

/* Narrow *into to what is in `other` too. */
bool pq_set_intersect(pq_arena *arena, pq_condition *into, const pq_condition *other);

/* Replace a set with its complement, for NULL too. */
void pq_set_invert(pq_condition *set);

/* Give *set the edges around these values, which are sorted in place and may repeat. */
bool pq_set_of_points(pq_arena *arena, pq_literal *points, size_t count, pq_condition *set);

#endif
