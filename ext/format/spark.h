/* Spark's hybrid calendar (decode/rebase.h): which column chunks are in it, and what becomes of
 * their statistics. Code outside ext/format sees only rebased bounds. */
#ifndef PQ_FORMAT_SPARK_H
#define PQ_FORMAT_SPARK_H

#include "format/metadata.h"
#include "format/statistics.h"

/* The last step of parsing a footer: set each chunk's `rebase`, and rebase its statistics. */
pq_status pq_spark_mark_chunks(pq_file *file, pq_error *error);

/* Rebase both pairs of bounds where they lie, which must be in `bytes`. A bound is widened, and
 * marked as inexact, where a value between the two could otherwise end up outside them. */
void pq_spark_rebase_bounds(pq_rebase rebase, uint8_t *bytes, pq_statistics *statistics);

/* The stored counts that rebase to `count`, and how many there are. Not for INT96. */
unsigned pq_spark_stored_counts(pq_rebase rebase, int64_t count, int64_t out[static 2]);

#endif
