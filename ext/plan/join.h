/* What a hash join is asked to do. Its build side is read whole and indexed by its keys. Its probe
 * side then streams past the index, and each row finds its matches there. */
#ifndef PQ_PLAN_JOIN_H
#define PQ_PLAN_JOIN_H

#include "expr/program.h"

/* A join gives pairs of a probe row and a build row. They come in the order of the probe rows, and
 * for each of those in the order of the build rows. Pairs that lack a probe row come last, in the
 * order of the build rows. The columns of a missing row are NULL. */
typedef enum pq_join_kind {
  PQ_JOIN_INNER, /* the pairs that match */
  PQ_JOIN_LEFT,  /* those, and each probe row that has no match */
  PQ_JOIN_RIGHT, /* those of an inner join, and each build row that has no match */
  PQ_JOIN_FULL,
  PQ_JOIN_FIRST, /* each probe row once, with its first match if it has one */
  PQ_JOIN_MARK,  /* each build row once. Of the probe side only PQ_JOIN_HAS_PROBE_ROW is read */
} pq_join_kind;

/* Beside the columns of its sides, a pair has these two. Each is NULL if that row is missing, and
 * else some integer. A semi join or an anti join is a FIRST or a MARK that is filtered by one. */
#define PQ_JOIN_HAS_PROBE_ROW (UINT32_MAX - 2)
#define PQ_JOIN_HAS_BUILD_ROW (UINT32_MAX - 3)

#define PQ_NO_KEY_FILTER UINT32_MAX

/* Key i is column i of both sides. The planner has applied affinity and collation, so keys match if
 * pq_cell_equal() says so. */
typedef struct pq_join_key {
  bool matches_null; /* as with IS; else a row whose key is NULL has no match */
  uint8_t tick;      /* a pq_tick, if it is a time's PQ_OP_SORT_KEY with that `count` */

  /* The number, within the statement, of the key filter that the join makes from this key's values
   * on the build side, before it starts its probe side. Only queries on that side use it. */
  uint32_t filter;
} pq_join_key;

/* A key filter that comes from a comparison such as `probe.x > build.y`. It passes the values that
 * are not below the least y, or if it is an upper limit, not above the greatest. */
typedef struct pq_join_limit {
  uint32_t filter;
  uint32_t column; /* of the build side */
  bool is_upper;
  uint8_t tick; /* if it is a pq_tick: the column has sort keys of times, and the filter is given
                   counts */
} pq_join_limit;

enum { PQ_MOST_LIMIT_ROWS = 1 << 16 }; /* with more build rows, it passes every value */

/* The columns of a pair are numbered from the probe side's first to the build side's last. */
typedef struct pq_join {
  pq_join_kind kind;
  const pq_join_key *keys;
  uint32_t key_count; /* with none, every pair has equal keys */
  const pq_join_limit *limits;
  uint32_t limit_count;
  bool is_sorted_back; /* its block sorts the rows into the order of its one inner member */

  /* What a pair with equal keys must also meet to match. It has no steps if there is nothing more,
   * as in every inner join, whose query filters the pairs instead. Its two outputs are
   * PQ_JOIN_HAS_PROBE_ROW and PQ_JOIN_HAS_BUILD_ROW. */
  pq_program condition;
  const uint32_t *condition_columns; /* for each of its readers */
} pq_join;

/* Says that a scan needs only the rows whose value in a column passes a key filter: as it is, or
 * for a time in the form of the key. So the scan may prune by the filter's bounds. The program has
 * a step for the filter too. */
typedef struct pq_key_bound {
  uint32_t filter;
  uint32_t column; /* of the table, and among those read; or PQ_COLUMN_ROWID */
} pq_key_bound;

#endif
