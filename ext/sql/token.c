#include "sql/token.h"

#include <string.h>

#include "base/memory.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int fold(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c; }

static bool starts_word(char c) {
  return (fold(c) >= 'a' && fold(c) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

static const char *skip_word(const char *at) {
  while (starts_word(*at) || is_digit(*at) || *at == '$') at++;
  return at;
}

static const char *skip_digits(const char *at) {
  while (is_digit(*at)) at++;
  return at;
}

static const char *skip_blanks(const char *at) {
  for (;;) {
    if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
      at++;
    } else if (strncmp(at, "\xEF\xBB\xBF", 3) == 0) { /* a byte order mark */
      at += 3;
    } else if (at[0] == '-' && at[1] == '-') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*' && at[2]) {
      const char *end = strstr(at + 2, "*/");
      at = end ? end + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

/* Past the closing quote, or NULL. A doubled quote stands for itself, except in brackets. */
static const char *skip_quoted(const char *at) {
  int quote = *at == '[' ? ']' : *at;
  for (;;) {
    at = strchr(at + 1, quote);
    if (!at) return NULL;
    at++;
    if (quote == ']' || *at != quote) return at;
  }
}

static const char *skip_number(const char *at) {
  at = skip_digits(at);
  if (*at == '.') at = skip_digits(at + 1);
  if (fold(*at) == 'e' && (at[1] == '+' || at[1] == '-') && is_digit(at[2])) at += 2;
  return skip_word(at);
}

/* A named parameter may be a Tcl variable, such as $a::b(c). */
static const char *skip_parameter(const char *at) {
  if (*at == '?') return skip_digits(at + 1);
  at = skip_word(at + 1);
  while (at[0] == ':' && at[1] == ':') at = skip_word(at + 2);
  if (*at != '(') return at;
  at += strcspn(at, ") \t\n\v\f\r");
  return *at == ')' ? at + 1 : at;
}

static const char *skip_symbol(const char *at) {
  static const char *const longer[] = {"->>", "->", "||", "<=", ">=", "<>", "<<", ">>", "==", "!="};
  for (size_t i = 0; i < PQ_COUNT(longer); i++) {
    size_t size = strlen(longer[i]);
    if (strncmp(at, longer[i], size) == 0) return at + size;
  }
  return at + 1;
}

static pq_token span(pq_token_kind kind, const char *start, const char *end) {
  if (!end) return (pq_token){PQ_TOKEN_BAD, start, strlen(start)};
  return (pq_token){kind, start, (size_t)(end - start)};
}

pq_token pq_token_first(const char *text) {
  const char *at = skip_blanks(text);
  if (!*at) return span(PQ_TOKEN_END, at, at);
  if (*at == '\'') return span(PQ_TOKEN_STRING, at, skip_quoted(at));
  if (strchr("\"`[", *at)) return span(PQ_TOKEN_NAME, at, skip_quoted(at));
  if (fold(*at) == 'x' && at[1] == '\'') {
    const char *quote = strchr(at + 2, '\'');
    return span(PQ_TOKEN_BLOB, at, quote ? quote + 1 : NULL);
  }
  if (starts_word(*at)) return span(PQ_TOKEN_WORD, at, skip_word(at));
  if (is_digit(at[*at == '.'])) return span(PQ_TOKEN_NUMBER, at, skip_number(at));
  if (strchr("?:@$#", *at)) return span(PQ_TOKEN_PARAMETER, at, skip_parameter(at));
  return span(PQ_TOKEN_SYMBOL, at, skip_symbol(at));
}

static bool starts_alike(const char *a, const char *b, size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (fold(a[i]) != fold(b[i])) return false;
  }
  return true;
}

static bool spells(const char *text, size_t size, const char *spelling) {
  return starts_alike(text, spelling, size) && spelling[size] == '\0';
}

bool pq_token_is(pq_token token, const char *spelling) {
  return (token.kind == PQ_TOKEN_WORD || token.kind == PQ_TOKEN_SYMBOL) &&
         spells(token.text, token.size, spelling);
}

bool pq_token_is_any(pq_token token, const char *const *spellings) {
  while (*spellings && !pq_token_is(token, *spellings)) spellings++;
  return *spellings != NULL;
}

bool pq_token_names(pq_token token, const char *name) {
  if (pq_token_is_quoted(token)) return spells(token.text + 1, token.size - 2, name);
  return token.kind == PQ_TOKEN_WORD && spells(token.text, token.size, name);
}

bool pq_token_names_same(pq_token a, pq_token b) {
  size_t a_quote = pq_token_is_quoted(a), b_quote = pq_token_is_quoted(b);
  size_t size = a.size - 2 * a_quote;
  return size == b.size - 2 * b_quote && starts_alike(a.text + a_quote, b.text + b_quote, size);
}

char *pq_token_value(pq_token token) {
  if (!pq_token_is_quoted(token)) return pq_strndup(token.text, token.size);
  char *value = pq_malloc(token.size - 1);
  if (!value) return NULL;
  size_t size = 0;
  for (size_t i = 1; i + 1 < token.size; i++) {
    value[size++] = token.text[i];
    if (token.text[i] == token.text[0] && token.text[0] != '[') i++;
  }
  value[size] = '\0';
  return value;
}

int pq_name_compare(const char *left, const char *right) {
  while (*left && fold(*left) == fold(*right)) {
    left++;
    right++;
  }
  return fold(*left) - fold(*right);
}
