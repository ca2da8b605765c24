/* What the names in one query's text stand for. A path is opened the first time that it is met, and
 * keeps those columns for as long as the scope lasts. */
#ifndef PQ_SQLITE_QUERY_SCOPE_H
#define PQ_SQLITE_QUERY_SCOPE_H

#include "sqlite/bind/mentions.h"
#include "sqlite/query/slots.h"

/* Who wrote a text. */
typedef struct pq_author {
  const char *schema; /* NULL for the user; else the database that it is stored in */
  bool is_creating;   /* the user is storing it now, so its paths are the user's own */
} pq_author;

/* The values that are bound to ?1, ?2 and so on. */
typedef struct pq_parameters {
  sqlite3_value **values;
  size_t count, capacity;
} pq_parameters;

typedef struct pq_scope {
  pq_connection *connection;
  pq_author author;
  const char *options; /* for paths, and the defaults of calls */

  /* The text is from a statement of parquet_gpu_prepare(), so it means just what it would to
   * SQLite. Its parameters are written as ?N. While their values are NULL, its plans are only
   * estimates. */
  bool is_prepared;
  const pq_parameters *parameters;
  bool takes_ticks; /* as in pq_query_host, if the engine takes the whole text */

  /* Opens a call of parquet_gpu_query() within the text. */
  pq_status (*open_query)(pq_connection *connection, const char *text, const char *options,
                          pq_author author, pq_vtab_source **out, pq_error *error);

  pq_vtab_source **sources; /* those that it has opened */
  size_t source_count, source_capacity;
} pq_scope;

void pq_scope_free(pq_scope *self);

/* Whether it is a call of parquet_gpu() or of parquet_gpu_query(). */
bool pq_mention_is_our_call(const pq_mention *mention);

/* Whether SQLite would need a short form for it: it is such a call, or a path that is no table. */
pq_status pq_scope_is_short_form(const pq_scope *self, const pq_mention *mention, bool *out,
                                 pq_error *error);

/* The source of a path or of one of our calls, which the scope keeps. *out is NULL if the mention
 * is neither. */
pq_status pq_scope_source(pq_scope *self, const pq_mention *mention, pq_vtab_source **out,
                          pq_error *error);

/* Take a slot for what pq_scope_source() gave. */
pq_status pq_scope_slot(pq_scope *self, const pq_mention *mention, pq_vtab_source *source,
                        pq_slots *slots, const pq_slot **out, pq_error *error);

/* A text in which SQLite can find every table. */
typedef struct pq_resolved {
  const char *sql;    /* it starts with a mark of sqlite/statement_text.h */
  const char *select; /* the same without the mark */
  bool reads_schema;  /* it names more than paths and calls of parquet_gpu() */
  struct pq_replacement *replacements;
  char ending[24]; /* that the names of its common tables have been given */
} pq_resolved;

/* Put slots in the place of paths, and hold the tables of a stored text to sqlite/query/trust.h.
 * The text may name the slots of `parts`, which may be NULL. *out is in the arena. */
pq_status pq_scope_resolve(pq_scope *self, const char *text, const pq_slots *parts, pq_slots *slots,
                           pq_arena *arena, pq_resolved *out, pq_error *error);

/* A column's name, as it would be for the text as written. NULL if memory
 * is short, or if `text` is. */
const char *pq_resolved_restore(const pq_resolved *self, const char *text, pq_arena *arena);

/* Likewise for a message of SQLite's. */
void pq_resolved_restore_message(const pq_resolved *self, pq_error *error);

#endif
