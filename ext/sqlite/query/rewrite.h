/* From the text of a SELECT to what runs it: the engine alone, or else SQLite on a new text, in
 * which slots stand for the paths and for the parts that the engine takes.
 *
 * SQLite judges the text as it was written, so that every mistake gets SQLite's own message. */
#ifndef PQ_SQLITE_QUERY_REWRITE_H
#define PQ_SQLITE_QUERY_REWRITE_H

#include "sqlite/split/split.h"

/* A result column, as sqlite3_column_name() and sqlite3_column_decltype() give it for the text. */
typedef struct pq_heading {
  const char *name, *declared; /* "" for no type */
} pq_heading;

typedef struct pq_rewrite {
  pq_heading *headings;
  uint32_t column_count;
  pq_resolved original; /* the text with only its paths replaced */

  pq_part *whole;        /* NULL unless the engine takes all of it */
  pq_resolved rewritten; /* else for SQLite */
  pq_split split;        /* with the parts that it reads, and why the rest is SQLite's */

  pq_host *host;
  pq_slots slots; /* of the paths */
  pq_arena arena;
} pq_rewrite;

/* The scope and the text must outlive *out, which the caller frees also after a failure. */
pq_status pq_rewrite_make(pq_scope *scope, const char *text, pq_rewrite *out, pq_error *error);
void pq_rewrite_free(pq_rewrite *self);

/* For EXPLAIN QUERY PLAN: lines that each start with a line break. False if memory is short. */
bool pq_rewrite_outline(const pq_rewrite *self, sqlite3_str *out);

#endif
