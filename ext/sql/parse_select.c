/* The clauses of a SELECT. */
#include "sql/parser.h"

static const char *const join_words[] = {"CROSS",   "FULL",  "INNER", "LEFT",
                                         "NATURAL", "OUTER", "RIGHT", NULL};

/* WINDOW is a keyword only in `WINDOW name AS`. */
static bool starts_window(pq_token token) {
  return pq_token_is(token, "WINDOW") && pq_token_is(pq_token_next(pq_token_next(token)), "AS");
}

static pq_token parse_alias(pq_parser *self) {
  if (pq_parser_take(self, "AS")) return pq_parser_name(self);
  pq_token token = self->token;
  bool is_alias = pq_token_may_name(token) && !pq_token_is_any(token, join_words) &&
                  !pq_token_is(token, "INDEXED") && !starts_window(token);
  return is_alias ? pq_parser_advance(self) : (pq_token){.kind = PQ_TOKEN_END};
}

/* After the opening parenthesis. */
static void parse_names(pq_parser *self, pq_name_list *list) {
  do {
    pq_token *name = pq_parser_append(self, &list->items, &list->count, sizeof *name);
    if (name) *name = pq_parser_name(self);
  } while (pq_parser_take(self, ","));
  pq_parser_expect(self, ")");
}

/* ---- FROM */

static void parse_from(pq_parser *self, pq_from_list *list);

static void parse_table(pq_parser *self, pq_from_item *item) {
  item->name = pq_parser_name(self);
  if (pq_parser_take(self, ".")) {
    item->schema = item->name;
    item->name = pq_parser_name(self);
  }
  item->is_call = pq_parser_take(self, "(");
  if (!item->is_call) return;
  if (!pq_token_is(self->token, ")")) pq_parse_expression_list(self, &item->arguments);
  pq_parser_expect(self, ")");
}

static void parse_from_item(pq_parser *self, pq_from_item *item) {
  const char *start = self->token.text;
  if (!pq_parser_take(self, "(")) {
    parse_table(self, item);
  } else {
    if (pq_token_starts_query(self->token)) {
      item->select = pq_parse_select(self);
    } else {
      parse_from(self, &item->nested);
    }
    pq_parser_expect(self, ")");
  }
  item->text = pq_parser_extent(self, start);
  item->alias = parse_alias(self);
  item->names_index = pq_parser_take(self, "INDEXED");
  if (item->names_index) {
    pq_parser_expect(self, "BY");
    pq_parser_name(self);
  } else if (pq_parser_take(self, "NOT")) {
    pq_parser_expect(self, "INDEXED");
  }
  if (pq_parser_take(self, "ON")) {
    item->on = pq_parse_expression(self);
  } else if (pq_parser_take(self, "USING")) {
    pq_parser_expect(self, "(");
    parse_names(self, &item->using_names);
  }
}

/* Gives whether another item follows. SQLite takes the words before JOIN in any order. */
static bool parse_join(pq_parser *self, pq_from_item *next) {
  *next = (pq_from_item){0};
  if (pq_parser_take(self, ",") || pq_parser_take(self, "JOIN")) return true;
  if (!pq_token_is_any(self->token, join_words)) return false;
  while (pq_token_is_any(self->token, join_words)) {
    pq_token word = pq_parser_advance(self);
    next->keeps_left |= pq_token_is(word, "LEFT") || pq_token_is(word, "FULL");
    next->keeps_right |= pq_token_is(word, "RIGHT") || pq_token_is(word, "FULL");
    next->is_natural |= pq_token_is(word, "NATURAL");
  }
  pq_parser_expect(self, "JOIN");
  return true;
}

static void parse_from(pq_parser *self, pq_from_list *list) {
  if (!pq_parser_enter(self)) return;
  pq_from_item next = {0};
  do {
    pq_from_item *item = pq_parser_append(self, &list->items, &list->count, sizeof *item);
    if (!item) break;
    *item = next;
    parse_from_item(self, item);
  } while (parse_join(self, &next));
  self->depth--;
}

/* ---- One arm */

static void parse_item(pq_parser *self, pq_select_item *item) {
  const char *start = self->token.text;
  pq_token second = pq_token_next(self->token);
  if (pq_token_may_name(self->token) && pq_token_is(second, ".") &&
      pq_token_is(pq_token_next(second), "*")) {
    item->name = pq_parser_advance(self);
    pq_parser_advance(self);
  }
  if (pq_parser_take(self, "*")) {
    item->expression.text = pq_parser_extent(self, start);
    return;
  }
  item->expression = pq_parse_expression(self);
  item->end = self->token.text;
  item->name = parse_alias(self);
}

static void parse_values(pq_parser *self, pq_select_core *core) {
  do {
    pq_expression_list *row = pq_parser_append(self, &core->rows, &core->row_count, sizeof *row);
    pq_parser_expect(self, "(");
    if (row) pq_parse_expression_list(self, row);
    pq_parser_expect(self, ")");
  } while (pq_parser_take(self, ","));
}

static void parse_windows(pq_parser *self, pq_select_core *core) {
  const char *start = pq_parser_advance(self).text;
  do {
    pq_parser_name(self);
    pq_parser_expect(self, "AS");
    pq_parse_window(self, &core->window_terms);
  } while (pq_parser_take(self, ","));
  core->window_text = pq_parser_extent(self, start);
}

static void parse_clauses(pq_parser *self, pq_select_core *core) {
  pq_parser_expect(self, "SELECT");
  core->is_distinct = pq_parser_take(self, "DISTINCT");
  if (!core->is_distinct) pq_parser_take(self, "ALL");
  do {
    pq_select_item *item = pq_parser_append(self, &core->items, &core->item_count, sizeof *item);
    if (item) parse_item(self, item);
  } while (pq_parser_take(self, ","));
  if (pq_parser_take(self, "FROM")) {
    const char *start = self->token.text;
    parse_from(self, &core->from);
    core->from_text = pq_parser_extent(self, start);
  }
  if (pq_parser_take(self, "WHERE")) core->where = pq_parse_expression(self);
  if (pq_parser_take(self, "GROUP")) {
    pq_parser_expect(self, "BY");
    pq_parse_expression_list(self, &core->keys);
  }
  if (pq_parser_take(self, "HAVING")) core->having = pq_parse_expression(self);
  if (starts_window(self->token)) parse_windows(self, core);
}

/* ---- The whole */

static void parse_cte(pq_parser *self, pq_cte *cte) {
  cte->name = pq_parser_name(self);
  if (pq_parser_take(self, "(")) parse_names(self, &cte->columns);
  pq_parser_expect(self, "AS");
  cte->is_not_materialized = pq_parser_take(self, "NOT");
  cte->is_materialized = pq_parser_take(self, "MATERIALIZED") && !cte->is_not_materialized;
  pq_parser_expect(self, "(");
  cte->select = pq_parse_select(self);
  pq_parser_expect(self, ")");
  cte->text = pq_parser_extent(self, cte->name.text);
}

static void parse_with(pq_parser *self, pq_select *select) {
  pq_parser_take(self, "RECURSIVE");
  do {
    pq_cte *cte = pq_parser_append(self, &select->ctes, &select->cte_count, sizeof *cte);
    if (cte) parse_cte(self, cte);
  } while (pq_parser_take(self, ","));
}

/* Gives whether another arm follows. */
static bool parse_compound(pq_parser *self, pq_compound *out) {
  if (pq_parser_take(self, "UNION")) {
    *out = pq_parser_take(self, "ALL") ? PQ_UNION_ALL : PQ_UNION;
    return true;
  }
  *out = pq_parser_take(self, "EXCEPT") ? PQ_EXCEPT : PQ_INTERSECT;
  return *out == PQ_EXCEPT || pq_parser_take(self, "INTERSECT");
}

static void parse_cores(pq_parser *self, pq_select *select) {
  pq_compound compound = PQ_UNION_ALL;
  do {
    pq_select_core *core =
        pq_parser_append(self, &select->cores, &select->core_count, sizeof *core);
    if (!core) return;
    const char *start = self->token.text;
    core->compound = compound;
    (pq_parser_take(self, "VALUES") ? parse_values : parse_clauses)(self, core);
    core->text = pq_parser_extent(self, start);
  } while (parse_compound(self, &compound));
}

static void parse_order(pq_parser *self, pq_select *select) {
  pq_parser_expect(self, "BY");
  do {
    pq_order_item *item =
        pq_parser_append(self, &select->order, &select->order_count, sizeof *item);
    if (!item) return;
    item->expression = pq_parse_expression(self);
    pq_parse_direction(self, item);
  } while (pq_parser_take(self, ","));
}

/* In `LIMIT m, n` the offset comes first. */
static void parse_limit(pq_parser *self, pq_select *select) {
  select->limit = pq_parse_expression(self);
  if (pq_parser_take(self, "OFFSET")) {
    select->offset = pq_parse_expression(self);
  } else if (pq_parser_take(self, ",")) {
    select->offset = select->limit;
    select->limit = pq_parse_expression(self);
  }
}

const pq_select *pq_parse_select(pq_parser *self) {
  const char *start = self->token.text;
  pq_select *select = pq_parser_allocate(self, sizeof *select);
  if (!select || !pq_parser_enter(self)) return NULL;
  if (pq_parser_take(self, "WITH")) parse_with(self, select);
  parse_cores(self, select);
  if (pq_parser_take(self, "ORDER")) parse_order(self, select);
  if (pq_parser_take(self, "LIMIT")) parse_limit(self, select);
  select->text = pq_parser_extent(self, start);
  self->depth--;
  return select;
}

const pq_select *pq_parse_bare_table(pq_parser *self) {
  struct {
    pq_select select;
    pq_select_core core;
    pq_select_item star;
    pq_from_item table;
  } *all = pq_parser_allocate(self, sizeof *all);
  if (!all) return NULL;
  const char *start = self->token.text;
  parse_table(self, &all->table);
  pq_extent text = all->table.text = all->star.expression.text = pq_parser_extent(self, start);
  all->core = (pq_select_core){.text = text,
                               .items = &all->star,
                               .item_count = 1,
                               .from = {&all->table, 1},
                               .from_text = text};
  all->select =
      (pq_select){.cores = &all->core, .core_count = 1, .text = text, .is_bare_table = true};
  return &all->select;
}
