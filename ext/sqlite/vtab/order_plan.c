/* SQLite offers an ORDER BY only if it is by plain columns, with their own collation and NULL the
 * least; and a LIMIT only with no GROUP BY, DISTINCT or join. */
#include "sqlite/vtab/order_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sqlite/encoding.h"

enum { MOST_ROWS = 100000 }; /* for more, SQLite's own sort does as well */

static const char START[] = "; top ";
static const char PARAMETER[] = "+?";
static const char DESCENDING[] = " DESC";

static bool is_sizing(const struct sqlite3_index_constraint *constraint) {
  return constraint->usable && (constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
                                constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET);
}

/* False if there is no LIMIT, or it is known to be large. */
static bool read_size(sqlite3_index_info *info, int *row_count) {
  bool has_limit = false;
  for (int i = 0; i < info->nConstraint; i++) {
    if (!is_sizing(&info->aConstraint[i])) continue;
    has_limit |= info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_LIMIT;
    sqlite3_value *literal = pq_sqlite_literal(info, i, NULL);
    sqlite3_int64 count = literal ? sqlite3_value_int64(literal) : 0;
    if (count < 0 || count > MOST_ROWS - *row_count) return false;
    *row_count += (int)count;
  }
  return has_limit;
}

void pq_order_plan_take(const pq_vtab *vtab, sqlite3_index_info *info, sqlite3_str *text) {
  if (info->nOrderBy != 1) return;
  const struct sqlite3_index_orderby *order = info->aOrderBy;
  if (order->iColumn < 0) {
    info->orderByConsumed = !order->desc;
    if (info->orderByConsumed) sqlite3_str_appendall(text, "; in rowid order");
    return;
  }

  /* Rows are copied with their cells, so the plan must name every column that is used. */
  uint32_t column = 0;
  int row_count = 0;
  if (info->colUsed >> PQ_PLAN_COLUMNS || !read_size(info, &row_count) ||
      pq_vtab_column(vtab, (uint32_t)order->iColumn, &column) != PQ_EXTRA_NONE ||
      !pq_database_is_utf8(vtab->connection->db, NULL)) {
    return;
  }
  info->orderByConsumed = 1;
  sqlite3_str_appendf(text, "%s%d", START, row_count);
  int argument = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    argument = PQ_MAX(argument, info->aConstraintUsage[i].argvIndex);
  }
  for (int i = 0; i < info->nConstraint; i++) {
    if (!is_sizing(&info->aConstraint[i]) || pq_sqlite_literal(info, i, NULL)) continue;
    info->aConstraintUsage[i].argvIndex = ++argument;
    sqlite3_str_appendall(text, PARAMETER);
  }
  sqlite3_str_appendf(text, " by \"%w\" #%d%s", vtab->inputs[0].table->columns[column].name,
                      order->iColumn, order->desc ? DESCENDING : "");
}

bool pq_order_plan_read(const char *at, pq_order_plan *out) {
  if (strncmp(at, START, strlen(START)) != 0) return false;
  char *end = NULL;
  *out = (pq_order_plan){.is_taken = true, .row_count = (int)strtol(at + strlen(START), &end, 10)};
  at = end;
  for (bool is_quoted = false; is_quoted || *at != '#'; at++) {
    is_quoted ^= *at == '"';
    out->parameters += !is_quoted && *at == '?';
  }
  out->column = (int)strtol(at + 1, &end, 10);
  out->is_descending = strncmp(end, DESCENDING, strlen(DESCENDING)) == 0;
  return true;
}

pq_top_hint pq_order_plan_hint(const pq_order_plan *plan, const pq_vtab *vtab,
                               sqlite3_value **end) {
  uint64_t count = (uint64_t)plan->row_count;
  for (int i = 1; i <= plan->parameters; i++) { /* a negative LIMIT is none */
    uint64_t more = (uint64_t)sqlite3_value_int64(end[-i]);
    count += PQ_MIN(more, UINT32_MAX);
  }
  pq_top_hint hint = {.count = (uint32_t)PQ_MIN(PQ_MAX(count, 1), UINT32_MAX),
                      .is_descending = plan->is_descending};
  pq_vtab_column(vtab, (uint32_t)plan->column, &hint.column);
  hint.collation = pq_type_collation(&vtab->inputs[0].table->columns[hint.column].type);
  return hint;
}
