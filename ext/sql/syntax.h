/* The text of a query, parsed. This needs no table, and knows no function. Expressions are in
 * postfix order, so nothing that reads them has to recurse. */
#ifndef PQ_SQL_SYNTAX_H
#define PQ_SQL_SYNTAX_H

#include <stdint.h>

#include "base/error.h"
#include "sql/token.h"

/* `a NOT LIKE b`, `a IS NOT b` and their like are followed by a PQ_SYNTAX_NOT. */
typedef enum pq_syntax_kind {
  PQ_SYNTAX_NULL,
  PQ_SYNTAX_NUMBER, /* well formed, as is a blob */
  PQ_SYNTAX_STRING,
  PQ_SYNTAX_BLOB,
  PQ_SYNTAX_NAME,
  PQ_SYNTAX_CALL,
  PQ_SYNTAX_PLUS,
  PQ_SYNTAX_MINUS,
  PQ_SYNTAX_NOT,
  PQ_SYNTAX_BIT_NOT,
  PQ_SYNTAX_CAST, /* its token spans the name of the type, without any size */
  PQ_SYNTAX_ADD,
  PQ_SYNTAX_SUBTRACT,
  PQ_SYNTAX_MULTIPLY,
  PQ_SYNTAX_DIVIDE,
  PQ_SYNTAX_REMAINDER,
  PQ_SYNTAX_CONCATENATE,
  PQ_SYNTAX_BIT_AND,
  PQ_SYNTAX_BIT_OR,
  PQ_SYNTAX_SHIFT_LEFT,
  PQ_SYNTAX_SHIFT_RIGHT,
  PQ_SYNTAX_EQUAL,
  PQ_SYNTAX_NOT_EQUAL,
  PQ_SYNTAX_LESS,
  PQ_SYNTAX_LESS_EQUAL,
  PQ_SYNTAX_GREATER,
  PQ_SYNTAX_GREATER_EQUAL,
  PQ_SYNTAX_IS,
  PQ_SYNTAX_AND,
  PQ_SYNTAX_OR,
  PQ_SYNTAX_BETWEEN,
  PQ_SYNTAX_IN,
  PQ_SYNTAX_LIKE,
  PQ_SYNTAX_GLOB,
  PQ_SYNTAX_CASE, /* a base if the count is even, pairs of WHEN and THEN, and always an ELSE */
} pq_syntax_kind;

typedef struct pq_syntax_node {
  pq_token token;
  const char *qualifier; /* of a name: where the token before its dot starts, or NULL */
  uint32_t count;        /* of its operands, which come before it */
  uint8_t kind;
  bool is_negative; /* a number with a minus sign; or `a NOT IN ()`, which no NOT follows */
  bool is_distinct; /* a call with DISTINCT */
  bool has_filter;  /* a call whose last operand is the condition of its FILTER */
  bool has_call;    /* `a IN ()` where `a` calls a function */
} pq_syntax_node;

typedef struct pq_expression {
  uint32_t first, count; /* among the syntax nodes */
  const char *start;     /* in the text */
} pq_expression;

typedef struct pq_select_item {
  pq_expression expression; /* without syntax nodes for `*` */
  const char *end;          /* where the token after the expression starts */
  pq_token name;            /* its alias, or what qualifies a `*`; PQ_TOKEN_END for none */
} pq_select_item;

typedef struct pq_order_item {
  pq_expression expression;
  bool is_descending;
  bool moves_nulls; /* ASC NULLS LAST or DESC NULLS FIRST */
} pq_order_item;

/* A parsed SELECT. It points into the text. */
typedef struct pq_syntax {
  const char *text;
  pq_syntax_node *nodes;
  pq_select_item *items;
  pq_expression *keys;
  pq_order_item *order;
  uint32_t node_count, item_count, key_count, order_count;
  bool is_distinct;
  pq_token path, alias;
  pq_expression where, having, limit, offset; /* each without syntax nodes if it is absent */
} pq_syntax;

/* The caller frees *out with pq_syntax_free(), also after a failure. */
pq_status pq_syntax_parse(const char *text, pq_syntax *out, pq_error *error);
void pq_syntax_free(pq_syntax *syntax);

#endif
