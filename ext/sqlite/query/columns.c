#include "sqlite/query/columns.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/collations.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/probe.h"
#include "sqlite/query/texts.h"
#include "sqlite/split/edits.h"
#include "sqlite/split/expressions.h"
#include "value/collate.h"

/* The text without what follows its last token, so that it can go in parentheses. */
static const char *trim(const char *select, pq_arena *arena) {
  const char *end = select;
  for (pq_token at = pq_token_first(select); at.kind != PQ_TOKEN_END && !pq_token_is(at, ";");
       at = pq_token_next(at)) {
    end = at.text + at.size;
  }
  return pq_arena_text(arena, select, (size_t)(end - select));
}

/* SQLite tells names apart as a, a:1, a:2 and so on, but after a few of those by random numbers. */
static const char *make_steady(const pq_table_column *before, uint32_t count, const char *name,
                               const char *heading, pq_arena *arena) {
  const char *colon = strrchr(name, ':');
  bool is_random = colon && strlen(colon) > 2 && strcmp(name, heading) != 0 &&
                   strspn(colon + 1, "0123456789") == strlen(colon + 1);
  int size = is_random ? (int)(colon - name) : (int)strlen(name);
  const char *unique = name;
  for (unsigned i = 1;
       unique && ((is_random && unique == name) || pq_table_columns_have(before, count, unique));
       i++) {
    unique = pq_keep_format(arena, "%.*s:%u", size, name, i);
  }
  return unique;
}

/* SQLite gives a min() or max() no collation. Those of a column are to keep ours, so the text that
 * SQLite is asked about has each such column as one more item. */
typedef struct question {
  const char *select;
  uint32_t count;     /* of its columns */
  uint32_t *extremes; /* for each that was added: the column that is its min() or max() */
} question;

static bool is_extreme(pq_expression item) {
  const pq_syntax_node *call = &item.nodes[item.count - 1];
  return call->kind == PQ_SYNTAX_CALL && call->argument_count == 1 && !call->has_window &&
         (pq_token_names(call->token, "min") || pq_token_names(call->token, "max")) &&
         item.nodes->kind == PQ_SYNTAX_NAME &&
         item.count == 2 + (call->has_filter ? pq_expression_ending(call - 1).count : 0);
}

static void add_extremes(question *self, const pq_select_core *core, pq_arena *arena) {
  const pq_select_item *last = &core->items[core->item_count - 1];
  bool has_alias = last->expression.count > 0 && last->name.kind != PQ_TOKEN_END;
  const char *end = has_alias ? last->name.text + last->name.size : last->expression.text.end;
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_append(sql, self->select, (int)(end - self->select));
  uint32_t added = 0;
  for (uint32_t i = 0; i < core->item_count && core->items[i].expression.count > 0; i++) {
    pq_expression item = core->items[i].expression;
    if (!is_extreme(item)) continue;
    sqlite3_str_appendall(sql, ", ");
    pq_append_extent(sql, item.nodes->text);
    self->extremes[added++] = i;
  }
  sqlite3_str_appendall(sql, end);
  self->count += added;
  self->select = pq_keep_finished(arena, sql);
}

static pq_status make_question(const pq_rewrite *rewrite, pq_arena *arena, question *out,
                               pq_error *error) {
  uint32_t count = rewrite->column_count;
  *out = (question){trim(rewrite->original.select, arena), count,
                    pq_arena_alloc(arena, count, sizeof *out->extremes)};
  if (!out->select || !out->extremes) return pq_no_memory(error);
  pq_syntax syntax;
  pq_status status = pq_syntax_parse(out->select, &syntax, error);
  int limit = sqlite3_limit(rewrite->host->connection->db, SQLITE_LIMIT_COLUMN, -1);
  if (status == PQ_OK && syntax.select->core_count == 1 && syntax.select->cores->item_count > 0 &&
      2 * count <= (uint32_t)limit) {
    add_extremes(out, syntax.select->cores, arena);
  }
  pq_syntax_free(&syntax);
  return status == PQ_NO_MEMORY || !out->select ? pq_no_memory(error) : PQ_OK;
}

/* The names are those that the statement would have as a subquery. `statement` is NULL if SQLite
 * cannot take it as one. */
static bool name_columns(pq_vtab_source *source, const pq_rewrite *rewrite, sqlite3_stmt *statement,
                         pq_table_column *columns) {
  pq_arena *arena = &source->arena;
  for (uint32_t i = 0; i < rewrite->column_count; i++) {
    const pq_heading *heading = &rewrite->headings[i];
    const char *name = pq_resolved_restore(
        &rewrite->original, statement ? sqlite3_column_name(statement, (int)i) : heading->name,
        arena);
    columns[i].name = name ? (char *)make_steady(columns, i, name, heading->name, arena) : NULL;
    columns[i].declared = pq_keep(arena, pq_plain_type(heading->declared));
    if (!columns[i].name || !columns[i].declared) return false;
  }
  return true;
}

static pq_status ask_collations(pq_vtab_source *source, pq_connection *connection,
                                const question *asked, sqlite3_stmt *statement,
                                pq_table_column *columns, pq_error *error) {
  const char **names = (const char **)pq_arena_alloc(&source->arena, asked->count, sizeof *names);
  if (!names) return pq_no_memory(error);
  memset((void *)names, 0, asked->count * sizeof *names);
  source->collations = names;
  pq_status status =
      pq_probe_collations(connection, asked->select, asked->count, &source->arena, names, error);
  for (uint32_t i = source->column_count; status == PQ_OK && i < asked->count; i++) {
    pq_folding folding = names[i] ? pq_folding_named(names[i]) : PQ_FOLD_NONE;
    if (folding == PQ_FOLD_NONE || folding == PQ_FOLD_NOCASE || folding == PQ_FOLD_RTRIM) continue;
    uint32_t extreme = asked->extremes[i - source->column_count];
    const char *declared = sqlite3_column_decltype(statement, (int)i);
    names[extreme] = names[i];
    if (folding == PQ_FOLD_NUMBER && declared && *pq_type_affinity(declared) == 'T')
      columns[extreme].declared = "TEXT";
  }
  return status;
}

static pq_status ask_sqlite(pq_vtab_source *source, const pq_rewrite *rewrite,
                            pq_table_column *columns, pq_error *error) {
  pq_connection *connection = rewrite->host->connection;
  pq_arena scratch = {0};
  question asked;
  sqlite3_stmt *statement = NULL;
  pq_status status = make_question(rewrite, &scratch, &asked, error);
  if (status == PQ_OK) {
    char *sql = sqlite3_mprintf(PQ_MARK_STORED "SELECT * FROM (%s)", asked.select);
    status = pq_nested_judge_owned(connection, sql, &statement, error);
  }
  if (!pq_is_fatal(status)) {
    status = name_columns(source, rewrite, statement, columns) ? status : pq_no_memory(error);
  }
  if (status == PQ_OK)
    status = ask_collations(source, connection, &asked, statement, columns, error);
  pq_nested_finalize(connection, statement);
  pq_arena_free(&scratch);
  /* It may pass a limit on nesting only as a subquery. Its columns then have no collations. */
  return pq_is_mistake(status, error) ? PQ_OK : status;
}

static pq_status ask_engine(pq_vtab_source *source, const pq_query *plan, pq_table_column *columns,
                            pq_error *error) {
  for (uint32_t i = 0; i < plan->column_count; i++) {
    const pq_query_column *column = &plan->columns[i];
    columns[i].name = (char *)pq_keep(&source->arena, column->name);
    columns[i].declared = pq_keep(&source->arena, pq_plain_type(column->declared));
    columns[i].type = column->type;
    columns[i].type.origin = NULL;
    source->collations[i] = pq_collation_name(column->collation);
    if (!columns[i].name || !columns[i].declared) return pq_no_memory(error);
  }
  return PQ_OK;
}

pq_status pq_columns_settle(pq_vtab_source *source, const pq_rewrite *rewrite, pq_error *error) {
  uint32_t count = rewrite->column_count;
  pq_table_column *columns = pq_arena_alloc(&source->arena, count, sizeof *columns);
  source->collations = (const char **)pq_arena_alloc(&source->arena, count, sizeof(char *));
  if (!columns || !source->collations) return pq_no_memory(error);
  memset(columns, 0, count * sizeof *columns);
  memset((void *)source->collations, 0, count * sizeof(char *));
  source->columns = columns;
  source->column_count = count;
  return rewrite->whole ? ask_engine(source, rewrite->whole->plan, columns, error)
                        : ask_sqlite(source, rewrite, columns, error);
}
