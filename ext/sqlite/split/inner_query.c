#include "sqlite/split/inner_query.h"

#include "base/memory.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/expressions.h"
#include "sqlite/split/needs.h"

/* A term of WHERE that is joined to the others by AND. */
typedef struct term {
  pq_expression expression;
  bool is_left_out;
} term;

/* Which clauses go inside, beside the terms of WHERE that are not left out. */
typedef struct choice {
  bool groups, having, order; /* the last is ORDER BY with LIMIT */
} choice;

typedef struct inner_query {
  pq_splitter *splitter;
  const pq_sight *sight;
  const pq_select_core *core;
  const pq_select *whole;
  bool may_repeat;

  pq_part *all;    /* SELECT * over the FROM */
  pq_part **stars; /* for each item that is a `*`: its columns */
  term *terms;
  uint32_t term_count, left_out_count;
} inner_query;

/* ---- What is in the SELECT */

static sqlite3_str *start_select(const inner_query *self, const char *list, int size) {
  sqlite3_str *sql = pq_trial_start(self->sight);
  if (!sql) return NULL;
  sqlite3_str_appendf(sql, "SELECT %.*s FROM ", size, list);
  pq_append_extent(sql, self->core->from_text);
  return sql;
}

static bool expand_stars(inner_query *self) {
  const pq_select_core *core = self->core;
  self->stars = (pq_part **)pq_splitter_allocate(self->splitter, core->item_count, sizeof(void *));
  for (uint32_t i = 0; self->stars && i < core->item_count; i++) {
    const pq_select_item *item = &core->items[i];
    pq_extent text = item->expression.text;
    if (item->expression.count > 0) continue;
    self->stars[i] =
        item->name.kind == PQ_TOKEN_END
            ? pq_part_retain(self->all)
            : pq_trial_finish(self->splitter,
                              start_select(self, text.start, (int)(text.end - text.start)));
    if (!self->stars[i]) return false;
  }
  return self->stars != NULL;
}

static bool list_terms(inner_query *self) {
  pq_expression where = self->core->where;
  self->terms = pq_splitter_allocate(self->splitter, where.count, sizeof *self->terms);
  for (uint32_t end = where.count; self->terms && end > 0;) {
    if (where.nodes[end - 1].kind == PQ_SYNTAX_AND) {
      end--;
      continue;
    }
    pq_expression found = pq_expression_ending(&where.nodes[end - 1]);
    self->terms[self->term_count++].expression = found;
    end -= found.count;
  }
  return self->terms != NULL;
}

/* The terms were listed from the last. */
static void append_where(const inner_query *self, const term *only, sqlite3_str *sql) {
  const char *before = " WHERE ";
  for (uint32_t i = self->term_count; i-- > 0;) {
    if (only ? only != &self->terms[i] : self->terms[i].is_left_out) continue;
    sqlite3_str_appendall(sql, before);
    pq_append_extent(sql, self->terms[i].expression.text);
    before = " AND ";
  }
}

static bool takes_where(const inner_query *self, const term *only) {
  sqlite3_str *sql = start_select(self, "1", 1);
  if (sql) append_where(self, only, sql);
  pq_part *part = pq_trial_finish(self->splitter, sql);
  pq_part_release(part);
  return part != NULL;
}

static void sort_out_terms(inner_query *self) {
  if (self->term_count == 0 || takes_where(self, NULL)) return;
  for (term *each = self->terms; each < self->terms + self->term_count; each++) {
    each->is_left_out = self->term_count == 1 || !takes_where(self, each);
    self->left_out_count += each->is_left_out;
  }
}

/* ---- GROUP BY and ORDER BY, whose terms may stand for items */

static void add_keys(const inner_query *self, pq_needs *needs) {
  for (uint32_t i = 0; i < self->core->keys.count; i++) {
    pq_expression key = self->core->keys.items[i];
    const pq_select_item *item = pq_find_numbered(self->core, key);
    if (pq_expression_is_name(key) && !pq_needs_has_column(needs, key.nodes->token))
      item = pq_find_alias(self->core, key.nodes->token);
    needs->is_impossible |= !item && pq_expression_is_number(key);
    pq_needs_add_key(needs, item ? item->expression : key);
  }
}

static bool has_star(const pq_select_core *core) {
  for (uint32_t i = 0; i < core->item_count; i++) {
    if (core->items[i].expression.count == 0) return true;
  }
  return false;
}

static const pq_select_item *find_aliased(const inner_query *self, pq_expression order) {
  pq_expression bare = pq_expression_without_collate(order);
  return pq_expression_is_name(bare) ? pq_find_alias(self->core, bare.nodes->token) : NULL;
}

/* False if a term cannot be written without the select list. */
static bool append_order(const inner_query *self, sqlite3_str *sql) {
  const pq_select *whole = self->whole;
  for (uint32_t i = 0; i < whole->order_count; i++) {
    const pq_order_item *order = &whole->order[i];
    const pq_select_item *item = find_aliased(self, order->expression);
    if (item && (order->expression.count > 1 || has_star(self->core))) return false;
    if (!item) item = pq_find_numbered(self->core, order->expression);
    pq_expression expression = item ? item->expression : order->expression;
    if (pq_expression_is_number(expression)) return false;
    sqlite3_str_appendall(sql, i ? ", " : " ORDER BY ");
    pq_append_extent(sql, expression.text);
    sqlite3_str_appendf(sql, "%s NULLS %s", order->is_descending ? " DESC" : "",
                        order->is_descending != order->moves_nulls ? "LAST" : "FIRST");
  }
  if (whole->limit.count > 0) sqlite3_str_appendall(sql, " LIMIT ");
  if (whole->limit.count > 0) pq_append_extent(sql, whole->limit.text);
  if (whole->offset.count > 0) sqlite3_str_appendall(sql, " OFFSET ");
  if (whole->offset.count > 0) pq_append_extent(sql, whole->offset.text);
  return true;
}

/* The item t.a will need the alias `a` to keep its name. A term `a` of ORDER BY would then mean
 * that item, though it may have meant another or the column that USING made. */
static bool may_capture(const inner_query *self, pq_expression order) {
  const pq_select_core *core = self->core;
  pq_expression bare = pq_expression_without_collate(order);
  if (!pq_expression_is_name(bare)) return false;
  for (uint32_t i = 0; i < core->item_count; i++) {
    const pq_select_item *item = &core->items[i];
    if (item->expression.count == 0 || item->name.kind != PQ_TOKEN_END) continue;
    pq_expression own = pq_expression_without_collate(item->expression);
    if (own.count > 1 || own.nodes->kind != PQ_SYNTAX_NAME ||
        !pq_token_names_same(own.nodes->token, bare.nodes->token) ||
        pq_expression_is_name(item->expression)) {
      continue;
    }
    if (item->expression.count > 1 || find_aliased(self, order) || has_star(core)) return true;
    for (uint32_t k = 0; k < core->from.count; k++) {
      const pq_from_item *table = &core->from.items[k];
      if (table->is_natural || table->using_names.count > 0 || table->nested.count > 0) return true;
    }
  }
  return false;
}

/* ---- One attempt */

static void find_needs(const inner_query *self, choice inside, pq_needs *needs) {
  const pq_select_core *core = self->core;
  if (inside.groups) add_keys(self, needs);
  for (uint32_t i = 0; i < core->item_count; i++) pq_needs_add(needs, core->items[i].expression);
  for (uint32_t i = 0; i < self->term_count; i++) {
    if (self->terms[i].is_left_out) pq_needs_add(needs, self->terms[i].expression);
  }
  for (uint32_t i = 0; !inside.groups && i < core->keys.count; i++)
    pq_needs_add(needs, core->keys.items[i]);
  if (!inside.having) pq_needs_add(needs, core->having);
  for (uint32_t i = 0; i < core->window_terms.count; i++)
    pq_needs_add(needs, core->window_terms.items[i]);
  for (uint32_t i = 0; self->whole && !inside.order && i < self->whole->order_count; i++) {
    pq_expression order = self->whole->order[i].expression;
    needs->is_impossible |= may_capture(self, order);
    if (!find_aliased(self, order)) pq_needs_add(needs, order);
  }
  /* An aggregate in a subquery belongs to the query whose columns it reads. */
  needs->is_impossible |= (inside.groups || inside.order) && needs->is_correlated;
  needs->is_impossible |= inside.order && (needs->has_window || needs->has_aggregate);
}

/* The columns of the stars come after the needs. */
static pq_part *try_choice(const inner_query *self, choice inside, const pq_needs *needs) {
  const pq_select_core *core = self->core;
  sqlite3_str *sql = pq_trial_start(self->sight);
  if (!sql) return NULL;
  const char *before = "SELECT ";
  for (size_t i = 0; i < needs->count + core->item_count; i++) {
    if (i >= needs->count && !self->stars[i - needs->count]) continue;
    sqlite3_str_appendall(sql, before);
    pq_append_extent(sql, i < needs->count ? needs->items[i].text
                                           : core->items[i - needs->count].expression.text);
    before = ", ";
  }
  if (needs->count == 0 && !has_star(core)) sqlite3_str_appendall(sql, "SELECT 1");
  sqlite3_str_appendall(sql, " FROM ");
  pq_append_extent(sql, core->from_text);
  append_where(self, NULL, sql);
  for (uint32_t i = 0; i < needs->key_count; i++)
    sqlite3_str_appendf(sql, "%s%u", i ? ", " : " GROUP BY ", i + 1);
  if (inside.having) sqlite3_str_appendall(sql, " HAVING ");
  if (inside.having) pq_append_extent(sql, core->having.text);
  if (!inside.order || append_order(self, sql)) return pq_trial_finish(self->splitter, sql);
  sqlite3_free(sqlite3_str_finish(sql));
  return NULL;
}

static bool has_product(const pq_query *plan) {
  for (uint32_t i = 0; i < plan->query_count; i++) {
    const pq_query *query = plan->all[i];
    if (query->source == PQ_SOURCE_JOIN && query->join.key_count == 0 &&
        query->children[0]->estimated_rows > 1 && query->children[1]->estimated_rows > 1) {
      return true;
    }
  }
  return false;
}

/* A term that is left out may be what joins two tables, or what SQLite would look rows up by. */
static bool pays(const inner_query *self, const pq_part *part) {
  if (self->left_out_count > 0 && has_product(part->plan)) return false;
  if (!pq_part_is_scan(part)) return true;
  return self->term_count > self->left_out_count && !(self->may_repeat && self->left_out_count > 0);
}

static bool is_value(const pq_use *use) { return use->node->kind != PQ_SYNTAX_NAME; }

/* A column that is read by a plain name has a collation. Most did before, and to a rowid it makes
 * no difference, but the one that FULL JOIN makes for USING had none. */
static bool can_serve(const pq_part *part, const pq_needs *needs) {
  const pq_query_column *columns = part->plan->columns;
  for (size_t i = 0; i < needs->use_count; i++) {
    const pq_use *use = &needs->uses[i];
    if (is_value(use) && !pq_can_stand_in(&columns[use->need], use->node->kind == PQ_SYNTAX_CAST))
      return false;
  }
  for (uint32_t i = 0; i < needs->count; i++) {
    if (needs->items[i].keeps_name && columns[i].rank == PQ_HAS_NO_COLLATION &&
        columns[i].affinity != PQ_SQL_AFFINITY_INTEGER) {
      return false;
    }
  }
  return true;
}

/* ---- Rewriting the rest */

static const char **name_columns(pq_splitter *splitter, const pq_part *part,
                                 const pq_needs *needs) {
  uint32_t count = part->plan->column_count;
  const char **names = (const char **)pq_splitter_allocate(splitter, count, sizeof *names);
  for (uint32_t i = 0; names && i < count; i++) {
    names[i] = i < needs->count
                   ? needs->items[i].name
                   : pq_keep_format(&splitter->scratch, "parquet_gpu_%u", ++splitter->name_count);
    if (!pq_splitter_check(splitter, names[i])) return NULL;
  }
  return names;
}

static void edit_uses(pq_splitter *splitter, const pq_part *part, const pq_needs *needs) {
  for (size_t i = 0; i < needs->use_count; i++) {
    const pq_use *use = &needs->uses[i];
    const char *name = needs->items[use->need].name;
    sqlite3_str *text = sqlite3_str_new(NULL);
    if (is_value(use)) {
      pq_append_value(text, &part->plan->columns[use->need], name);
    } else {
      sqlite3_str_appendf(text, "\"%w\"", name);
    }
    pq_splitter_edit(splitter, use->node->text, pq_keep_finished(&splitter->scratch, text));
  }
}

static void edit_stars(const inner_query *self, const char **names) {
  for (uint32_t i = 0; i < self->core->item_count; i++) {
    if (!self->stars[i]) continue;
    const pq_query *star = self->stars[i]->plan;
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (uint32_t k = 0; k < star->column_count; k++)
      sqlite3_str_appendf(text, "%s\"%w\" AS \"%w\"", k ? ", " : "", *names++,
                          star->columns[k].name);
    pq_splitter_edit(self->splitter, self->core->items[i].expression.text,
                     pq_keep_finished(&self->splitter->scratch, text));
  }
}

/* Over groups, HAVING becomes WHERE. */
static void edit_clauses(const inner_query *self, choice inside, const char *select) {
  pq_splitter *splitter = self->splitter;
  const pq_select_core *core = self->core;
  pq_extent place = core->from_text;
  bool keeps_having = inside.groups && !inside.having && core->having.count > 0;
  if (self->term_count > 0 && self->left_out_count == 0) place.end = core->where.text.end;
  if (inside.groups && core->keys.count > 0)
    place.end = core->keys.items[core->keys.count - 1].text.end;
  if (inside.having) place.end = core->having.text.end;
  if (keeps_having) place.end = core->having.text.start;
  pq_splitter_edit(
      splitter, place,
      pq_keep_format(&splitter->scratch, keeps_having ? "(%s) WHERE" : "(%s)", select));
  for (uint32_t i = 0; self->left_out_count > 0 && i < self->term_count; i++) {
    if (!self->terms[i].is_left_out)
      pq_splitter_edit(splitter, self->terms[i].expression.text, "1");
  }
  if (inside.order)
    pq_splitter_edit(splitter, (pq_extent){core->text.end, self->whole->text.end}, "");
}

static bool keep(const inner_query *self, choice inside, pq_part *part, const pq_needs *needs) {
  pq_splitter *splitter = self->splitter;
  const char **names = name_columns(splitter, part, needs);
  const char *table = names ? pq_trial_keep(splitter, part, names) : NULL;
  const char *select = table ? pq_trial_select(splitter, part, names, table) : NULL;
  if (!select) return false;
  edit_uses(splitter, part, needs);
  edit_stars(self, names + needs->count);
  edit_clauses(self, inside, select);
  return true;
}

/* *has_path says whether the rest has a JSON path into a column. */
static bool attempt_with(const inner_query *self, choice inside, bool takes_paths, bool *has_path) {
  pq_needs needs = {self->splitter, self->core, self->all->plan, .is_grouped = inside.groups,
                    .takes_paths = takes_paths};
  find_needs(self, inside, &needs);
  pq_part *part = needs.is_impossible || self->splitter->status != PQ_OK
                      ? NULL
                      : try_choice(self, inside, &needs);
  bool is_kept =
      part && pays(self, part) && can_serve(part, &needs) && keep(self, inside, part, &needs);
  *has_path = needs.has_path;
  pq_part_release(part);
  pq_needs_free(&needs);
  return is_kept;
}

static bool attempt(const inner_query *self, choice inside) {
  bool has_path = false;
  return attempt_with(self, inside, true, &has_path) ||
         (has_path && attempt_with(self, inside, false, &has_path));
}

static bool is_aggregate(const inner_query *self) {
  const pq_select_core *core = self->core;
  pq_needs needs = {self->splitter, core, self->all->plan, .is_grouped = false};
  for (uint32_t i = 0; i < core->item_count; i++) pq_needs_add(&needs, core->items[i].expression);
  pq_needs_free(&needs);
  return needs.has_aggregate || core->keys.count > 0 || core->having.count > 0;
}

/* From the most that could go inside to the least. */
static bool attempt_each(const inner_query *self) {
  const pq_select *whole = self->whole;
  bool has_having = self->core->having.count > 0;
  bool may_order = whole && whole->order_count + whole->limit.count > 0 && !self->core->is_distinct;
  if (self->left_out_count > 0) return attempt(self, (choice){0});
  bool groups = is_aggregate(self);
  return (may_order && attempt(self, (choice){groups, has_having, true})) ||
         (has_having && attempt(self, (choice){true, true, false})) ||
         (groups && attempt(self, (choice){true, false, false})) || attempt(self, (choice){0});
}

bool pq_inner_query_make(pq_splitter *splitter, const pq_sight *sight, const pq_select_core *core,
                         const pq_select *whole, bool may_repeat) {
  if (core->from.count == 0) return false;
  inner_query self = {splitter, sight, core, whole, .may_repeat = may_repeat};
  splitter->host->wants_only_names = true;
  self.all = pq_trial_finish(splitter, start_select(&self, "*", 1));
  splitter->host->wants_only_names = false;
  bool is_made = self.all && expand_stars(&self) && list_terms(&self);
  if (is_made) sort_out_terms(&self);
  is_made = is_made && attempt_each(&self);
  for (uint32_t i = 0; self.stars && i < core->item_count; i++) pq_part_release(self.stars[i]);
  pq_part_release(self.all);
  return is_made;
}
