#include "sqlite/vtab/literal.h"

#include <string.h>

#include "base/memory.h"
#include "scan/filter/comparison.h"

bool pq_literal_read(pq_arena *arena, sqlite3_value *value, pq_literal *out) {
  int type = sqlite3_value_type(value);
  *out = (pq_literal){.type = PQ_VALUE_NULL};
  if (type == SQLITE_INTEGER) {
    *out = (pq_literal){.type = PQ_VALUE_INTEGER, .integer = sqlite3_value_int64(value)};
  } else if (type == SQLITE_FLOAT) {
    *out = (pq_literal){.type = PQ_VALUE_REAL, .real = sqlite3_value_double(value)};
  } else if (type != SQLITE_NULL) {
    sqlite3_value *copy = sqlite3_value_dup(value); /* reading may change its encoding */
    if (!copy) return false;
    const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(copy) : sqlite3_value_blob(copy);
    size_t size = (size_t)sqlite3_value_bytes(copy);
    bool is_read = bytes || (type == SQLITE_BLOB && size == 0);
    uint8_t *kept = is_read ? pq_arena_alloc(arena, size + 1, 1) : NULL;
    if (kept && bytes) memcpy(kept, bytes, size);
    if (kept) kept[size] = 0;
    sqlite3_value_free(copy);
    *out = (pq_literal){
        .type = type == SQLITE_TEXT ? PQ_VALUE_TEXT : PQ_VALUE_BLOB, .bytes = kept, .size = size};
    return kept != NULL;
  }
  return true;
}

static const pq_table_column *checked_column(const pq_vtab *vtab, int index) {
  const pq_table_column *column = pq_vtab_own_column(vtab, index);
  return column && pq_comparison_needs_check(&column->type) ? column : NULL;
}

pq_status pq_check_value(const pq_vtab *vtab, int index, sqlite3_value *value, pq_error *error) {
  const pq_table_column *column = checked_column(vtab, index);
  if (!column) return PQ_OK;
  pq_arena arena = {0};
  pq_comparison comparison = {.relation = PQ_RELATION_EQUAL};
  pq_status status = pq_literal_read(&arena, value, &comparison.value)
                         ? pq_comparison_check(&column->type, column->name, &comparison, error)
                         : pq_no_memory(error);
  pq_arena_free(&arena);
  return status;
}

/* The views are for pq_guards_read(). */
static int refresh_views(const pq_vtab *vtab, uint64_t used) {
  for (uint32_t i = 0; i < vtab->column_count; i++) {
    if (used >> PQ_MIN(i, PQ_PLAN_COLUMNS) & 1 && checked_column(vtab, (int)i))
      return pq_views_refresh(&vtab->connection->caution.views, vtab->connection->db, true);
  }
  return SQLITE_OK;
}

int pq_check_constraints(pq_vtab *vtab, sqlite3_index_info *info) {
  pq_error error;
  pq_status status = PQ_OK;
  for (int i = 0; status == PQ_OK && i < info->nConstraint; i++) {
    int op = info->aConstraint[i].op, column = info->aConstraint[i].iColumn;
    bool is_equality = op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_NE ||
                       op == SQLITE_INDEX_CONSTRAINT_IS || op == SQLITE_INDEX_CONSTRAINT_ISNOT;
    bool is_range = op >= SQLITE_INDEX_CONSTRAINT_GT && op <= SQLITE_INDEX_CONSTRAINT_GE;
    if (!(is_equality || is_range) || !checked_column(vtab, column)) continue;
    int failure = SQLITE_OK;
    sqlite3_value *value = pq_sqlite_literal(info, i, &failure);
    if (failure != SQLITE_OK) return failure;
    if (value && (is_equality || sqlite3_value_type(value) == SQLITE_TEXT))
      status = pq_check_value(vtab, column, value, &error);
  }
  if (status == PQ_OK) return refresh_views(vtab, info->colUsed);
  return pq_sqlite_report(status, &error, &vtab->base.zErrMsg);
}
