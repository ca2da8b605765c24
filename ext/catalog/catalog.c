#include "catalog/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "catalog/column_type.h"
#include "catalog/fields.h"
#include "catalog/hive.h"
#include "catalog/key_type.h"
#include "sql/token.h"

enum { SUFFIX_SIZE = 12 }; /* "_", a uint32_t and a NUL */

/* Whether a column of the table has been matched to one field of a file, or has its name. */
typedef struct claim {
  bool is_taken, is_name_taken;
  uint32_t column; /* the column that was matched to the field */
} claim;

typedef struct matching {
  pq_fields fields;
  claim *claims; /* for each field */
} matching;

/* Match columns to a file's fields. Exact spellings come first, so that "a" and "A" keep their own
 * data in a file that has them in the other order. No field serves two columns. */
static void claim_fields(const pq_table_column *columns, uint32_t count, const matching *self,
                         const pq_node **nodes) {
  const pq_fields *fields = &self->fields;
  for (uint32_t i = 0; i < count; i++) nodes[i] = NULL;
  for (int pass = 0; pass < 2; pass++) {
    for (uint32_t i = 0; i < count; i++) {
      const pq_table_column *column = &columns[i];
      if (nodes[i]) continue;
      const pq_named_field *field =
          pass == 0 ? pq_fields_find_spelling(fields, column->spelling, column->occurrence,
                                              column->is_inner)
                    : pq_fields_find_name(fields, column->name);
      if (!field || self->claims[field - fields->items].is_taken) continue;
      self->claims[field - fields->items] = (claim){.is_taken = true, .column = i};
      nodes[i] = field->node;
    }
  }
}

static pq_status match(const pq_table_column *columns, uint32_t count, const pq_file *file,
                       const pq_node **nodes, matching *out, pq_error *error) {
  pq_status status = pq_fields_make(&file->schema, &out->fields, error);
  out->claims = pq_calloc(out->fields.count, sizeof *out->claims);
  if (status == PQ_OK && (!out->claims || !nodes)) status = pq_no_memory(error);
  if (status == PQ_OK) claim_fields(columns, count, out, nodes);
  return status;
}

static void free_matching(matching *self) {
  pq_free(self->claims);
  pq_fields_free(&self->fields);
}

/* Usually the file starts with just these columns, in this order, and no names need sorting. */
static bool match_in_order(const pq_table_column *columns, uint32_t count, const pq_file *file,
                           const pq_node **nodes) {
  const pq_node *node = file->schema.nodes[0].first_child;
  for (uint32_t i = 0; i < count; i++, node = node->next_sibling) {
    const pq_table_column *column = &columns[i];
    if (!node || column->is_inner || column->occurrence > 0 ||
        strlen(column->spelling) != node->name_size || strcmp(column->spelling, node->name) != 0) {
      return false;
    }
    nodes[i] = node;
  }
  return true;
}

pq_status pq_table_columns_match(const pq_table_column *columns, uint32_t count,
                                 const pq_file *file, const pq_node **nodes, pq_error *error) {
  if (match_in_order(columns, count, file, nodes)) return PQ_OK;
  matching found;
  pq_status status = match(columns, count, file, nodes, &found, error);
  free_matching(&found);
  return status;
}

uint32_t pq_table_columns_find(const pq_table_column *columns, uint32_t count, const char *name) {
  uint32_t place = 0;
  while (place < count && pq_name_compare(columns[place].name, name) != 0) place++;
  return place;
}

static char *keep(const pq_catalog *catalog, const char *text) {
  return pq_arena_text(catalog->arena, text, strlen(text));
}

static pq_status add(pq_catalog *catalog, const pq_table_column *column, uint32_t owner,
                     pq_error *error) {
  size_t count = (size_t)catalog->count + 1;
  if (!column->name || !column->spelling ||
      !pq_grow((void *)&catalog->columns, &catalog->column_capacity, count, sizeof *column) ||
      !pq_grow((void *)&catalog->owners, &catalog->owner_capacity, count, sizeof owner)) {
    return pq_no_memory(error);
  }
  catalog->owners[catalog->count] = owner;
  catalog->columns[catalog->count++] = *column;
  return PQ_OK;
}

/* Make an unused name for a field whose own name an earlier file has given to another column. */
static char *free_name(const pq_catalog *catalog, const pq_fields *fields, const char *stem) {
  size_t size = strlen(stem) + SUFFIX_SIZE;
  char *name = pq_arena_alloc(catalog->arena, size, 1);
  for (unsigned number = 1; name; number++) {
    (void)snprintf(name, size, "%s_%u", stem, number);
    if (!pq_fields_find_name(fields, name) &&
        pq_table_columns_find(catalog->columns, catalog->count, name) == catalog->count) {
      break;
    }
  }
  return name;
}

pq_status pq_catalog_add_file(pq_catalog *catalog, const pq_file *file, const pq_options *options,
                              pq_error *error) {
  matching found;
  const pq_fields *fields = &found.fields;
  const pq_node **nodes = (const pq_node **)pq_calloc(catalog->count, sizeof(const pq_node *));
  pq_typed_file source = {.file = file, .options = options, .arena = catalog->arena};
  bool takes_new = catalog->file_count++ == 0 || options->union_by_name;
  pq_status status = match(catalog->columns, catalog->count, file, nodes, &found, error);
  for (uint32_t i = 0; status == PQ_OK && i < catalog->count; i++) {
    if (nodes[i]) status = pq_table_column_learn(&catalog->columns[i], &source, nodes[i], error);
    const pq_named_field *field = pq_fields_find_name(fields, catalog->columns[i].name);
    if (field) found.claims[field - fields->items].is_name_taken = true;
  }
  for (uint32_t i = 0; status == PQ_OK && takes_new && i < fields->count; i++) {
    const pq_named_field *field = &fields->items[i];
    if (found.claims[i].is_taken) continue;
    pq_table_column column = {
        .name = found.claims[i].is_name_taken ? free_name(catalog, fields, field->name)
                                              : keep(catalog, field->name),
        .spelling = keep(catalog, field->spelling),
        .occurrence = field->occurrence,
        .is_inner = field->owner != NULL,
        .hidden = field->owner != NULL,
    };
    found.claims[i].column = catalog->count;
    const pq_named_field *top = field->owner ? field->owner : field;
    status = pq_table_column_learn(&column, &source, field->node, error);
    if (status == PQ_OK)
      status = add(catalog, &column, found.claims[top - fields->items].column, error);
  }
  pq_arena_free(&source.scratch);
  pq_free((void *)nodes);
  free_matching(&found);
  return status;
}

pq_status pq_catalog_add_keys(pq_catalog *catalog, const pq_paths *paths, uint32_t first,
                              const pq_options *options, pq_error *error) {
  if (options->hive == PQ_HIVE_NO) return PQ_OK;
  pq_status status = PQ_OK;
  for (uint32_t i = first; i < (options->union_by_name ? paths->count : first + 1); i++) {
    const char *path = paths->items[i];
    for (pq_hive_pair pair; status == PQ_OK && pq_hive_next(&path, &pair);) {
      if (pq_table_columns_find(catalog->columns, catalog->count, pair.key) < catalog->count)
        continue;
      pq_table_column column = {.name = keep(catalog, pair.key), .is_partition = true};
      column.spelling = column.name;
      status = pq_key_type(paths, pair.key, options->hive, &column.type, error);
      if (status == PQ_OK) status = add(catalog, &column, catalog->count, error);
    }
  }
  return status;
}

void pq_catalog_free(pq_catalog *catalog) {
  pq_free(catalog->columns);
  pq_free(catalog->owners);
}
