#include "sqlite/bind/mentions.h"

#include <string.h>

#include "base/memory.h"

static bool in_from(const pq_mentions *mentions) {
  size_t depth = mentions->depth;
  return depth < PQ_MAX_NESTING && (mentions->in_from[depth / 8] >> (depth % 8) & 1);
}

static void set_in_from(pq_mentions *mentions, bool inside) {
  if (mentions->depth < PQ_MAX_NESTING && in_from(mentions) != inside) {
    mentions->in_from[mentions->depth / 8] ^= (uint8_t)(1U << (mentions->depth % 8));
  }
}

static bool is_name(pq_token token) {
  return token.kind == PQ_TOKEN_WORD || pq_token_is_quoted(token);
}

/* Whether a comma after this word no longer separates tables. WITH and WINDOW can also be plain
 * names, and what follows their commas is a name being defined, so they are not here. */
static bool leaves_from(pq_token token) {
  static const char *const words[] = {"select", "values",    "where", "group", "having",
                                      "order",  "returning", "limit", "set",   ";"};
  if (pq_token_is(token, "group") && pq_token_is(pq_token_next(token), "("))
    return false; /* WITHIN */
  for (size_t i = 0; i < PQ_COUNT(words); i++) {
    if (pq_token_is(token, words[i])) return true;
  }
  return false;
}

static void read_arguments(pq_token token, pq_mention *mention) {
  for (size_t i = 0; i < PQ_MAX_ARGUMENTS; i++) {
    mention->arguments[i] = pq_token_next(token);
    if (!pq_token_is_quoted(mention->arguments[i])) return;
    token = pq_token_next(mention->arguments[i]);
    if (pq_token_is(token, ")")) mention->argument_count = i + 1;
    if (!pq_token_is(token, ",")) return;
  }
}

/* Read one table's name. The tokens of an argument list are not consumed, since they may hold
 * subqueries. */
static void read_mention(pq_mentions *mentions, pq_token name, pq_mention *out) {
  pq_token schema = {.kind = PQ_TOKEN_END};
  if (pq_token_is(mentions->token, ".") && is_name(pq_token_next(mentions->token))) {
    schema = name;
    name = pq_token_next(mentions->token);
    mentions->token = pq_token_next(name);
  }
  *out = (pq_mention){.schema = schema, .name = name, .is_call = pq_token_is(mentions->token, "(")};
  if (out->is_call) read_arguments(mentions->token, out);
}

pq_mentions pq_mentions_start(const char *sql) {
  return (pq_mentions){.token = pq_token_first(sql)};
}

bool pq_mentions_next(pq_mentions *mentions, pq_mention *out) {
  while (mentions->token.kind != PQ_TOKEN_END) {
    pq_token token = mentions->token;
    bool wants_table = mentions->table_is_next;
    bool is_after_in = mentions->is_after_in;
    mentions->token = pq_token_next(token);
    mentions->table_is_next = mentions->is_after_in = false;

    if (pq_token_is(token, "(")) {
      mentions->depth++;
      set_in_from(mentions, wants_table); /* FROM (a JOIN b) */
      mentions->table_is_next = wants_table;
    } else if (pq_token_is(token, ")")) {
      if (mentions->depth > 0) mentions->depth--;
    } else if (pq_token_is(token, ",")) {
      mentions->table_is_next = in_from(mentions);
    } else if (pq_token_is(token, "distinct") && pq_token_is(mentions->token, "from")) {
      mentions->token = pq_token_next(mentions->token); /* a IS DISTINCT FROM b */
    } else if (pq_token_is(token, "from") || pq_token_is(token, "join")) {
      set_in_from(mentions, true);
      mentions->table_is_next = true;
    } else if (pq_token_is(token, "in")) {
      mentions->table_is_next = mentions->is_after_in = is_name(mentions->token);
    } else if (leaves_from(token)) {
      set_in_from(mentions, false);
    } else if (wants_table && is_name(token)) {
      read_mention(mentions, token, out);
      out->is_after_in = is_after_in;
      return true;
    }
  }
  return false;
}

pq_status pq_mentions_spell(const char *sql, const char *name, bool *out, pq_error *error) {
  bool exactly = false;
  bool otherwise = false;
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(sql); pq_mentions_next(&all, &mention);) {
    char *spelling = pq_token_value(mention.name);
    if (!spelling) return pq_no_memory(error);
    if (strcmp(spelling, name) == 0) {
      exactly = true;
    } else if (pq_name_compare(spelling, name) == 0) {
      otherwise = true;
    }
    pq_free(spelling);
  }
  *out = exactly && !otherwise;
  return PQ_OK;
}
