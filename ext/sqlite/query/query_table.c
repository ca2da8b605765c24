#include "sqlite/query/query_table.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/columns.h"
#include "sqlite/query/texts.h"
#include "sqlite/statement_text.h"
#include "sqlite/vtab/stored.h"

static void close_query(pq_vtab_source *source) {
  pq_part_release(source->part);
  pq_scope_free(&source->query->scope);
  pq_free(source->query);
}

/* Little is known of a statement that SQLite runs. */
static void estimate(pq_vtab_source *source, const pq_rewrite *rewrite) {
  enum { GUESSED_ROWS = 1000 };
  source->row_count = source->rows_read = GUESSED_ROWS;
  source->file_count = 1;
  if (rewrite->whole) pq_part_estimate(rewrite->whole, source);
}

static bool may_be_kept(const pq_rewrite *rewrite) {
  return rewrite->whole && !rewrite->original.reads_schema && !rewrite->host->may_hold_time;
}

static pq_status compile(pq_vtab_source *source, pq_rewrite *out, pq_error *error) {
  pq_status status = pq_rewrite_make(&source->query->scope, source->text, out, error);
  if (status != PQ_OK) return status;
  source->query->scope.connection->has_preparing_query |= !may_be_kept(out);
  estimate(source, out);
  sqlite3_str *outline = sqlite3_str_new(NULL);
  bool is_whole = pq_rewrite_outline(out, outline);
  sqlite3_free(source->outline);
  source->outline = sqlite3_str_finish(outline);
  return is_whole && source->outline ? PQ_OK : pq_no_memory(error);
}

static pq_status keep_headings(pq_vtab_source *source, const pq_rewrite *rewrite, pq_error *error) {
  const char **names =
      (const char **)pq_arena_alloc(&source->arena, rewrite->column_count, sizeof *names);
  for (uint32_t i = 0; names && i < rewrite->column_count; i++) {
    names[i] = pq_keep(&source->arena, rewrite->headings[i].name);
    if (!names[i]) names = NULL;
  }
  source->query->headings = names;
  return names ? PQ_OK : pq_no_memory(error);
}

static pq_status check_options(const char *text, pq_error *error) {
  pq_options options = {0};
  pq_status status = pq_options_parse(text, &options, error);
  pq_options_free(&options);
  return status;
}

static pq_status open_query(pq_vtab_source *source, pq_connection *connection, pq_author author,
                            pq_error *error) {
  pq_query_table *self = source->query = pq_calloc(1, sizeof *self);
  if (!self) return pq_no_memory(error);
  source->close = close_query;
  if (author.schema && !(author.schema = pq_keep(&source->arena, author.schema)))
    return pq_no_memory(error);
  self->scope = (pq_scope){.connection = connection,
                           .author = author,
                           .options = source->options,
                           .open_query = pq_query_table_open};
  pq_rewrite rewrite = {0};
  pq_status status = check_options(source->options, error);
  if (status == PQ_OK) status = compile(source, &rewrite, error);
  if (status == PQ_OK) status = keep_headings(source, &rewrite, error);
  if (status == PQ_OK) status = pq_columns_settle(source, &rewrite, error);
  /* A compound has the declared types of one arm, and the values of all. */
  source->is_like_table =
      !rewrite.original.reads_schema && !pq_text_has_name(source->text, "union");
  pq_rewrite_free(&rewrite);
  self->scope.author.is_creating = false; /* a path that turns up later has not been remembered */
  return status;
}

pq_status pq_query_table_open(pq_connection *connection, const char *text, const char *options,
                              pq_author author, pq_vtab_source **out, pq_error *error) {
  pq_vtab_source *source = pq_vtab_source_new(text, options);
  pq_status status = source ? open_query(source, connection, author, error) : pq_no_memory(error);
  if (status != PQ_OK) pq_vtab_source_release(source);
  *out = status == PQ_OK ? source : NULL;
  return status;
}

/* A view or a table behind a `*` may have other columns by now. The table's are found by name. */
static pq_status find_column(const pq_vtab_source *source, const pq_rewrite *rewrite,
                             uint32_t column, uint32_t *out, pq_error *error) {
  const char **names = source->query->headings;
  uint32_t earlier = 0;
  for (uint32_t i = 0; i < column; i++) earlier += pq_name_compare(names[i], names[column]) == 0;
  for (*out = 0; *out < rewrite->column_count; ++*out) {
    if (pq_name_compare(rewrite->headings[*out].name, names[column]) == 0 && earlier-- == 0)
      return PQ_OK;
  }
  return pq_fail(error, PQ_INVALID,
                 "parquet_gpu_query: the result no longer has the column \"%s\"; create the table "
                 "again",
                 source->columns[column].name);
}

static bool keeps_places(const pq_vtab_source *source, const pq_rewrite *rewrite) {
  bool is_same = rewrite->column_count == source->column_count;
  for (uint32_t i = 0; is_same && i < source->column_count; i++)
    is_same = strcmp(source->query->headings[i], rewrite->headings[i].name) == 0;
  /* A column that the authorizer blanks is named by its text. */
  return is_same ||
         (rewrite->column_count == source->column_count && !pq_text_may_read_all(source->text));
}

pq_status pq_query_table_compile(pq_vtab_source *source, pq_rewrite *out, uint32_t *places,
                                 pq_error *error) {
  for (uint32_t i = 0; i < source->column_count; i++) places[i] = i;
  if (source->part) {
    *out =
        (pq_rewrite){.whole = pq_part_retain(source->part), .column_count = source->column_count};
    return PQ_OK;
  }
  pq_status status = compile(source, out, error);
  if (status != PQ_OK) return status;
  if (keeps_places(source, out)) {
    if (may_be_kept(out)) source->part = pq_part_retain(out->whole);
    return PQ_OK;
  }
  for (uint32_t i = 0; status == PQ_OK && i < source->column_count; i++)
    status = find_column(source, out, i, &places[i], error);
  return status;
}

void pq_query_table_note_plan(pq_vtab_source *source) {
  if (!source->query) return;
  pq_part_release(source->part);
  source->part = NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): pq_nested_check_depth() bounds it */
bool pq_query_table_is_unchanged(const pq_query_table *self) {
  for (size_t i = 0; i < self->scope.source_count; i++) {
    const pq_vtab_source *source = self->scope.sources[i];
    if (!(source->query ? pq_query_table_is_unchanged(source->query)
                        : pq_vtab_source_is_unchanged(source))) {
      return false;
    }
  }
  return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
pq_status pq_query_table_remember(const pq_query_table *self, const char *schema, pq_error *error) {
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < self->scope.source_count; i++) {
    const pq_vtab_source *source = self->scope.sources[i];
    status = source->query
                 ? pq_query_table_remember(source->query, schema, error)
                 : pq_stored_remember(self->scope.connection, schema, source->table->path, error);
  }
  return status;
}

bool pq_query_table_reads_column(const pq_query_table *self, const char *name) {
  for (size_t i = 0; i < self->scope.source_count; i++) {
    const pq_vtab_source *source = self->scope.sources[i];
    if (pq_table_columns_have(source->columns, source->column_count, name)) return true;
  }
  return false;
}
