/* Splits SQL text into tokens where SQLite would, skipping spaces and comments. Any text can be
 * split: what SQLite would refuse comes out as PQ_TOKEN_BAD or as a stray symbol. */
#ifndef PQ_SQL_TOKEN_H
#define PQ_SQL_TOKEN_H

#include <stdbool.h>
#include <stddef.h>

typedef enum pq_token_kind {
  PQ_TOKEN_END,
  PQ_TOKEN_WORD,      /* a keyword or a bare name */
  PQ_TOKEN_NAME,      /* "name", `name` or [name] */
  PQ_TOKEN_STRING,    /* 'text' */
  PQ_TOKEN_BLOB,      /* x'00ff' */
  PQ_TOKEN_NUMBER,    /* with any letters that follow it, as in 512MB */
  PQ_TOKEN_PARAMETER, /* ?, ?1, :a, @a or $a */
  PQ_TOKEN_SYMBOL,    /* an operator or punctuation */
  PQ_TOKEN_BAD,       /* a quote that is never closed, with the rest of the text */
} pq_token_kind;

typedef struct pq_token {
  pq_token_kind kind;
  const char *text; /* into the source, quotes included */
  size_t size;
} pq_token;

/* The first token of `text`, which ends with a NUL. */
pq_token pq_token_first(const char *text);

static inline pq_token pq_token_next(pq_token token) {
  return pq_token_first(token.text + token.size);
}

static inline bool pq_token_is_quoted(pq_token token) {
  return token.kind == PQ_TOKEN_NAME || token.kind == PQ_TOKEN_STRING;
}

/* Whether it is this keyword or symbol, unquoted, in any letter case. */
bool pq_token_is(pq_token token, const char *spelling);

/* Likewise for one of a list, which ends with NULL. */
bool pq_token_is_any(pq_token token, const char *const *spellings);

/* Whether it is this name, bare or in any quotes, in any letter case. `name` holds no quote. */
bool pq_token_names(pq_token token, const char *name);

/* Whether two tokens are spelt alike, apart from their enclosing quotes and letter case. */
bool pq_token_names_same(pq_token a, pq_token b);

/* Its text with the quoting undone, or NULL if memory is short. Free it with pq_free(). */
char *pq_token_value(pq_token token);

/* Compare as SQLite compares names: only ASCII letters fold, whatever the locale. */
int pq_name_compare(const char *left, const char *right);

#endif
