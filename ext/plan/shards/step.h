/* A statement that several processes run between them, in three kinds of step. Each compiles the
 * same text over the same list of files, and so has the same plan.
 *
 *   plan      lists the files, and weighs those of the largest table
 *   partial   runs the plan from the scan of that table up to its cut, over one shard: a range of
 *             those files. It writes what the cut's first stage has made, and gives no rows
 *   final     runs the plan with what all the shards wrote in the place of the cut's source
 *
 * The shards are in the order of their files, so their rows come together in the order of one scan.
 * A scan that is no query has only the first two steps, and there a partial step gives its rows. */
#ifndef PQ_PLAN_SHARDS_STEP_H
#define PQ_PLAN_SHARDS_STEP_H

#include "catalog/manifest.h"
#include "plan/query.h"

typedef enum pq_step_kind { PQ_STEP_PLAN, PQ_STEP_PARTIAL, PQ_STEP_FINAL } pq_step_kind;

/* What a partial step writes: see exec/shards/partial_format.h. */
typedef struct pq_partial {
  uint8_t *bytes;
  size_t size, capacity;
} pq_partial;

/* The Python package has a copy of this layout. It must outlive the run of its step. */
typedef struct pq_shard_step {
  uint32_t kind; /* a pq_step_kind */

  /* The plan step sets these, and the others are given the first two. */
  pq_manifest manifest;
  uint64_t fingerprint;
  uint64_t *weights; /* for each file to be shared out: its bytes, or 0 if it will not be read */
  uint32_t file_count;
  bool takes_risks; /* after a PQ_INVALID in any step, all must be run again with `is_cautious` */
  bool is_refused;  /* it failed because the statement cannot be split */

  bool is_cautious;

  /* Of a partial step. */
  uint32_t number, first_file, end_file;
  bool is_last;
  pq_partial output;

  /* Of the final step: the outputs of all the shards, in order. */
  const pq_partial *partials;
  uint32_t partial_count;
} pq_shard_step;

/* Before any table is opened with these settings: make them list files as the step has it. */
pq_status pq_shard_step_start(pq_shard_step *self, pq_settings *settings, pq_error *error);

/* Take the plan step of a scan that is no query. */
pq_status pq_shard_step_plan_scan(pq_shard_step *self, const pq_table *table, pq_error *error);

/* Take the plan step of a statement, or change its plan into that of another step. PQ_DECLINED,
 * with the reason, if it cannot be split. */
pq_status pq_shard_step_apply(pq_shard_step *self, pq_query *root, pq_error *error);

/* Free what the step has made. */
void pq_shard_step_free(pq_shard_step *self);

/* Where the positions of a source's rows start, so that they ascend from shard to shard. */
static inline uint64_t pq_first_position(const pq_query *query) {
  return query->shard ? (uint64_t)query->shard->number << 40 : 0;
}

#endif
