/* SELECT ... FROM 'path' [WHERE ...] [GROUP BY ...], compiled. docs/query.md is the specification.
 */
#ifndef PQ_PLAN_QUERY_H
#define PQ_PLAN_QUERY_H

#include "catalog/table.h"
#include "job/fallback.h"
#include "scan/filter/condition.h"
#include "sql/query_limits.h"

/* What reader i of the row program reads. */
typedef struct pq_query_input {
  uint32_t column;  /* of the table, or PQ_COLUMN_ROWID or PQ_COLUMN_FILE */
  uint8_t url_mode; /* a pq_url_mode: not NONE for the readers of PQ_OP_READ_URL, whose `count` is
                       that mode too. A column has at most one such reader */
} pq_query_input;

/* What reader i of the result program reads from a finished record of grouping 0. */
typedef enum pq_outcome_kind {
  PQ_OUTCOME_CELL,  /* a key, a min() or a max(): `index` is among its cells */
  PQ_OUTCOME_COUNT, /* among its counts */
  PQ_OUTCOME_SUM,   /* these three: among its totals */
  PQ_OUTCOME_TOTAL,
  PQ_OUTCOME_AVG,
  PQ_OUTCOME_DISTINCT, /* the grouping, from 1, whose last key is counted */
} pq_outcome_kind;

typedef struct pq_outcome {
  pq_outcome_kind kind;
  uint32_t index;
} pq_outcome;

typedef struct pq_query_column {
  const char *name;     /* as SQLite would name it in a subquery; unique under case folding */
  const char *declared; /* that of a bare column, else "" as a rule */
  pq_type type;         /* that of the column whose values it has, if any: it gives the collation */
} pq_query_column;

typedef struct pq_query {
  pq_table *table;
  pq_query_column *columns;
  uint32_t column_count;

  /* Those parts of WHERE that the scan can use. Every column that they name has an input, and a
   * needle with `is_of_copy` one that has a url_mode. The sets among them are exactly the steps
   * before first_unfiltered. Needles are only hints, so the steps that they come from are later. */
  pq_condition *conditions;
  uint32_t condition_count;

  pq_program rows; /* WHERE, then the outputs */
  pq_query_input *inputs;

  /* Grouping 0 has the keys of GROUP BY and all aggregates but count(DISTINCT). Each further one
   * has those keys, one more, and nothing else. Without aggregates or GROUP BY, `keeps_rows`, and
   * the one grouping's keys are the select list. */
  pq_grouping *groupings;
  uint32_t grouping_count;
  bool keeps_rows;

  pq_program result; /* its outputs are the columns; it has no PQ_OP_KEEP or PQ_OP_READ_URL */
  pq_outcome *outcomes;
  pq_arena arena; /* holds all but the table */
} pq_query;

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
