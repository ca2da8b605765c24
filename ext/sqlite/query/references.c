#include "sqlite/query/references.h"

#include <stdlib.h>

#include "base/memory.h"

/* A common table. Its name means it from its WITH to the end of that SELECT. */
typedef struct definition {
  pq_token name;
  const char *start, *end;
} definition;

typedef struct definitions {
  definition *items;
  size_t count, capacity;
} definitions;

static pq_token find_closing(pq_token at) {
  for (size_t depth = 0; at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (pq_token_is(at, "(")) depth++;
    if (pq_token_is(at, ")") && depth-- == 0) break;
  }
  return at;
}

pq_token pq_skip_parentheses(pq_token open) {
  return pq_token_next(find_closing(pq_token_next(open)));
}

static pq_token skip_word(pq_token at, const char *word) {
  return pq_token_is(at, word) ? pq_token_next(at) : at;
}

static bool add_definitions(definitions *self, pq_token with) {
  const char *end = find_closing(with).text;
  pq_token at = skip_word(pq_token_next(with), "recursive");
  for (bool has_more = true; has_more; at = pq_token_next(at)) {
    pq_token name = at;
    at = pq_token_next(at);
    if (pq_token_is(at, "(")) at = pq_skip_parentheses(at);
    if (!pq_token_is(at, "as")) break;
    at = skip_word(skip_word(pq_token_next(at), "not"), "materialized");
    if (!pq_token_is(at, "(")) break;
    if (!pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof *self->items))
      return false;
    self->items[self->count++] = (definition){name, with.text, end};
    at = pq_skip_parentheses(at);
    has_more = pq_token_is(at, ",");
  }
  return true;
}

/* WITH is a keyword only where a SELECT may start. */
static bool find_definitions(const char *sql, definitions *out, bool *is_too_deep) {
  bool may_start = true;
  int depth = 0;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (may_start && pq_token_is(at, "with") && !add_definitions(out, at)) return false;
    may_start = pq_token_is(at, "(");
    depth += may_start - (depth > 0 && pq_token_is(at, ")"));
    *is_too_deep |= depth >= PQ_MAX_NESTING - 1;
    if (*is_too_deep) break;
  }
  return true;
}

/* In `FROM (WITH a AS (...), b AS (...) ...` and `FROM t WINDOW v AS (), w AS ()`, the words WITH,
 * b and w stand where tables might. */
static bool is_table(const definitions *all, const pq_mention *mention) {
  if (mention->schema.kind != PQ_TOKEN_END) return true;
  for (size_t i = 0; i < all->count; i++) {
    const char *at = mention->name.text;
    if (at == all->items[i].start || at == all->items[i].name.text) return false;
  }
  pq_token next = pq_token_next(mention->name);
  return !pq_token_is(next, "as") || !pq_token_is(pq_token_next(next), "(");
}

static bool is_common(const definitions *all, const pq_mention *mention) {
  const char *at = mention->name.text;
  for (size_t i = 0; mention->schema.kind == PQ_TOKEN_END && i < all->count; i++) {
    const definition *each = &all->items[i];
    if (at > each->start && at < each->end && pq_token_names_same(each->name, mention->name))
      return true;
  }
  return false;
}

static bool add(pq_references *self, pq_reference_kind kind, pq_mention mention) {
  if (!pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof *self->items))
    return false;
  self->items[self->count++] = (pq_reference){kind, mention};
  return true;
}

static int compare_places(const void *left, const void *right) {
  const char *a = ((const pq_reference *)left)->mention.name.text;
  const char *b = ((const pq_reference *)right)->mention.name.text;
  return (a > b) - (a < b);
}

pq_status pq_references_find(const char *sql, pq_references *out, pq_error *error) {
  *out = (pq_references){0};
  definitions all = {0};
  bool ok = find_definitions(sql, &all, &out->may_lack_some);
  pq_mention mention;
  for (pq_mentions rest = pq_mentions_start(sql); ok && pq_mentions_next(&rest, &mention);) {
    if (is_table(&all, &mention))
      ok = add(out, is_common(&all, &mention) ? PQ_REFERS_TO_COMMON : PQ_REFERS_TO_TABLE, mention);
  }
  for (size_t i = 0; ok && i < all.count; i++)
    ok = add(out, PQ_DEFINES_COMMON, (pq_mention){.name = all.items[i].name});
  if (ok && all.count > 0) qsort(out->items, out->count, sizeof *out->items, compare_places);
  pq_free(all.items);
  return ok ? PQ_OK : pq_no_memory(error);
}

bool pq_starts_alias(pq_token token) {
  static const char *const others[] = {
      "where",     "group", "having", "order", "limit",   "union", "except",
      "intersect", "on",    "using",  "join",  "natural", "left",  "right",
      "full",      "inner", "cross",  "outer", "indexed", "not",   NULL};
  if (pq_token_is(token, "window")) return !pq_token_is(pq_token_next(pq_token_next(token)), "as");
  return pq_token_is_quoted(token) ||
         (token.kind == PQ_TOKEN_WORD && !pq_token_is_any(token, others));
}
