/* What the parsers of the statement and of its expressions share. */
#ifndef PQ_SQL_PARSER_H
#define PQ_SQL_PARSER_H

#include "sql/report.h"
#include "sql/syntax.h"

typedef struct pq_parser {
  pq_arena *arena;
  pq_report report;
  pq_token token;  /* the next one */
  const char *end; /* of the one before it */
  int depth;

  pq_syntax_node *nodes; /* a stack, of the expressions that are unfinished */
  size_t node_capacity;
  uint32_t node_count, term_count;
} pq_parser;

static inline pq_token pq_parser_advance(pq_parser *self) {
  pq_token token = self->token;
  self->token = pq_token_next(token);
  self->end = token.text + token.size;
  return token;
}

/* From `start` to the end of the last token that was passed. */
static inline pq_extent pq_parser_extent(const pq_parser *self, const char *start) {
  return (pq_extent){start, self->end};
}

/* Pass the next token if it is this one. Never after a failure, which thus ends every loop. */
bool pq_parser_take(pq_parser *self, const char *spelling);
void pq_parser_expect(pq_parser *self, const char *spelling);

/* A name, which may also be written as a string. */
pq_token pq_parser_name(pq_parser *self);

/* Go one level deeper, or give false. */
bool pq_parser_enter(pq_parser *self);

/* Zeroed memory that is freed with the syntax; NULL after any failure. */
void *pq_parser_allocate(pq_parser *self, size_t size);

/* Add a zeroed item to a list, and give it; or NULL after any failure. `items` is the address of
 * the list's pointer. */
void *pq_parser_append(pq_parser *self, void *items, uint32_t *count, size_t item_size);

/* Whether it is quoted as a name, or is a word that SQLite does not reserve. */
bool pq_token_is_name(pq_token token);

static inline bool pq_token_may_name(pq_token token) {
  return token.kind == PQ_TOKEN_STRING || pq_token_is_name(token);
}

bool pq_token_starts_query(pq_token token);

/* ---- parse_expression.c */

pq_expression pq_parse_expression(pq_parser *self);
void pq_parse_expression_list(pq_parser *self, pq_expression_list *list);

/* ASC or DESC, and NULLS FIRST or LAST. */
void pq_parse_direction(pq_parser *self, pq_order_item *item);

/* The definition of a window, with its parentheses. Its expressions are added to the list. */
void pq_parse_window(pq_parser *self, pq_expression_list *terms);

/* ---- parse_select.c */

const pq_select *pq_parse_select(pq_parser *self);

/* The table of `a IN table`. */
const pq_select *pq_parse_bare_table(pq_parser *self);

#endif
