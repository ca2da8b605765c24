#include "scan/table.h"

#include <string.h>

#include "base/memory.h"
#include "base/sql_token.h"
#include "scan/fields.h"

enum { MOST_HIDDEN = 32767 }; /* no build of SQLite takes more columns */

static pq_status add_column(pq_table *table, const pq_named_field *field, bool hidden,
                            pq_error *error) {
  pq_rule rule = pq_rule_for(field->node, &table->options.mapping);
  pq_column *column = &table->columns[table->column_count++];
  *column = (pq_column){
      .name = pq_arena_text(&table->arena, field->name, strlen(field->name)),
      .declared = pq_rule_declared_type(&rule),
      .spelling = pq_arena_text(&table->arena, field->spelling, strlen(field->spelling)),
      .occurrence = field->occurrence,
      .is_inner = field->owner != NULL,
      .hidden = hidden,
  };
  return column->name && column->spelling ? PQ_OK : pq_no_memory(error);
}

static pq_status fail_unknown(const char *name, const pq_fields *fields, pq_error *error) {
  enum { MOST_SHOWN = 12 };
  uint32_t shown = PQ_MIN(fields->top_count, MOST_SHOWN);
  pq_error_set(error, "%s", "");
  if (shown < fields->top_count) pq_error_set(error, " and %u more", fields->top_count - shown);
  while (shown-- > 0)
    pq_error_prefix(error, "%s\"%s\"", shown ? ", " : "", fields->items[shown].name);
  pq_error_prefix(error, "the columns option names \"%s\", but the file's columns are ", name);
  return PQ_INVALID;
}

/* The option's parser has refused repeated names. */
static pq_status add_columns(pq_table *table, const pq_fields *fields, pq_error *error) {
  if (fields->count == 0) return pq_fail(error, PQ_UNSUPPORTED, "the file has no columns");
  char *const *chosen = table->options.column_count ? table->options.columns : NULL;
  uint32_t count = chosen ? table->options.column_count : fields->top_count;
  uint32_t most = count + PQ_MIN(fields->count - fields->top_count, MOST_HIDDEN);
  table->columns = pq_arena_alloc(&table->arena, most, sizeof *table->columns);
  bool *is_visible = pq_calloc(fields->count, sizeof *is_visible);
  pq_status status = table->columns && is_visible ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    const pq_named_field *field =
        chosen ? pq_fields_find_name(fields, chosen[i]) : &fields->items[i];
    status = chosen && !field ? fail_unknown(chosen[i], fields, error)
                              : add_column(table, field, false, error);
    if (status == PQ_OK) is_visible[field - fields->items] = true;
  }
  for (uint32_t i = fields->top_count; status == PQ_OK && i < fields->count; i++) {
    const pq_named_field *leaf = &fields->items[i];
    if (table->column_count < most && !is_visible[i] && is_visible[leaf->owner - fields->items]) {
      status = add_column(table, leaf, true, error);
    }
  }
  pq_free(is_visible);
  return status;
}

static pq_status mark_url_columns(pq_table *table, pq_error *error) {
  for (uint32_t i = 0; i < table->options.url_column_count; i++) {
    const char *name = table->options.url_columns[i];
    uint32_t k = 0;
    while (k < table->column_count && pq_name_compare(table->columns[k].name, name) != 0) k++;
    if (k == table->column_count) {
      return pq_fail(error, PQ_INVALID,
                     "the url_decode option names \"%s\", but the table has no such column", name);
    }
    table->columns[k].is_url_decoded = true;
  }
  return PQ_OK;
}

static pq_status describe(pq_table *table, pq_error *error) {
  pq_file *file = NULL;
  pq_status status = pq_file_open(table->path, &file, error);
  if (status != PQ_OK) return status;

  pq_fields fields;
  table->row_count = file->row_count;
  status = pq_fields_make(&file->schema, &fields, error);
  if (status == PQ_OK) status = add_columns(table, &fields, error);
  if (status == PQ_OK) status = mark_url_columns(table, error);
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", table->path);
  pq_fields_free(&fields);
  pq_file_release(file);
  return status;
}

pq_status pq_table_open(const char *path, pq_options *options, pq_table **out, pq_error *error) {
  pq_table *table = pq_calloc(1, sizeof *table);
  if (table) {
    table->options = *options;
    table->path = pq_arena_text(&table->arena, path, strlen(path));
  } else {
    pq_options_free(options);
  }
  *options = (pq_options){0};

  pq_status status = table && table->path ? describe(table, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    pq_table_close(table);
    table = NULL;
  }
  *out = table;
  return status;
}

void pq_table_close(pq_table *table) {
  if (!table) return;
  pq_options_free(&table->options);
  pq_arena_free(&table->arena);
  pq_free(table);
}

/* Exact spellings come first, so that "a" and "A" keep their own data in a file that has them in
 * the other order. No field serves two columns. */
static void match_fields(const pq_table *table, const pq_fields *fields, bool *taken,
                         const pq_node **nodes) {
  for (uint32_t i = 0; i < table->column_count; i++) nodes[i] = NULL;
  for (int pass = 0; pass < 2; pass++) {
    for (uint32_t i = 0; i < table->column_count; i++) {
      const pq_column *column = &table->columns[i];
      if (nodes[i] || !column->spelling) continue;
      const pq_named_field *field =
          pass == 0 ? pq_fields_find_spelling(fields, column->spelling, column->occurrence,
                                              column->is_inner)
                    : pq_fields_find_name(fields, column->name);
      if (!field || taken[field - fields->items]) continue;
      taken[field - fields->items] = true;
      nodes[i] = field->node;
    }
  }
}

pq_status pq_table_match(const pq_table *table, const pq_file *file, const pq_node **nodes,
                         pq_error *error) {
  pq_fields fields;
  pq_status status = pq_fields_make(&file->schema, &fields, error);
  bool *taken = pq_calloc(fields.count, sizeof *taken);
  if (status == PQ_OK && !taken) status = pq_no_memory(error);
  if (status == PQ_OK) match_fields(table, &fields, taken, nodes);
  pq_free(taken);
  pq_fields_free(&fields);
  return status;
}
