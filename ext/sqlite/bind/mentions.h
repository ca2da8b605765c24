/* Finds the tables that a statement's text reads from: the names after FROM, after JOIN, after a
 * comma in a FROM clause, and after IN. It knows SQL and nothing else. */
#ifndef PQ_SQLITE_BIND_MENTIONS_H
#define PQ_SQLITE_BIND_MENTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "sql/token.h"

enum { PQ_MAX_ARGUMENTS = 2, PQ_MAX_NESTING = 2048 };

typedef struct pq_mention {
  pq_token schema, name; /* the first is PQ_TOKEN_END if there is none */
  bool is_after_in;
  bool is_call; /* an argument list follows */

  /* The arguments, if each is one quoted token and there are few enough; else none. */
  pq_token arguments[PQ_MAX_ARGUMENTS];
  size_t argument_count;
} pq_mention;

typedef struct pq_mentions {
  pq_token token;     /* the next to look at */
  bool table_is_next; /* the grammar wants a table there */
  bool is_after_in;
  size_t depth;                        /* open parentheses */
  uint8_t in_from[PQ_MAX_NESTING / 8]; /* a bit for each depth that is inside a FROM clause */
} pq_mentions;

pq_mentions pq_mentions_start(const char *sql);

/* The next mention, or false at the end. Its tokens point into the text. */
bool pq_mentions_next(pq_mentions *mentions, pq_mention *out);

/* Whether `sql` reads the table `name`, and always spells it in just this letter case. */
pq_status pq_mentions_spell(const char *sql, const char *name, bool *out, pq_error *error);

#endif
