/* Comparing text under a collation of expr/collation.h, on the host. */
#ifndef PQ_VALUE_COLLATE_H
#define PQ_VALUE_COLLATE_H

#include "expr/collation.h"

/* The name that SQLite knows it by. */
const char *pq_collation_name(pq_collation collation);

/* Below, at or above 0, as memcmp() gives. It reads nothing past the texts. */
int pq_collate(pq_collation collation, const uint8_t *a, uint32_t a_size, const uint8_t *b,
               uint32_t b_size);

#endif
