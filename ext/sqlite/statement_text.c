#include "sqlite/statement_text.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "sql/token.h"

bool pq_text_is_stored(const char *sql) {
  return strncmp(sql, PQ_MARK_STORED, strlen(PQ_MARK_STORED)) == 0;
}

bool pq_text_is_nested(const char *sql) {
  return strncmp(sql, PQ_MARK_OWN, strlen(PQ_MARK_OWN)) == 0 || pq_text_is_stored(sql);
}

bool pq_text_may_read_all(const char *sql) {
  static const char *const before_star[] = {"select", "all", "distinct", ",", ".", NULL};
  pq_token before = pq_token_first(sql);
  for (pq_token at = before; at.kind != PQ_TOKEN_END; before = at, at = pq_token_next(at)) {
    if (pq_token_is(at, "natural") || (pq_token_is(before, "in") && !pq_token_is(at, "(")) ||
        (pq_token_is(at, "*") && pq_token_is_any(before, before_star))) {
      return true;
    }
  }
  return false;
}

bool pq_text_creates_virtual_table(const char *sql) {
  pq_token token = pq_token_first(sql);
  while (pq_token_is(token, ";")) token = pq_token_next(token);
  return pq_token_is(token, "create") && pq_token_is(pq_token_next(token), "virtual");
}

bool pq_text_has_name(const char *sql, const char *name) {
  pq_token token = pq_token_first(sql);
  while (token.kind != PQ_TOKEN_END && !pq_token_names(token, name)) token = pq_token_next(token);
  return token.kind != PQ_TOKEN_END;
}

bool pq_text_has_table(const char *sql, const char *name) {
  static const char *const before[] = {"from", "join", "into", "update", NULL};
  static const char *const after[] = {"select", "where", "group", "order", "set", "values", NULL};
  uint64_t lists = 0; /* a bit for each open parenthesis, lowest for the innermost: after FROM */
  bool expects_table = false;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (expects_table && (pq_token_is(at, ".") || pq_token_is(pq_token_next(at), "."))) continue;
    if (expects_table && pq_token_names(at, name)) return true;
    if (pq_token_is(at, "(")) lists <<= 1;
    if (pq_token_is(at, ")")) lists >>= 1;
    if (pq_token_is(at, "from")) lists |= 1;
    if (pq_token_is_any(at, after)) lists &= ~UINT64_C(1);
    expects_table = pq_token_is_any(at, before) || (lists & 1 && pq_token_is(at, ","));
  }
  return false;
}

/* If memory is short it is taken to be that name. */
static bool is_string_for(pq_token token, const char *name) {
  char *value = pq_token_value(token);
  bool is_same = !value || pq_name_compare(value, name) == 0;
  pq_free(value);
  return is_same;
}

bool pq_text_indexes_table(const char *sql, const char *table) {
  if (!pq_text_creates_virtual_table(sql)) return false;
  pq_token at = pq_token_first(sql);
  while (at.kind != PQ_TOKEN_END && !pq_token_is(at, "using")) at = pq_token_next(at);
  pq_token module = pq_token_next(at);
  return (pq_token_names(module, "fts4") || pq_token_names(module, "fts5")) &&
         (strcasestr(module.text + module.size, table) || strpbrk(table, "'\"`]"));
}

/* FTS5 writes `FROM 'schema'.'table' T` or `AS T`, and FTS4 `AS x`. */
static bool reads_content(pq_token from, const char *schema, const char *table) {
  pq_token first = pq_token_next(from);
  pq_token second = pq_token_next(pq_token_next(first));
  pq_token alias = pq_token_next(second);
  if (pq_token_is(alias, "as")) alias = pq_token_next(alias);
  return first.kind == PQ_TOKEN_STRING && second.kind == PQ_TOKEN_STRING && alias.size == 1 &&
         strchr("Tx", alias.text[0]) && !pq_token_names(first, "temp") &&
         (!schema || is_string_for(first, schema)) && is_string_for(second, table);
}

bool pq_text_reads_content(const char *sql, const char *schema, const char *table) {
  if (!strstr(sql, "'.'")) return false;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (pq_token_is(at, "from") && reads_content(at, schema, table)) return true;
  }
  return false;
}
