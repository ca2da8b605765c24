/* The tables that a query's text names. This works on tokens, so
 * it also serves for syntax that is newer than our parser. */
#ifndef PQ_SQLITE_QUERY_REFERENCES_H
#define PQ_SQLITE_QUERY_REFERENCES_H

#include "sqlite/bind/mentions.h"

typedef enum pq_reference_kind {
  PQ_REFERS_TO_TABLE,
  PQ_REFERS_TO_COMMON, /* to one of the text's own common tables */
  PQ_DEFINES_COMMON,   /* only its name is set */
} pq_reference_kind;

typedef struct pq_reference {
  pq_reference_kind kind;
  pq_mention mention;
} pq_reference;

typedef struct pq_references {
  pq_reference *items; /* in the order of the text */
  size_t count, capacity;
  bool may_lack_some; /* the text has more levels of parentheses than can be followed */
} pq_references;

/* The caller frees out->items, also after a failure. */
pq_status pq_references_find(const char *sql, pq_references *out, pq_error *error);

/* The token after the parenthesis that closes this one, or the end. */
pq_token pq_skip_parentheses(pq_token open);

/* Whether this token, which follows a table in FROM, starts its alias. */
bool pq_starts_alias(pq_token token);

#endif
