#include "sqlite/split/needs.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/expressions.h"

/* The FROM clauses of the subqueries that an expression lies in, innermost first. */
typedef struct nesting {
  const struct nesting *outer;
  const pq_from_list *from;
} nesting;

void pq_needs_free(pq_needs *self) {
  pq_free(self->items);
  pq_free(self->uses);
}

/* `name` is NULL for one to be made up. */
static uint32_t add_need(pq_needs *self, pq_extent text, const char *name) {
  pq_splitter *splitter = self->splitter;
  bool keeps_name = name != NULL;
  if (!name) name = pq_keep_format(&splitter->scratch, "parquet_gpu_%u", ++splitter->name_count);
  if (!name ||
      !pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof(pq_needed))) {
    pq_splitter_check(splitter, NULL);
    return 0;
  }
  self->items[self->count] = (pq_needed){text, name, keeps_name};
  self->is_impossible |= self->count == PQ_QUERY_MOST_COLUMNS;
  return (uint32_t)self->count++;
}

static void use_need(pq_needs *self, const pq_syntax_node *node, uint32_t need) {
  if (pq_grow((void *)&self->uses, &self->use_capacity, self->use_count + 1, sizeof(pq_use))) {
    self->uses[self->use_count++] = (pq_use){node, need};
  } else {
    pq_splitter_check(self->splitter, NULL);
  }
}

/* Gives `count` if there is none among the first so many. */
static uint32_t find_need(const pq_needs *self, pq_extent text, size_t count) {
  uint32_t i = 0;
  while (i < count && (self->items[i].keeps_name || !pq_extents_match(self->items[i].text, text)))
    i++;
  return i;
}

static void replace(pq_needs *self, const pq_syntax_node *node) {
  uint32_t need = find_need(self, node->text, self->count);
  use_need(self, node, need < self->count ? need : add_need(self, node->text, NULL));
}

/* ---- Names */

static bool may_be_hidden(const pq_host *host, const char *name) {
  static const char *const patterns[] = {"rowid", "oid", "\\_rowid\\_", "\\_file%",
                                         "parquet\\_gpu\\_%"};
  for (size_t i = 0; i < PQ_COUNT(patterns); i++) {
    if (sqlite3_strlike(patterns[i], name, '\\') == 0) return true;
  }
  for (const pq_base *base = host->bases; base; base = base->next) {
    const pq_table *table = base->table.table;
    for (uint32_t i = table ? table->column_count : 0; i > 0 && table->columns[i - 1].hidden; i--) {
      if (pq_name_compare(table->columns[i - 1].name, name) == 0) return true;
    }
  }
  return false;
}

/* `*` calls the second of two columns a:1. SQLite has accepted the statement, so a name that is
 * ambiguous here means something else. */
static bool has_column(const pq_needs *self, const char *name) {
  size_t size = strlen(name);
  bool is_visible = false, is_repeated = false;
  for (uint32_t i = 0; i < self->all->column_count; i++) {
    const char *own = self->all->columns[i].name;
    if (sqlite3_strnicmp(own, name, (int)size) != 0) continue;
    is_visible |= own[size] == '\0';
    is_repeated |= strcmp(own + size, ":1") == 0;
  }
  return is_visible ? !is_repeated : may_be_hidden(self->splitter->host, name);
}

static const char *keep_name(const pq_needs *self, pq_token token) {
  return pq_splitter_check(self->splitter, pq_keep_token(&self->splitter->scratch, token));
}

bool pq_needs_has_column(const pq_needs *self, pq_token name) {
  const char *value = keep_name(self, name);
  return value && has_column(self, value);
}

static void add_name(pq_needs *self, const pq_syntax_node *node, const nesting *inside) {
  self->is_impossible |= node->schema != NULL;
  if (node->qualifier) {
    pq_token table = pq_token_first(node->qualifier);
    for (const nesting *at = inside; at; at = at->outer) {
      if (at->from && pq_from_has_table(at->from, table)) return;
    }
    if (!pq_from_has_table(&self->core->from, table)) return;
    self->is_correlated |= inside != NULL;
    replace(self, node);
    return;
  }
  const char *name = keep_name(self, node->token);
  if (!name || !has_column(self, name)) return;
  self->is_correlated |= inside != NULL;
  for (size_t i = 0; i < self->count; i++) {
    if (self->items[i].keeps_name && pq_name_compare(self->items[i].name, name) == 0) return;
  }
  add_need(self, node->text, name);
}

/* ---- Calls */

static bool is_aggregate(const pq_needs *self, const pq_syntax_node *call) {
  if (call->has_window) return false;
  if (pq_token_names(call->token, "min") || pq_token_names(call->token, "max"))
    return call->argument_count == 1;
  const pq_listed_function *at = self->splitter->host->functions.first;
  if (!at) return true;
  while (at && !(at->is_aggregate && pq_token_names(call->token, at->name))) at = at->next;
  return at != NULL;
}

static bool is_json_call(const pq_syntax_node *node) {
  return node->kind == PQ_SYNTAX_CALL && node->count > 0 && !node->has_window &&
         ((node->token.kind == PQ_TOKEN_SYMBOL && node->token.text[0] == '-') ||
          pq_token_names(node->token, "json_extract") ||
          pq_token_names(node->token, "json_array_length"));
}

/* Whether the expression that ends here has only JSON functions, literals and one column of the
 * FROM clause. What -> gives is left for SQLite to mark as JSON. */
static bool is_path(const pq_needs *self, const pq_syntax_node *last) {
  if (!is_json_call(last) || !last->text.start || last->token.size == strlen("->")) return false;
  const pq_syntax_node *name = pq_expression_ending(last).nodes;
  for (const pq_syntax_node *node = name + 1; node < last; node++) {
    if (!is_json_call(node) && node->kind != PQ_SYNTAX_STRING && node->kind != PQ_SYNTAX_NUMBER)
      return false;
  }
  if (name->kind != PQ_SYNTAX_NAME || name->schema) return false;
  return name->qualifier ? pq_from_has_table(&self->core->from, pq_token_first(name->qualifier))
                         : pq_needs_has_column(self, name->token);
}

/* ---- Expressions */

/* NOLINTBEGIN(misc-no-recursion): the parser bounds the depth */
static void add_select(pq_needs *self, const pq_select *select, const nesting *outer);

/* Whether the inner query gives the value of the expression that ends here. */
static bool take_whole(pq_needs *self, const pq_syntax_node *node) {
  if (!node->text.start) return false;
  uint32_t key = find_need(self, node->text, self->key_count);
  if (key < self->key_count && !pq_expression_is_number(pq_expression_ending(node))) {
    use_need(self, node, key);
    return true;
  }
  if (node->kind != PQ_SYNTAX_CALL || !is_aggregate(self, node)) return false;
  replace(self, node);
  return true;
}

static bool take_path(pq_needs *self, const pq_syntax_node *node) {
  if (!is_path(self, node)) return false;
  self->has_path = true;
  if (self->takes_paths) replace(self, node);
  return self->takes_paths;
}

static void add_expression(pq_needs *self, pq_expression expression, const nesting *inside) {
  for (uint32_t i = expression.count; i-- > 0 && !self->is_impossible;) {
    const pq_syntax_node *node = &expression.nodes[i];
    if (!inside && ((self->is_grouped && take_whole(self, node)) || take_path(self, node))) {
      i -= pq_expression_ending(node).count - 1;
      continue;
    }
    if (node->kind == PQ_SYNTAX_NAME) add_name(self, node, inside);
    if (node->select) add_select(self, node->select, &(nesting){inside, NULL});
    if (node->kind != PQ_SYNTAX_CALL || inside) continue;
    self->has_window |= node->has_window;
    self->has_aggregate |= is_aggregate(self, node);
  }
}

static void add_list(pq_needs *self, const pq_expression_list *list, const nesting *inside) {
  for (uint32_t i = 0; i < list->count; i++) add_expression(self, list->items[i], inside);
}

/* A subquery in FROM does not see the tables beside it. */
static void add_from(pq_needs *self, const pq_from_list *from, const nesting *inside) {
  for (uint32_t i = 0; i < from->count; i++) {
    const pq_from_item *item = &from->items[i];
    add_expression(self, item->on, inside);
    add_list(self, &item->arguments, inside);
    add_from(self, &item->nested, inside);
    if (item->select) add_select(self, item->select, inside->outer);
  }
}

static void add_select(pq_needs *self, const pq_select *select, const nesting *outer) {
  for (uint32_t i = 0; i < select->cte_count; i++) add_select(self, select->ctes[i].select, outer);
  for (const pq_select_core *core = select->cores; core < select->cores + select->core_count;
       core++) {
    nesting inside = {outer, &core->from};
    for (uint32_t i = 0; i < core->row_count; i++) add_list(self, &core->rows[i], &inside);
    for (uint32_t i = 0; i < core->item_count; i++)
      add_expression(self, core->items[i].expression, &inside);
    add_from(self, &core->from, &inside);
    add_expression(self, core->where, &inside);
    add_list(self, &core->keys, &inside);
    add_expression(self, core->having, &inside);
    add_list(self, &core->window_terms, &inside);
    for (uint32_t i = 0; select->core_count == 1 && i < select->order_count; i++)
      add_expression(self, select->order[i].expression, &inside);
  }
}
/* NOLINTEND(misc-no-recursion) */

void pq_needs_add(pq_needs *self, pq_expression expression) {
  add_expression(self, expression, NULL);
}

void pq_needs_add_key(pq_needs *self, pq_expression key) {
  const char *name = pq_expression_is_name(key) ? keep_name(self, key.nodes->token) : NULL;
  for (size_t i = 0; name && i < self->count; i++) {
    if (pq_name_compare(self->items[i].name, name) == 0) return;
  }
  add_need(self, key.text, name);
  self->key_count = (uint32_t)self->count;
}
