/* What compiling and running a statement need from SQLite and from the connection. */
#ifndef PQ_PLAN_HOST_H
#define PQ_PLAN_HOST_H

#include "catalog/snapshot.h"
#include "job/fallback.h"
#include "scan/filter/condition.h"
#include "sql/token.h"

/* A table that a statement names in FROM, and that is none of its own CTEs. */
typedef struct pq_table_name {
  pq_token schema; /* PQ_TOKEN_END if there is none */
  pq_token name;
  bool is_call;
  const pq_token *arguments; /* of a call; each is a string literal */
  uint32_t argument_count;
  void *view; /* the handle of the view whose text names it; NULL for the statement's own text */
} pq_table_name;

typedef enum pq_base_kind {
  PQ_BASE_PARQUET,
  PQ_BASE_ORDINARY, /* SQLite reads its rows for us */
  PQ_BASE_VIEW,
} pq_base_kind;

typedef struct pq_ordinary_column {
  const char *name;
  const char *declared;  /* "" for none. It gives the affinity, by SQLite's rules for that */
  const char *collation; /* its name */
  bool is_hidden;
} pq_ordinary_column;

/* What such a name stands for. All of it belongs to the host, and outlives the compiled query. */
typedef struct pq_base_table {
  pq_base_kind kind;
  void *handle; /* the host's own */

  const pq_table *table; /* for Parquet */

  /* For an ordinary table. Column number `column_count` is its rowid, if it has one. A view has
   * only the names, and only if it was created with a list of them. */
  const pq_ordinary_column *columns;
  uint32_t column_count;
  bool has_rowid;
  uint64_t row_count; /* an estimate */

  const char *select; /* the text of a view */
} pq_base_table;

/* For compiling. */
typedef struct pq_query_host {
  pq_fallback *fallback; /* for literals that are REAL, and for constant parts of expressions */
  void (*convert)(pq_affinity affinity, pq_value *value); /* for the conditions */

  /* PQ_DECLINED, with the reason, if only SQLite can read the table or say what is wrong. */
  pq_status (*find_table)(void *context, const pq_table_name *name, pq_base_table *out,
                          pq_error *error);

  /* Whether the connection's function of this name, in lower case, is still SQLite's or our own.
   * Likewise for "binary", "nocase", "rtrim" and our own collations. */
  bool (*is_builtin)(void *context, const char *name);
  bool (*is_builtin_collation)(void *context, const char *name);

  /* The value of the parameter that is written at this place, which is copied. It may give
   * PQ_DECLINED. If it is NULL, the engine declines every parameter. */
  pq_status (*parameter)(void *context, pq_token token, pq_cell *out, pq_error *error);
  void *context;
  bool is_utf16; /* the database sorts text otherwise than we do */

  /* SQLite will read the result in the place of a subquery, so it must be just that */
  bool is_part;
  bool ignores_affinity; /* of the result, since nothing compares its values */
  bool wants_only_names; /* of the result: the plan will not be run */

  /* A result column whose forecast is a date or a timestamp may have an INTEGER in place of the
   * text, which counts the ticks of that type. */
  bool takes_ticks;
  pq_dialect dialect;
} pq_query_host;

/* For running. These are called only on the thread that asks for the statement's rows. */
typedef struct pq_table_access {
  /* That of a Parquet table, as for a scan. It lasts as long as the run. */
  pq_status (*snapshot)(void *context, void *handle, pq_snapshot **out, pq_error *error);

  /* Read these columns of an ordinary table, which may be none. The cells of a row last until the
   * next call, and their strings have no padding. *out is NULL after the last row. */
  pq_status (*open_rows)(void *context, void *handle, const uint32_t *columns, uint32_t count,
                         void **cursor, pq_error *error);
  pq_status (*next_row)(void *cursor, const pq_cell **out, pq_error *error);
  void (*close_rows)(void *cursor);
  void *context;
} pq_table_access;

#endif
