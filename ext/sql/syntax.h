/* The text of a SELECT, parsed. This needs no table, and knows no function. Expressions are in
 * postfix order, so only subqueries make a reader recurse. */
#ifndef PQ_SQL_SYNTAX_H
#define PQ_SQL_SYNTAX_H

#include <stdint.h>

#include "base/error.h"
#include "format/arena.h"
#include "sql/token.h"

/* Where something is in the text, from its first token to the end of its last. */
typedef struct pq_extent {
  const char *start, *end;
} pq_extent;

typedef struct pq_select pq_select;

/* `a NOT LIKE b`, `a IS NOT b` and their like are followed by a PQ_SYNTAX_NOT. */
typedef enum pq_syntax_kind {
  PQ_SYNTAX_NULL,
  PQ_SYNTAX_NUMBER, /* well formed, as is a blob */
  PQ_SYNTAX_STRING,
  PQ_SYNTAX_BLOB,
  PQ_SYNTAX_NAME,
  PQ_SYNTAX_PARAMETER,
  PQ_SYNTAX_CALL, /* also the operators ->, ->>, REGEXP and MATCH, and CURRENT_DATE and its like */
  PQ_SYNTAX_ROW,  /* a row value */
  PQ_SYNTAX_SUBQUERY,
  PQ_SYNTAX_EXISTS,
  PQ_SYNTAX_IN_SELECT,
  PQ_SYNTAX_COLLATE, /* its token is the collation's name */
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

  /* The whole expression that it ends, with any parentheses around that. It is all zeros for a node
   * that has no text of its own, such as the LIKE of `a NOT LIKE b`. */
  pq_extent text;
  const char *qualifier, *schema; /* of a name: where those tokens start, or NULL */
  const pq_select *select;        /* of the three kinds of subquery */
  uint32_t count;                 /* of its operands, which come before it */

  /* The operands of a call are its arguments, the terms of its ORDER BY, the condition of its
   * FILTER, and the expressions of its window. */
  uint32_t argument_count;
  uint8_t kind;
  bool is_negative; /* a number with a minus sign; or `a NOT IN ()`, which no NOT follows */
  bool is_distinct, has_order, has_filter, has_window; /* of a call */
  bool is_operator; /* a call that is written `a REGEXP b` or `a MATCH b` */
  bool has_call;    /* `a IN ()` where `a` calls a function */
} pq_syntax_node;

/* One that is absent has no nodes. */
typedef struct pq_expression {
  const pq_syntax_node *nodes;
  uint32_t count;
  pq_extent text;
} pq_expression;

typedef struct pq_expression_list {
  pq_expression *items;
  uint32_t count;
} pq_expression_list;

typedef struct pq_name_list {
  pq_token *items;
  uint32_t count;
} pq_name_list;

typedef struct pq_select_item {
  pq_expression expression; /* for `*` it has only its text */
  const char *end;          /* where the token after the expression starts */
  pq_token name;            /* its alias, or what qualifies a `*`; PQ_TOKEN_END for none */
} pq_select_item;

typedef struct pq_order_item {
  pq_expression expression;
  bool is_descending;
  bool moves_nulls; /* ASC NULLS LAST or DESC NULLS FIRST */
} pq_order_item;

typedef struct pq_from_list {
  struct pq_from_item *items;
  uint32_t count;
} pq_from_list;

/* A table, a subquery or a join in parentheses, and how it is joined to those before it. Any of its
 * tokens is PQ_TOKEN_END if it is absent. */
typedef struct pq_from_item {
  bool keeps_left, keeps_right; /* LEFT, RIGHT, or with both FULL */
  bool is_natural;
  pq_expression on;
  pq_name_list using_names;

  pq_token schema, name;
  bool is_call;
  pq_expression_list arguments;
  const pq_select *select;
  pq_from_list nested;

  pq_token alias;
  bool names_index; /* INDEXED BY */
  pq_extent text;   /* up to its alias */
} pq_from_item;

typedef enum pq_compound { PQ_UNION_ALL, PQ_UNION, PQ_INTERSECT, PQ_EXCEPT } pq_compound;

/* One arm of a compound SELECT, or all of a simple one up to its ORDER BY. */
typedef struct pq_select_core {
  pq_compound compound; /* what joins it to the arms before it */
  pq_extent text;

  pq_expression_list *rows; /* of VALUES, which has nothing else */
  uint32_t row_count;

  bool is_distinct;
  pq_select_item *items;
  uint32_t item_count;
  pq_from_list from;
  pq_extent from_text; /* without the word FROM */
  pq_expression where;
  pq_expression_list keys;
  pq_expression having;
  pq_expression_list window_terms; /* all the expressions of its WINDOW clause */
  pq_extent window_text;           /* with the word WINDOW */
} pq_select_core;

typedef struct pq_cte {
  pq_token name;
  pq_name_list columns;
  const pq_select *select;
  bool is_materialized, is_not_materialized;
  pq_extent text;
} pq_cte;

struct pq_select {
  pq_cte *ctes; /* SQLite takes one that names itself to be recursive, with or without the word */
  pq_select_core *cores;
  pq_order_item *order;
  uint32_t cte_count, core_count, order_count;
  pq_expression limit, offset;
  pq_extent text;     /* without any parentheses around it */
  bool is_bare_table; /* `a IN t` stands for `a IN (SELECT * FROM t)`, and `text` is that of t */
};

/* SQLite ignores a DISTINCT inside EXISTS, which shows if there is an OFFSET. */
static inline bool pq_syntax_loses_distinct(const pq_syntax_node *node) {
  return node->kind == PQ_SYNTAX_EXISTS && node->select->cores->is_distinct &&
         node->select->offset.count > 0;
}

/* A parsed SELECT, which may end with a semicolon. It points into the text. */
typedef struct pq_syntax {
  const pq_select *select;
  pq_arena arena;
} pq_syntax;

/* PQ_DECLINED for any text that is no SELECT that we know, or is past a limit. The parser does not
 * find every mistake that SQLite does. The caller frees *out, also after a failure. */
pq_status pq_syntax_parse(const char *text, pq_syntax *out, pq_error *error);
void pq_syntax_free(pq_syntax *syntax);

#endif
