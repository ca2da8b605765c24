/* The text of a query, parsed. This needs no table, and knows no function. Expressions are in
 * postfix order, so nothing that reads them has to recurse. */
#ifndef PQ_SQL_SYNTAX_H
#define PQ_SQL_SYNTAX_H

#include <stdint.h>

#include "base/error.h"
#include "sql/token.h"

/* `a NOT LIKE b`, `a IS NOT b` and their like are followed by a PQ_PHRASE_NOT. */
typedef enum pq_phrase_kind {
  PQ_PHRASE_NULL,
  PQ_PHRASE_NUMBER, /* well formed, as is a blob */
  PQ_PHRASE_STRING,
  PQ_PHRASE_BLOB,
  PQ_PHRASE_NAME,
  PQ_PHRASE_CALL,
  PQ_PHRASE_PLUS,
  PQ_PHRASE_MINUS,
  PQ_PHRASE_NOT,
  PQ_PHRASE_ADD,
  PQ_PHRASE_SUBTRACT,
  PQ_PHRASE_MULTIPLY,
  PQ_PHRASE_DIVIDE,
  PQ_PHRASE_REMAINDER,
  PQ_PHRASE_EQUAL,
  PQ_PHRASE_NOT_EQUAL,
  PQ_PHRASE_LESS,
  PQ_PHRASE_LESS_EQUAL,
  PQ_PHRASE_GREATER,
  PQ_PHRASE_GREATER_EQUAL,
  PQ_PHRASE_IS,
  PQ_PHRASE_AND,
  PQ_PHRASE_OR,
  PQ_PHRASE_BETWEEN,
  PQ_PHRASE_IN,
  PQ_PHRASE_LIKE,
  PQ_PHRASE_GLOB,
  PQ_PHRASE_CASE, /* a base if the count is even, pairs of WHEN and THEN, and always an ELSE */
} pq_phrase_kind;

typedef struct pq_phrase {
  pq_token token;
  const char *qualifier; /* of a name: where the token before its dot starts, or NULL */
  uint32_t count;        /* of its operands, which come before it */
  uint8_t kind;
  bool is_negative; /* a number with a minus sign; or `a NOT IN ()`, which no NOT follows */
  bool is_distinct; /* a call with DISTINCT */
  bool has_call;    /* `a IN ()` where `a` calls a function */
} pq_phrase;

typedef struct pq_passage {
  uint32_t first, count; /* among the phrases */
  const char *start;     /* in the text */
} pq_passage;

typedef struct pq_select_item {
  pq_passage expression; /* without phrases for `*` */
  const char *end;       /* where the token after the expression starts */
  pq_token name;         /* its alias, or what qualifies a `*`; PQ_TOKEN_END for none */
} pq_select_item;

/* It points into the text. */
typedef struct pq_syntax {
  const char *text;
  pq_phrase *phrases;
  pq_select_item *items;
  pq_passage *keys;
  uint32_t phrase_count, item_count, key_count;
  pq_token path, alias;
  pq_passage where; /* without phrases for none */
} pq_syntax;

/* The caller frees *out with pq_syntax_free(), also after a failure. */
pq_status pq_syntax_parse(const char *text, pq_syntax *out, pq_error *error);
void pq_syntax_free(pq_syntax *syntax);

#endif
