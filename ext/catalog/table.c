#include "catalog/table.h"

#include "base/memory.h"
#include "sql/token.h"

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

void pq_table_close(pq_table *table) {
  if (!table) return;
  pq_options_free(&table->options);
  pq_arena_free(&table->arena);
  pq_free(table);
}
