/* A stream has one schema. Each column has its type from the first file that stores it as more than
 * nulls, which is the first file unless union_by_name or Arrow's null type says otherwise. */
#include "arrow/export.h"
#include "base/memory.h"
#include "catalog/catalog.h"
#include "catalog/manifest.h"

typedef struct describer {
  pq_exporter *exporter;
  const pq_table *table;
  const pq_node **nodes;
  uint32_t read_count, untyped_count;
} describer;

static pq_status add_file(describer *self, const pq_file *file, pq_error *error) {
  pq_arrow_field *root = &self->exporter->root;
  pq_arena *arena = &self->exporter->arena;
  const pq_stored_schema *stored = NULL;
  pq_status status = pq_table_columns_match(self->table->columns, self->table->column_count, file,
                                            self->nodes, error);
  if (status != PQ_OK) return status;
  pq_arena passing = {0};
  status = pq_stored_schema_read(file, &passing, &stored, error);
  if (status == PQ_OK && self->read_count++ == 0)
    status = pq_metadata_of_file(file, arena, &root->metadata, error);

  self->untyped_count = 0;
  for (uint32_t i = 0; status == PQ_OK && i < root->child_count; i++) {
    pq_arrow_field *field = &root->children[i];
    if (field->kind == PQ_FIELD_NULL && self->nodes[i]) {
      status =
          pq_field_make(self->nodes[i], stored, &self->table->options.mapping, arena, field, error);
      /* A struct's leaf is named by its path. */
      if (self->nodes[i]->parent->parent) field->name = NULL;
    }
    self->untyped_count += field->kind == PQ_FIELD_NULL;
  }
  pq_arena_free(&passing);
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", file->path);
  return status;
}

static pq_status add_files(describer *self, const pq_paths *paths, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < paths->count; i++) {
    pq_file *file = NULL;
    status = pq_file_open(paths, i, self->table->roots, self->table->cache_size, &file, error);
    if (status == PQ_OK) {
      status = add_file(self, file, error);
    } else if (self->read_count > 0 ? status != PQ_NO_MEMORY
                                    : pq_table_skips(self->table, status)) {
      status = PQ_OK; /* the scan reports the failure when it reaches that file */
    }
    pq_file_release(file);
    if (self->read_count > 0 && self->untyped_count == 0) break;
  }
  return status;
}

static pq_physical physical_of_key(pq_type_kind kind) {
  if (kind == PQ_TYPE_BOOLEAN) return PQ_BOOLEAN;
  if (kind == PQ_TYPE_INTEGER) return PQ_INT64;
  return kind == PQ_TYPE_REAL ? PQ_DOUBLE : PQ_BYTE_ARRAY;
}

pq_status pq_exporter_describe(pq_exporter *self, const pq_table *table, pq_error *error) {
  pq_arrow_field *root = &self->root;
  *root = (pq_arrow_field){.kind = PQ_FIELD_STRUCT, .name = "", .format = "+s"};
  while (root->child_count < table->column_count && !table->columns[root->child_count].hidden)
    root->child_count++;
  root->children = pq_arena_alloc(&self->arena, root->child_count, sizeof *root);
  if (!root->children) return pq_no_memory(error);
  for (uint32_t i = 0; i < root->child_count; i++) {
    const pq_table_column *column = &table->columns[i];
    root->children[i] =
        column->is_partition
            ? pq_field_of_key(column->name, physical_of_key(column->type.kind))
            : (pq_arrow_field){.kind = PQ_FIELD_NULL, .format = "n", .is_nullable = true};
  }

  describer found = {self, table, pq_calloc(table->column_count, sizeof(const pq_node *)), 0, 0};
  pq_paths paths = {0};
  pq_search search = pq_table_search(table, &(pq_watch){0});
  pq_status status =
      found.nodes ? pq_manifest_find(table->manifest, &search, &paths, error) : pq_no_memory(error);
  if (status == PQ_OK) status = add_files(&found, &paths, error);
  for (uint32_t i = 0; status == PQ_OK && i < root->child_count; i++) {
    if (!root->children[i].name) root->children[i].name = table->columns[i].spelling;
    if (paths.count > 1) pq_field_allow_nulls(&root->children[i]);
  }
  pq_paths_free(&paths);
  pq_free((void *)found.nodes);
  return status;
}
