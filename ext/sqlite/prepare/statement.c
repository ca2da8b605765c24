#include "sqlite/prepare/statement.h"

#include "sqlite/bind/mentions.h"
#include "sqlite/query/references.h"

static const char *const SELECTS[] = {"select", "values", "with", NULL};

static bool take(pq_token *at, const char *word) {
  bool is_there = pq_token_is(*at, word);
  if (is_there) *at = pq_token_next(*at);
  return is_there;
}

static bool is_end(pq_token at) { return at.kind == PQ_TOKEN_END || pq_token_is(at, ";"); }

static pq_token next_outside_parentheses(pq_token at) {
  return pq_token_is(at, "(") ? pq_skip_parentheses(at) : pq_token_next(at);
}

/* A common table may be called REPLACE, but the statement's own first word follows a parenthesis.
 */
static pq_token skip_with(pq_token at) {
  if (!pq_token_is(at, "with")) return at;
  while (!is_end(at)) {
    bool is_list = pq_token_is(at, "(");
    at = next_outside_parentheses(at);
    if (is_list && !pq_token_is(at, ",") && !pq_token_is(at, "as")) break;
  }
  return at;
}

static void take_table(pq_token *at, pq_statement_parts *out) {
  out->table = *at;
  *at = pq_token_next(*at);
  if (!take(at, ".")) return;
  out->schema = out->table;
  out->table = *at;
  *at = pq_token_next(*at);
}

static bool take_insert(pq_token *at, pq_statement_parts *out) {
  if (!take(at, "insert") && !take(at, "replace")) return false;
  if (take(at, "or")) *at = pq_token_next(*at);
  if (!take(at, "into")) return false;
  take_table(at, out);
  if (take(at, "as")) *at = pq_token_next(*at);
  if (take(at, "(")) {
    do {
      out->listed_columns++;
      *at = pq_token_next(*at);
    } while (take(at, ","));
    if (!take(at, ")")) return false;
  }
  out->destination = PQ_TO_INSERT;
  return true;
}

static bool take_create(pq_token *at, pq_statement_parts *out) {
  if (!take(at, "create")) return false;
  if (!take(at, "temp")) take(at, "temporary");
  if (!take(at, "table")) return false;
  if (take(at, "if") && !(take(at, "not") && take(at, "exists"))) return false;
  take_table(at, out);
  out->destination = PQ_TO_NEW_TABLE;
  return take(at, "as");
}

static bool starts_rest(pq_token at) {
  if (pq_token_is(at, "returning")) return true;
  if (!take(&at, "on") || !take(&at, "conflict")) return false;
  return pq_token_is(at, "(") || pq_token_is(at, "do");
}

/* The common tables go with the SELECT, so nothing else may need them. */
static bool can_move_with(const pq_statement_parts *parts) {
  if (pq_token_is(pq_token_first(parts->select.start), "with")) return false;
  pq_mention mention;
  pq_mentions rest = pq_mentions_start(parts->rest.start);
  return !pq_mentions_next(&rest, &mention) || mention.name.text >= parts->rest.end;
}

bool pq_statement_divide(const char *sql, pq_statement_parts *out) {
  *out = (pq_statement_parts){0};
  pq_token at = pq_token_first(sql);
  while (pq_token_is(at, ";")) at = pq_token_next(at);
  if (take(&at, "explain") && take(&at, "query") && !take(&at, "plan")) return false;
  out->start = (pq_extent){sql, at.text};

  pq_token verb = skip_with(at);
  bool is_select = pq_token_is_any(verb, SELECTS);
  out->with = (pq_extent){at.text, is_select ? at.text : verb.text};
  if (!is_select) {
    at = verb;
    if (!(pq_token_is(at, "create") ? take_create(&at, out) : take_insert(&at, out))) return false;
  }
  if (!pq_token_is_any(at, SELECTS)) return false;
  out->target = (pq_extent){out->with.end, at.text};

  while (!is_end(at) && !(out->destination == PQ_TO_INSERT && starts_rest(at)))
    at = next_outside_parentheses(at);
  out->select = (pq_extent){out->target.end, at.text};
  while (!is_end(at)) at = pq_token_next(at);
  out->rest = (pq_extent){out->select.end, at.text};
  out->tail = at.text + at.size;
  return out->with.start == out->with.end || can_move_with(out);
}
