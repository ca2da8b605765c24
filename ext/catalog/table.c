#include "catalog/table.h"

#include <string.h>

#include "base/memory.h"
#include "sql/token.h"

enum { LARGE_FOOTER = 16 << 10 };

bool pq_table_columns_have(const pq_table_column *columns, uint32_t count, const char *name) {
  for (uint32_t i = 0; i < count; i++) {
    if (pq_name_compare(columns[i].name, name) == 0) return true;
  }
  return false;
}

bool pq_table_skips(const pq_table *table, pq_status status) {
  return table->options.skip_bad_files && (status == PQ_IO || status == PQ_CORRUPT ||
                                           status == PQ_UNSUPPORTED || status == PQ_TOO_BIG);
}

pq_status pq_table_open_file(const pq_table *table, const char *path, pq_file **out,
                             pq_error *error) {
  pq_file *spare = __atomic_exchange_n(table->spare, NULL, __ATOMIC_ACQ_REL);
  if (spare && strcmp(spare->path, path) == 0 && pq_file_reopen(spare, table->roots)) {
    *out = spare;
    return PQ_OK;
  }
  pq_file_release(spare);
  return pq_file_open(path, table->roots, out, error);
}

void pq_table_return_file(const pq_table *table, pq_file *file) {
  if (file && file->footer_size >= LARGE_FOOTER && atomic_load(&file->references) == 1) {
    pq_file *none = NULL;
    pq_source_close(&file->source);
    if (__atomic_compare_exchange_n(table->spare, &none, file, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
      return;
  }
  pq_file_release(file);
}

void pq_table_close(pq_table *table) {
  if (!table) return;
  if (table->spare) pq_file_release(*table->spare);
  pq_options_free(&table->options);
  pq_arena_free(&table->arena);
  pq_free(table);
}
