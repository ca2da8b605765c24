/* A SELECT over one table, compiled to stages. docs/query.md is the specification. */
#ifndef PQ_PLAN_QUERY_H
#define PQ_PLAN_QUERY_H

#include "catalog/table.h"
#include "expr/order.h"
#include "expr/outcome.h"
#include "job/fallback.h"
#include "job/grouping.h"
#include "scan/filter/condition.h"
#include "sql/query_limits.h"

/* What reader i of stage 0 reads. */
typedef struct pq_query_input {
  uint32_t column;  /* of the table, or PQ_COLUMN_ROWID or PQ_COLUMN_FILE */
  uint8_t url_mode; /* a pq_url_mode: not NONE for the readers of PQ_OP_READ_URL, whose `count` is
                       that mode too. A column has at most one such reader */
  uint8_t tick;     /* a pq_tick, if a time is to be read as a count of those */
} pq_query_input;

/* What reader i of a later stage reads from a finished group. The numbers are those of a group's
 * columns: its keys, and then its states. */
typedef struct pq_outcome {
  pq_outcome_kind kind;
  uint32_t column; /* for the sums and what follows them, a PQ_STATE_SUM */
  uint32_t count;  /* for those: the PQ_STATE_COUNT of the same input */
  uint32_t reals;  /* for PQ_OUTCOME_MIXED_SUM: its PQ_STATE_COUNT_REALS */
} pq_outcome;

/* A source, a program that filters its rows and computes from them, and the sinks of those.
 *
 * Stage 0 reads the scan. Every later stage reads the groups of the groupings that target it, all
 * of which belong to earlier stages. The last stage has no groupings: its rows are the result. */
typedef struct pq_stage {
  pq_program program;
  const pq_outcome *outcomes; /* for each reader; NULL in stage 0 */
  const pq_grouping *groupings;
  uint32_t grouping_count;
} pq_stage;

typedef struct pq_query_column {
  const char *name;     /* as SQLite would name it in a subquery; unique under case folding */
  const char *declared; /* that of a bare column, else "" as a rule */
  pq_type type;         /* that of the column whose values it has, if any: it gives the collation */
} pq_query_column;

/* A result column that is sorted as the INTEGER form of a time. This step makes its text. */
typedef struct pq_late_text {
  pq_cell format; /* the step's operand b */
  pq_step step;
  uint32_t column;
} pq_late_text;

typedef struct pq_query {
  pq_table *table;
  pq_query_column *columns;
  uint32_t column_count;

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
   * With no terms the rows come in stored order; then there is one stage, or the last reads a
   * single group. */
  const pq_sort_term *terms;
  uint32_t term_count;
  uint64_t offset, limit; /* the limit may be 0 or PQ_NO_LIMIT */
  const pq_late_text *late_texts;
  uint32_t late_text_count;

  /* NULL unless this plan takes risks: it has rewrites that a rare value defeats. A step then fails
   * with PQ_INVALID before any row is delivered, and the plan without them is run instead. */
  struct pq_query *cautious_plan;
  pq_arena arena; /* holds all but the table */
} pq_query;

/* A type that none of the column's values has. */
static inline pq_cell_type pq_fault_type(const pq_table_column *column) {
  return column->type.kind == PQ_TYPE_BLOB ? PQ_CELL_TEXT : PQ_CELL_BLOB;
}

/* What compiling needs from SQLite. */
typedef struct pq_query_host {
  pq_fallback *fallback; /* for literals that are REAL, and for constant parts of expressions */
  void (*convert)(pq_affinity affinity, pq_value *value); /* for the conditions */
  /* Takes over *options, as pq_table_open() does. */
  pq_status (*open_table)(void *context, const char *path, pq_options *options, pq_table **out,
                          pq_error *error);
  /* Whether the connection's function of this name, in lower case, is still SQLite's or our own. */
  bool (*is_builtin)(void *context, const char *name);
  void *context;
  bool is_utf16; /* the database sorts text otherwise than we do */
  pq_dialect dialect;
} pq_query_host;

/* `options` are a table's. A refusal is PQ_INVALID, and gives the construct and its position. The
 * caller frees *out with pq_query_free(). */
pq_status pq_query_compile(const char *sql, const char *options, const pq_query_host *host,
                           pq_query **out, pq_error *error);
void pq_query_free(pq_query *query); /* accepts NULL */

#endif
