#include "sqlite/split/split.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/expressions.h"
#include "sqlite/split/inner_query.h"

/* What the statement does with the rows of a SELECT. */
typedef enum role {
  AS_STATEMENT,
  AS_TABLE, /* in FROM, or as a common table */
  AS_LIST,  /* after IN */
  AS_VALUE, /* only its first row counts */
  AS_ARM,
} role;

typedef struct walk {
  pq_splitter splitter;
  pq_split *out;
  pq_arena *arena;
  unsigned expression_depth;
} walk;

/* ---- Reasons */

static void add_reason(walk *self, const char *reason) {
  pq_split *out = self->out;
  if (reason &&
      pq_grow((void *)&out->reasons, &out->reason_capacity, out->reason_count + 1, sizeof reason)) {
    out->reasons[out->reason_count++] = reason;
  } else {
    pq_splitter_check(&self->splitter, NULL);
  }
}

/* The last trial was of the SELECT that starts here. Its position is in another text, and its
 * unknown columns are those of the queries around it. */
static void note_decline(walk *self, const char *start) {
  const char *reason = self->splitter.error->message;
  if (self->splitter.status != PQ_OK || strcmp(reason, PQ_READS_NO_PARQUET) == 0) return;
  if (sqlite3_strglob("unknown column*", reason) == 0) reason = "a name that its own tables lack";
  const char *end = strstr(reason, " at position ");
  unsigned position = 1;
  for (const char *at = self->splitter.host->text; at < start; at++)
    position += (*at & 0xC0) != 0x80;
  add_reason(self, pq_keep_format(self->arena, "the SELECT at position %u: %.*s", position,
                                  end ? (int)(end - reason) : (int)strlen(reason), reason));
}

/* ---- Whole SELECTs */

static const char **list_names(pq_splitter *splitter, const pq_query *plan) {
  const char **names =
      (const char **)pq_splitter_allocate(splitter, plan->column_count, sizeof *names);
  for (uint32_t i = 0; names && i < plan->column_count; i++) names[i] = plan->columns[i].name;
  return names;
}

/* SQLite cannot look rows up by +a, so a table that has such a column is kept from being flattened.
 * It then gets an automatic index, as it would have had. */
static const char *select_table(pq_splitter *splitter, const pq_part *part, const char **names,
                                const char *table) {
  const char *select = pq_trial_select(splitter, part, names, table);
  for (uint32_t i = 0; select && i < part->plan->column_count; i++) {
    if (part->plan->columns[i].affinity == PQ_SQL_AFFINITY_NONE)
      return pq_keep_format(&splitter->scratch, "%s LIMIT -1 OFFSET 0", select);
  }
  return select;
}

static const char *select_values(pq_splitter *splitter, const pq_query *plan, const char *table) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  for (uint32_t i = 0; i < plan->column_count; i++) {
    pq_query_column column = plan->columns[i];
    if (!pq_can_stand_in(&column, false)) column.rank = PQ_HAS_COLUMN_COLLATION;
    sqlite3_str_appendall(sql, i ? ", " : "SELECT ");
    pq_append_value(sql, &column, column.name);
    sqlite3_str_appendf(sql, " AS \"%w\"", column.name);
  }
  sqlite3_str_appendf(sql, " FROM %s", table);
  return pq_keep_finished(&splitter->scratch, sql);
}

/* A value that has no collation is as good as one that has BINARY, unless it may be on the left of
 * another. And versions differ in which arm of a compound lends a COLLATE to an IN. */
static bool suits(const pq_query *plan, role use, bool is_compound) {
  for (uint32_t i = 0; use != AS_TABLE && i < plan->column_count; i++) {
    const pq_query_column *column = &plan->columns[i];
    bool may_be_left = use == AS_ARM || (use == AS_VALUE && plan->column_count > 1);
    if ((may_be_left && (is_compound || !pq_can_stand_in(column, false))) ||
        (is_compound && column->rank == PQ_HAS_EXPLICIT_COLLATION)) {
      return false;
    }
  }
  return true;
}

/* Takes over the part, and gives a SELECT of its rows, or NULL. */
static const char *select_part(pq_splitter *splitter, pq_part *part, role use) {
  const char **names = list_names(splitter, part->plan);
  const char *table = names ? pq_trial_keep(splitter, part, names) : NULL;
  const char *select = NULL;
  if (table) {
    select =
        pq_splitter_check(splitter, use == AS_TABLE ? select_table(splitter, part, names, table)
                                                    : select_values(splitter, part->plan, table));
  }
  pq_part_release(part);
  return select;
}

/* `text` starts with `core`, and lacks the WITH clause that `place` may have. Gives whether nothing
 * is left to be done within it. A scan that does not filter stays as it is, since SQLite reads only
 * the columns and rows that it needs of that. */
static bool replace_select(walk *self, const pq_sight *sight, const pq_select_core *core,
                           pq_extent text, pq_extent place, role use, const char *ending) {
  pq_splitter *splitter = &self->splitter;
  sqlite3_str *sql = pq_trial_start(sight);
  if (sql) sqlite3_str_appendf(sql, "%.*s%s", (int)(text.end - text.start), text.start, ending);
  pq_part *part = pq_trial_finish(splitter, sql);
  if (!part) {
    note_decline(self, place.start);
    return splitter->status != PQ_OK || strcmp(splitter->error->message, PQ_READS_NO_PARQUET) == 0;
  }
  bool is_compound = use != AS_ARM && sight->select->core_count > 1;
  if ((pq_part_is_scan(part) && core->where.count == 0) || !suits(part->plan, use, is_compound)) {
    pq_part_release(part);
    return false;
  }
  const char *select = select_part(splitter, part, use);
  if (select) pq_splitter_edit(splitter, place, select);
  return select != NULL;
}

static bool is_view(pq_splitter *splitter, const pq_from_item *item) {
  if (item->is_call || item->schema.kind != PQ_TOKEN_END || item->name.kind == PQ_TOKEN_STRING)
    return false;
  const char *name = pq_splitter_check(splitter, pq_keep_token(&splitter->scratch, item->name));
  if (!name) return false;
  pq_object object;
  pq_status status =
      pq_schema_find(splitter->host->connection, splitter->host->scope->author.schema, name,
                     &splitter->scratch, &object, splitter->error);
  if (pq_is_fatal(status)) splitter->status = status;
  return status == PQ_OK && object.kind == PQ_OBJECT_VIEW;
}

static void replace_view(pq_splitter *splitter, const pq_from_item *item) {
  if (pq_splitter_is_spent(splitter) || !is_view(splitter, item)) return;
  sqlite3_str *sql = pq_trial_start(NULL);
  sqlite3_str_appendall(sql, "SELECT * FROM ");
  pq_append_extent(sql, item->text);
  pq_part *part = pq_trial_finish(splitter, sql);
  if (!part || pq_part_is_scan(part)) {
    pq_part_release(part);
    return;
  }
  const char *select = select_part(splitter, part, AS_TABLE);
  if (!select) return;
  bool has_alias = item->alias.kind != PQ_TOKEN_END;
  pq_splitter_edit(splitter, item->text,
                   pq_keep_format(&splitter->scratch, has_alias ? "(%s)" : "(%s) AS %.*s", select,
                                  (int)item->name.size, item->name.text));
}

/* ---- Compounds */

/* The item of the first arm that a term of a compound's ORDER BY surely means, or NULL. */
static const pq_select_item *find_ordered(const pq_select_core *first, pq_expression term) {
  const pq_select_item *alias =
      pq_expression_is_name(term) ? pq_find_alias(first, term.nodes->token) : NULL;
  for (uint32_t i = 0; i < first->item_count && first->items[i].expression.count > 0; i++) {
    const pq_select_item *item = &first->items[i];
    if (alias ? item == alias : pq_extents_match(item->expression.text, term.text)) return item;
  }
  return NULL;
}

/* SQLite matches those terms with the text of the arms, which can change only if all are numbers.
 */
static bool number_order(pq_splitter *splitter, const pq_select *select) {
  for (int is_editing = 0; is_editing < 2; is_editing++) {
    for (uint32_t i = 0; i < select->order_count; i++) {
      pq_expression term = pq_expression_without_collate(select->order[i].expression);
      if (pq_expression_is_number(term) && term.count == 1) continue;
      const pq_select_item *item = find_ordered(select->cores, term);
      if (!item) return false;
      if (!is_editing) continue;
      int number = (int)(item - select->cores->items) + 1;
      pq_splitter_edit(splitter, term.text, pq_keep_format(&splitter->scratch, "%d", number));
    }
  }
  return true;
}

/* ---- Going down */

/* An item with no alias is named by its text. */
static void keep_names(pq_splitter *splitter, const pq_select_core *core) {
  for (uint32_t i = 0; i < core->item_count; i++) {
    const pq_select_item *item = &core->items[i];
    pq_extent text = item->expression.text;
    if (item->expression.count == 0 || item->name.kind != PQ_TOKEN_END ||
        !pq_edits_touch(&splitter->edits, text)) {
      continue;
    }
    pq_expression bare = pq_expression_without_collate(item->expression);
    pq_token name = bare.nodes->token;
    pq_splitter_edit(splitter, (pq_extent){text.end, text.end},
                     bare.count == 1 && bare.nodes->kind == PQ_SYNTAX_NAME
                         ? pq_keep_format(&splitter->scratch, "AS %.*s", (int)name.size, name.text)
                         : pq_keep_format(&splitter->scratch, "AS \"%.*w\"",
                                          (int)(text.end - text.start), text.start));
  }
}

/* Whether it lies in text that has been replaced. */
static bool is_gone(const pq_splitter *splitter, const char *at) {
  for (size_t i = 0; i < splitter->edits.count; i++) {
    pq_extent place = splitter->edits.items[i].place;
    if (at >= place.start && at < place.end) return true;
  }
  return false;
}

/* NOLINTBEGIN(misc-no-recursion): the parser and the count of trials bound the depth */
static void visit_select(walk *self, const pq_sight *outer, const pq_select *select, role use);

/* Gives whether the item names a common table. Only those that the rest still reads are visited. */
static bool visit_common(walk *self, const pq_sight *sight, const pq_from_item *item) {
  if (item->is_call || item->schema.kind != PQ_TOKEN_END) return false;
  for (; sight; sight = sight->outer) {
    for (uint32_t i = 0; i < sight->select->cte_count; i++) {
      const pq_cte *cte = &sight->select->ctes[i];
      if (!pq_token_names_same(cte->name, item->name)) continue;
      if (sight->is_visited[i]) return true;
      sight->is_visited[i] = true;
      visit_select(self, sight, cte->select, AS_TABLE);
      return true;
    }
  }
  return false;
}

static void visit_expression(walk *self, const pq_sight *sight, pq_expression expression) {
  self->expression_depth++;
  for (uint32_t i = 0; i < expression.count; i++) {
    const pq_syntax_node *node = &expression.nodes[i];
    if (!node->select || is_gone(&self->splitter, node->select->text.start)) continue;
    if (pq_syntax_loses_distinct(node)) continue;
    if (node->select->is_bare_table) {
      visit_common(self, sight, node->select->cores->from.items);
    } else {
      visit_select(self, sight, node->select,
                   node->kind == PQ_SYNTAX_IN_SELECT ? AS_LIST : AS_VALUE);
    }
  }
  self->expression_depth--;
}

static void visit_list(walk *self, const pq_sight *sight, const pq_expression_list *list) {
  for (uint32_t i = 0; i < list->count; i++) visit_expression(self, sight, list->items[i]);
}

static void visit_from(walk *self, const pq_sight *sight, const pq_from_list *from) {
  for (uint32_t i = 0; i < from->count; i++) {
    const pq_from_item *item = &from->items[i];
    if (item->select) {
      visit_select(self, sight, item->select, AS_TABLE);
    } else if (item->nested.count > 0) {
      visit_from(self, sight, &item->nested);
    } else if (!visit_common(self, sight, item)) {
      replace_view(&self->splitter, item);
    }
    visit_list(self, sight, &item->arguments);
    visit_expression(self, sight, item->on);
  }
}

static void visit_core(walk *self, const pq_sight *sight, const pq_select_core *core,
                       const pq_select *whole) {
  if (!pq_inner_query_make(&self->splitter, sight, core, whole, self->expression_depth > 0))
    visit_from(self, sight, &core->from);
  for (uint32_t i = 0; i < core->row_count; i++) visit_list(self, sight, &core->rows[i]);
  for (uint32_t i = 0; i < core->item_count; i++)
    visit_expression(self, sight, core->items[i].expression);
  visit_expression(self, sight, core->where);
  visit_list(self, sight, &core->keys);
  visit_expression(self, sight, core->having);
  visit_list(self, sight, &core->window_terms);
  for (uint32_t i = 0; whole && i < whole->order_count; i++)
    visit_expression(self, sight, whole->order[i].expression);
  keep_names(&self->splitter, core);
}

static void visit_select(walk *self, const pq_sight *outer, const pq_select *select, role use) {
  pq_splitter *splitter = &self->splitter;
  pq_sight sight = {outer, select, pq_splitter_allocate(splitter, select->cte_count, sizeof(bool))};
  if (pq_splitter_is_spent(splitter)) return;
  const pq_select_core *cores = select->cores;
  const pq_select_core *last = &cores[select->core_count - 1];
  bool needs_limit = use == AS_VALUE && select->limit.count == 0 && last->row_count == 0;
  if (use != AS_STATEMENT &&
      replace_select(self, &sight, cores, (pq_extent){cores->text.start, select->text.end},
                     select->text, use, needs_limit ? " LIMIT 1" : "")) {
    return;
  }
  if (select->core_count == 1) {
    visit_core(self, &sight, cores, select);
  } else if (number_order(splitter, select)) {
    for (const pq_select_core *core = cores; core <= last && !pq_splitter_is_spent(splitter);
         core++) {
      if (!replace_select(self, &sight, core, core->text, core->text, AS_ARM, ""))
        visit_core(self, &sight, core, NULL);
    }
  } else {
    for (const pq_select_core *core = cores; core <= last; core++)
      visit_from(self, &sight, &core->from);
  }
  visit_expression(self, &sight, select->limit);
  visit_expression(self, &sight, select->offset);
}
/* NOLINTEND(misc-no-recursion) */

static void split(walk *self) {
  pq_splitter *splitter = &self->splitter;
  const pq_function_list *functions = NULL;
  pq_syntax syntax = {0};
  pq_status status = pq_host_functions(splitter->host, &functions, splitter->error);
  if (status == PQ_OK) status = pq_syntax_parse(splitter->host->text, &syntax, splitter->error);
  if (status == PQ_OK) visit_select(self, NULL, syntax.select, AS_STATEMENT);
  if (pq_is_fatal(status)) splitter->status = status;
  if (splitter->status == PQ_OK && splitter->parts->count > 0) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    pq_edits_apply(&splitter->edits, splitter->host->text, text);
    self->out->text = pq_splitter_check(splitter, pq_keep_finished(self->arena, text));
  }
  pq_syntax_free(&syntax);
}

pq_status pq_split_make(pq_host *host, const char *reason, pq_arena *arena, pq_split *out,
                        pq_error *error) {
  *out = (pq_split){.text = host->text};
  walk self = {{.host = host, .parts = &out->parts, .error = error}, out, arena, 0};
  add_reason(&self, reason);
  if (self.splitter.status == PQ_OK && strcmp(reason, PQ_READS_NO_PARQUET) != 0) split(&self);
  pq_free(self.splitter.edits.items);
  pq_arena_free(&self.splitter.scratch);
  return self.splitter.status;
}

void pq_split_free(pq_split *self) {
  pq_slots_release(&self->parts, 0);
  pq_free((void *)self->reasons);
}
