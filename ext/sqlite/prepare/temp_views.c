#include "sqlite/prepare/temp_views.h"

#include "base/memory.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/references.h"
#include "sqlite/query/schema.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/edits.h"
#include "sqlite/statement_text.h"

enum { MOST_DEPTH = 64 };

typedef struct view {
  struct view *next;
  const char *name;
  const char *definition; /* as a common table; NULL if SQLite can read the view */
} view;

typedef struct expansion {
  pq_scope *scope;
  pq_arena *arena;
  view *views; /* the names that have been looked up */
  bool has_definitions;
} expansion;

/* NOLINTBEGIN(misc-no-recursion): MOST_DEPTH bounds it */
static pq_status visit(expansion *self, const char **text, unsigned depth, bool *has_short_forms,
                       pq_error *error);

static pq_status define(expansion *self, view *each, unsigned depth, pq_error *error) {
  pq_object object;
  pq_base_table table;
  bool has_short_forms = false;
  pq_status status =
      pq_schema_find(self->scope->connection, "temp", each->name, self->arena, &object, error);
  if (status != PQ_OK || object.kind != PQ_OBJECT_VIEW) return pq_is_fatal(status) ? status : PQ_OK;
  status = pq_object_describe_view(&object, self->arena, &table, error);
  if (status == PQ_OK) status = visit(self, &table.select, depth + 1, &has_short_forms, error);
  if (status != PQ_OK || !has_short_forms) return status;

  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendf(sql, "\"%w\"", object.name);
  for (uint32_t i = 0; i < table.column_count; i++) {
    sqlite3_str_appendf(sql, "%s\"%w\"%s", i ? "," : "(", table.columns[i].name,
                        i + 1 < table.column_count ? "" : ")");
  }
  sqlite3_str_appendf(sql, " AS NOT MATERIALIZED (%s\n)", table.select);
  each->definition = pq_keep_finished(self->arena, sql);
  self->has_definitions = true;
  return each->definition ? PQ_OK : pq_no_memory(error);
}

static pq_status needs_definition(expansion *self, const pq_mention *mention, unsigned depth,
                                  bool *out, pq_error *error) {
  if (mention->is_call ||
      (mention->schema.kind != PQ_TOKEN_END && !pq_token_names(mention->schema, "temp"))) {
    return PQ_OK;
  }
  const char *name = pq_keep_token(self->arena, mention->name);
  if (!name) return pq_no_memory(error);
  view *each = self->views;
  while (each && pq_name_compare(each->name, name) != 0) each = each->next;
  pq_status status = PQ_OK;
  if (!each) {
    each = pq_arena_alloc(self->arena, 1, sizeof *each);
    if (!each) return pq_no_memory(error);
    *each = (view){self->views, name, NULL};
    self->views = each;
    status = define(self, each, depth, error);
  }
  *out = each->definition != NULL;
  return status;
}

/* A common table has no database, so *text loses the `temp.` before each such view. */
static pq_status visit(expansion *self, const char **text, unsigned depth, bool *has_short_forms,
                       pq_error *error) {
  if (depth > MOST_DEPTH) return pq_fail(error, PQ_DECLINED, "views that lie too deep");
  pq_references references;
  pq_edits edits = {0};
  pq_status status = pq_references_find(*text, &references, error);
  for (size_t i = 0; status == PQ_OK && i < references.count; i++) {
    const pq_mention *mention = &references.items[i].mention;
    bool is_short = false, is_view = false;
    if (references.items[i].kind != PQ_REFERS_TO_TABLE) continue;
    status = pq_scope_is_short_form(self->scope, mention, &is_short, error);
    if (status == PQ_OK && !is_short)
      status = needs_definition(self, mention, depth, &is_view, error);
    *has_short_forms |= is_short || is_view;
    if (status != PQ_OK || !is_view || mention->schema.kind == PQ_TOKEN_END) continue;
    if (!pq_edits_add(&edits, (pq_extent){mention->schema.text, mention->name.text}, ""))
      status = pq_no_memory(error);
  }
  for (size_t i = 0; status == PQ_OK && edits.count > 0 && i < references.count; i++) {
    if (references.items[i].kind == PQ_DEFINES_COMMON)
      status = pq_fail(error, PQ_DECLINED, "a view in temp. beside a common table");
  }
  if (status == PQ_OK && edits.count > 0) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    pq_edits_apply(&edits, *text, sql);
    if (!(*text = pq_keep_finished(self->arena, sql))) status = pq_no_memory(error);
  }
  pq_free(edits.items);
  pq_free(references.items);
  return status;
}
/* NOLINTEND(misc-no-recursion) */

/* The text's own common tables must not take the place of what the views name. */
static pq_status check_names(const expansion *self, const char *select, pq_error *error) {
  pq_references references;
  pq_status status = pq_references_find(select, &references, error);
  for (size_t i = 0; status == PQ_OK && i < references.count; i++) {
    if (references.items[i].kind != PQ_DEFINES_COMMON) continue;
    const char *name = pq_keep_token(self->arena, references.items[i].mention.name);
    if (!name) status = pq_no_memory(error);
    for (const view *at = self->views; status == PQ_OK && at; at = at->next) {
      if (pq_name_compare(at->name, name) != 0) continue;
      status =
          pq_fail(error, PQ_INVALID,
                  "parquet_gpu: \"%s\" is both a common table and a table, in a statement that "
                  "reads a TEMP view over a path; rename the common table",
                  name);
    }
  }
  pq_free(references.items);
  return status;
}

pq_status pq_temp_views_expand(pq_scope *scope, const char *select, pq_arena *arena,
                               const char **out, bool *has_short_forms, pq_error *error) {
  expansion self = {.scope = scope, .arena = arena};
  *out = select;
  pq_status status = visit(&self, out, 0, has_short_forms, error);
  if (status == PQ_OK && self.has_definitions) status = check_names(&self, *out, error);
  if (status != PQ_OK || !self.has_definitions) return status;

  sqlite3_str *sql = sqlite3_str_new(NULL);
  for (const view *at = self.views; at; at = at->next) {
    if (at->definition)
      sqlite3_str_appendf(sql, "%s %s", sqlite3_str_length(sql) ? "," : "WITH", at->definition);
  }
  pq_token rest = pq_token_first(*out);
  bool has_with = pq_token_is(rest, "with");
  if (has_with) rest = pq_token_next(rest);
  if (pq_token_is(rest, "recursive")) rest = pq_token_next(rest); /* SQLite needs no such word */
  sqlite3_str_appendf(sql, "%s %s", has_with ? "," : "", rest.text);
  *out = pq_keep_finished(arena, sql);
  return *out ? PQ_OK : pq_no_memory(error);
}
