/* A SELECT, compiled to a tree of queries. Each query has one source of rows, and stages that
 * filter, compute, group and sort them. docs/query.md is the specification. */
#ifndef PQ_PLAN_QUERY_H
#define PQ_PLAN_QUERY_H

#include "catalog/table.h"
#include "expr/order.h"
#include "expr/outcome.h"
#include "job/fallback.h"
#include "job/grouping.h"
#include "plan/host.h"
#include "plan/join.h"
#include "scan/filter/condition.h"
#include "sql/affinity.h"
#include "sql/query_limits.h"

/* What reader i of stage 0 reads. */
typedef struct pq_query_input {
  /* Of the source, or PQ_COLUMN_ROWID. For a scan it may be PQ_COLUMN_FILE. The rowid of any other
   * source is a number that ascends with its rows. Those sources give each column as it is, so
   * they ignore the next two fields. */
  uint32_t column;
  uint8_t url_mode; /* a pq_url_mode, for a computed column. A column has at most one of those */
  uint8_t tick;     /* a pq_tick, if a time is to be read as a count of those */
} pq_query_input;

/* What reader i of a later stage reads from a finished group. The numbers are those of a group's
 * columns: its keys, and then its states. */
typedef struct pq_outcome {
  uint32_t kind;   /* a pq_outcome_kind */
  uint32_t column; /* for the sums and what follows them, a PQ_STATE_SUM */
  uint32_t count;  /* for those: the PQ_STATE_COUNT of the same input */
  uint32_t other; /* its PQ_STATE_COUNT_REALS for a mixed sum, or PQ_STATE_SQUARES for a variance */
} pq_outcome;

/* A source, a program that filters its rows and computes from them, and the sinks of those.
 *
 * Stage 0 reads the source. Every later stage reads the groups of the groupings that target it, all
 * of which belong to earlier stages. The last stage has no groupings: its rows are the result. */
typedef struct pq_stage {
  pq_program program;
  const pq_outcome *outcomes; /* for each reader; NULL in stage 0 */
  const pq_grouping *groupings;
  uint32_t grouping_count;
  bool reads_ranks; /* its groups are counted values, and are ranked first: see job/grouping.h */
} pq_stage;

/* Of two operands that are compared, the one with the higher rank gives the collation. */
typedef enum pq_collation_rank {
  PQ_HAS_NO_COLLATION,
  PQ_HAS_COLUMN_COLLATION,
  PQ_HAS_EXPLICIT_COLLATION,
} pq_collation_rank;

/* What a result column is expected to hold, for a reader that must choose one type for it before it
 * sees the rows. A vertex's `types` are all that it may be; a forecast leaves out what is rare,
 * such as the REAL that a sum of integers overflows to. So a reader must still check each value. */
typedef struct pq_forecast {
  const pq_type *type; /* of the Parquet columns whose values it has; or NULL */
  uint8_t cell_types;  /* a PQ_TYPE_BIT for each that is usual, besides NULL */
  bool is_guess;       /* the rows are a better guide, as with a column of an ordinary table */
} pq_forecast;

typedef struct pq_query_column {
  const char *name;     /* as SQLite would name it in a subquery; unique under case folding */
  const char *declared; /* that of a bare column, else "" as a rule */
  pq_type type;         /* that of the Parquet column whose values it has, if any */
  pq_collation collation;
  pq_collation_rank rank;
  pq_sql_affinity affinity;
  bool is_cast;
  pq_forecast forecast;
} pq_query_column;

/* A result column that is sorted as the INTEGER form of a time. This step makes its text. */
typedef struct pq_late_text {
  pq_cell format; /* the step's operand b */
  pq_step step;
  uint32_t column;
} pq_late_text;

typedef enum pq_source_kind {
  PQ_SOURCE_SCAN,     /* of a Parquet table */
  PQ_SOURCE_ORDINARY, /* a table that SQLite reads for us */
  PQ_SOURCE_VALUES,
  PQ_SOURCE_QUERIES,  /* the results of the children, one after another */
  PQ_SOURCE_JOIN,     /* of two children: the probe side, and then the build side */
  PQ_SOURCE_PARTIALS, /* what other processes have made of the source and stage 0 */
} pq_source_kind;

/* A query has at least one result column. */
typedef struct pq_query {
  pq_query_column *columns; /* NULL but in the root */
  uint32_t column_count;

  pq_source_kind source;
  const pq_table *table; /* for a scan */
  bool is_repeat;        /* its rows count only where they are joined by rowid to another scan's */
  bool may_renumber;     /* rowids only order its rows: see scan/prune/folders.h */
  void *handle;          /* the host's, of either kind of table */
  const pq_cell *values; /* rows of value_width cells, which may be 0. Their strings are padded */
  uint32_t value_count, value_width;
  struct pq_query **children;
  uint32_t child_count;
  pq_join join;
  const pq_key_bound *bounds;
  uint32_t bound_count;

  uint32_t number;         /* within the statement, from 0 for the root */
  uint32_t parent_count;   /* with several it is run once, and its rows are kept for all of them */
  const char *description; /* one line for EXPLAIN QUERY PLAN and the statistics */
  double estimated_rows;   /* of its result */

  /* The order of its result shows in the statement's. Otherwise its rows may come in any order. */
  bool keeps_order;

  /* Those parts of WHERE that the scan can use. Every column that they name has an input, and a
   * needle with `is_of_copy` one that has a url_mode. The sets among them are exactly the steps
   * before first_unfiltered, unless there are no such steps. Needles are only hints, so the steps
   * that they come from are later. */
  pq_condition *conditions;
  uint32_t condition_count;
  pq_top_hint top; /* what the scan may know of the sort */

  /* NULL, or for each column of the table: whether a value that cannot be read becomes a cell of
   * pq_fault_type(), and does not fail the query. That has a byte of status, and then a message. */
  const bool *defers_faults;

  pq_query_input *inputs; /* for each reader of stage 0 */
  pq_stage *stages;
  uint32_t stage_count;

  /* The first outputs of the last stage are the result's columns, and any others serve the sort.
   * With no terms, a single stage gives its rows in the source's order, and groups come in any. */
  const pq_sort_term *terms;
  uint32_t term_count;
  uint64_t offset, limit; /* the limit may be 0 or PQ_NO_LIMIT */
  const pq_late_text *late_texts;
  uint32_t late_text_count;

  /* NULL, or the step that gives it only a shard of its rows, or the partials: plan/shards/step.h
   */
  struct pq_shard_step *shard;

  /* The rest is set only in the root. */
  struct pq_query *partial_top; /* in a partial step, what is run in place of the root */
  struct pq_query **all;        /* by their numbers */
  uint32_t query_count, filter_count;

  /* NULL unless this plan takes risks: it has rewrites that a rare value defeats. A step then fails
   * with PQ_INVALID before any row is delivered, and the plan without them is run instead. */
  struct pq_query *cautious_plan;
  pq_arena arena; /* holds the whole tree, but not its tables */
} pq_query;

/* The column that tells a source's rows apart, and ascends with them. `table` may be NULL. */
static inline uint32_t pq_position_column(const pq_table *table) {
  return pq_table_is_unnested(table) ? table->derived->position : PQ_COLUMN_ROWID;
}

/* Whether it gives rows as its source does, and neither groups nor sorts them. */
static inline bool pq_query_streams(const pq_query *query) {
  return query->stage_count == 1 && query->term_count == 0;
}

/* Whether it needs all of its source, given whether all of its result is wanted. */
static inline bool pq_query_reads_all(const pq_query *query, bool is_all_wanted) {
  return !pq_query_streams(query) || (is_all_wanted && query->limit == PQ_NO_LIMIT);
}

/* A type that none of the column's values has. */
static inline pq_cell_type pq_fault_type(const pq_table_column *column) {
  return column->type.kind == PQ_TYPE_BLOB ? PQ_CELL_TEXT : PQ_CELL_BLOB;
}

/* Compile the text of a SELECT. PQ_DECLINED says that the engine does not take it, and gives the
 * construct and its position. That is also the status for a mistake in the text, which SQLite is to
 * report. The caller frees *out with pq_query_free(). */
pq_status pq_query_compile(const char *sql, const pq_query_host *host, pq_query **out,
                           pq_error *error);
void pq_query_free(pq_query *query); /* accepts NULL */

#endif
