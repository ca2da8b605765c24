/* What the parsers of the statement and of its expressions share. */
#ifndef PQ_SQL_PARSER_H
#define PQ_SQL_PARSER_H

#include "sql/report.h"
#include "sql/syntax.h"

typedef struct pq_parser {
  pq_syntax *syntax;
  pq_report report;
  pq_token token; /* the next one */
  size_t node_capacity;
  int depth;
} pq_parser;

static inline pq_token pq_parser_advance(pq_parser *self) {
  pq_token token = self->token;
  self->token = pq_token_next(token);
  return token;
}

/* Pass the next token if it is this one. Never after a failure, which thus ends every loop. */
bool pq_parser_take(pq_parser *self, const char *spelling);
void pq_parser_expect(pq_parser *self, const char *spelling);

/* `words` ends with NULL. Gives the one that the token is, or NULL. */
const char *pq_token_among(pq_token token, const char *const *words);

/* Whether it is quoted as a name, or is a word that SQLite does not reserve. */
bool pq_token_is_name(pq_token token);

bool pq_token_starts_query(pq_token token);

pq_expression pq_parse_expression(pq_parser *self);

#endif
