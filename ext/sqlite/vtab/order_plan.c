/* SQLite offers an order only if it is by plain columns of one table, with their own collations and
 * NULL the least. It offers a LIMIT only with no GROUP BY, DISTINCT or join, and only if the table
 * is offered every term of the WHERE clause. */
#include "sqlite/vtab/order_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sqlite/encoding.h"
#include "sqlite/statements.h"

enum { LIKELY_LIMIT = 1024 }; /* a LIMIT that SQLite does not tell of is taken to be within this */

enum { MOST_VARIANTS = 4096 };

static const char TOP[] = "; top ";
static const char SORTED[] = "; sorted";
static const char GROUPED[] = "; grouped";
static const char DISTINCT[] = "; distinct";
static const char PARAMETER[] = "+?";
static const char DESCENDING[] = " DESC";

/* ---- In xBestIndex */

static bool is_sizing(const struct sqlite3_index_constraint *constraint) {
  return constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
         constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET;
}

static bool has_limit(const sqlite3_index_info *info) {
  for (int i = 0; i < info->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (constraint->usable && constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT) return true;
  }
  return false;
}

/* The outer loop of a join, which may drop most rows before SQLite would sort them. */
static bool is_outer_loop(const sqlite3_index_info *info) {
  for (int i = 0; i < info->nConstraint; i++) {
    if (!info->aConstraint[i].usable && !is_sizing(&info->aConstraint[i])) return true;
  }
  return false;
}

/* Rows are sorted with their cells, so the plan must name every column that is used. A UTF-16
 * database sorts text otherwise than we do, but for times and digits. */
static bool can_sort(const pq_vtab *vtab, const sqlite3_index_info *info, int *failure) {
  if (info->colUsed >> PQ_PLAN_COLUMNS || info->nOrderBy > PQ_MOST_ORDER_TERMS) return false;
  bool has_text = false;
  for (int i = 0; i < info->nOrderBy; i++) {
    if (info->aOrderBy[i].iColumn < 0) continue;
    const pq_table_column *column = pq_vtab_own_column(vtab, info->aOrderBy[i].iColumn);
    if (!column) return false;
    has_text |= column->type.kind == PQ_TYPE_TEXT;
  }
  return !has_text || pq_database_is_utf8(vtab->connection->db, failure);
}

/* Duplicates are rows that are equal in all the columns used, and so in those of WHERE too. If
 * those have many values, few rows are duplicates. */
static bool has_duplicates(const pq_vtab *vtab, const sqlite3_index_info *info) {
  uint64_t others = info->colUsed;
  for (int i = 0; i < info->nOrderBy; i++) {
    int column = info->aOrderBy[i].iColumn;
    if (column >= 0 && column < PQ_PLAN_COLUMNS) others &= ~(UINT64_C(1) << column);
  }
  const pq_table *table = vtab->inputs[info->idxNum]->table;
  double variants = 1;
  for (int i = 0; i < (int)PQ_MIN(vtab->column_count, PQ_PLAN_COLUMNS); i++) {
    uint32_t number = 0;
    if (!(others >> i & 1) || pq_vtab_column(vtab, (uint32_t)i, &number) != PQ_EXTRA_NONE) continue;
    const pq_table_column *column = &table->columns[number];
    if (column->is_partition) continue; /* its values change only between files */
    if (column->profile.distinct == 0 || column->profile.grows) return false;
    variants *= column->profile.distinct;
  }
  return variants <= MOST_VARIANTS;
}

/* A negative LIMIT is none. A negative OFFSET is 0, but is as rare as it is harmless here. */
static uint64_t add_size(uint64_t size, sqlite3_value *value) {
  uint64_t more = (uint64_t)sqlite3_value_int64(value);
  return size > INT32_MAX || more > INT32_MAX ? PQ_NO_LIMIT : size + more;
}

static void take_limit(sqlite3_index_info *info, sqlite3_str *text) {
  uint64_t size = 0;
  int argument = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    argument = PQ_MAX(argument, info->aConstraintUsage[i].argvIndex);
    sqlite3_value *literal =
        is_sizing(&info->aConstraint[i]) ? pq_sqlite_literal(info, i, NULL) : NULL;
    if (literal) size = add_size(size, literal);
  }
  sqlite3_str_appendf(text, "%s%lld", TOP, (long long)size);
  for (int i = 0; i < info->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (!constraint->usable || !is_sizing(constraint) || pq_sqlite_literal(info, i, NULL)) continue;
    info->aConstraintUsage[i].argvIndex = ++argument;
    sqlite3_str_appendall(text, PARAMETER);
  }
}

static void describe_terms(const pq_vtab *vtab, const sqlite3_index_info *info, sqlite3_str *text) {
  for (int i = 0; i < info->nOrderBy; i++) {
    const struct sqlite3_index_orderby *term = &info->aOrderBy[i];
    const pq_table_column *column = pq_vtab_own_column(vtab, term->iColumn);
    sqlite3_str_appendf(text, "%s\"%w\" #%d%s", i == 0 ? " by " : ", ",
                        column ? column->name : "rowid", term->iColumn,
                        term->desc ? DESCENDING : "");
  }
}

int pq_order_plan_take(const pq_vtab *vtab, sqlite3_index_info *info, bool has_key,
                       sqlite3_str *text) {
  if (info->nOrderBy == 0) return SQLITE_OK;
  if (info->aOrderBy->iColumn < 0 && !info->aOrderBy->desc) {
    info->orderByConsumed = 1;
    sqlite3_str_appendall(text, "; in rowid order");
    return SQLITE_OK;
  }
  pq_connection *connection = vtab->connection;
  pq_purpose purpose = pq_sqlite_purpose(info);
  if (purpose == PQ_FOR_DISTINCT || purpose == PQ_FOR_ORDERED_DISTINCT) {
    if (!has_duplicates(vtab, info)) return SQLITE_OK;
    sqlite3_str_appendall(text, DISTINCT);
    return pq_views_refresh(&connection->caution.views, connection->db, true);
  }
  int failure = SQLITE_OK;
  bool is_limited = has_limit(info);
  if (purpose == PQ_FOR_UNKNOWN || connection->caution.is_replanning ||
      (!is_limited && (has_key || is_outer_loop(info))) || !can_sort(vtab, info, &failure)) {
    return failure;
  }
  info->orderByConsumed = 1;
  if (is_limited) {
    take_limit(info, text);
  } else {
    sqlite3_str_appendall(text, purpose == PQ_FOR_GROUPS ? GROUPED : SORTED);
  }
  describe_terms(vtab, info, text);
  return SQLITE_OK;
}

/* ---- In xFilter */

static bool starts_with(const char *text, const char *words) {
  return strncmp(text, words, strlen(words)) == 0;
}

static void read_terms(const char *at, pq_order_plan *out) {
  for (bool is_quoted = false; *at && (is_quoted || *at != ';'); at++) {
    is_quoted ^= *at == '"';
    out->parameters += !is_quoted && *at == '?';
    if (is_quoted || *at != '#') continue;
    char *end = NULL;
    struct sqlite3_index_orderby *term = &out->terms[out->term_count++];
    term->iColumn = (int)strtol(at + 1, &end, 10);
    term->desc = starts_with(end, DESCENDING);
  }
}

/* SQLite asks for max(x) as for ORDER BY x DESC, and then takes only one row. */
bool pq_order_plan_read(const char *at, pq_order_plan *out) {
  if (starts_with(at, DISTINCT)) return out->is_distinct = true;
  bool is_sorted = starts_with(at, SORTED);
  if (!is_sorted && !starts_with(at, TOP) && !starts_with(at, GROUPED)) return false;
  *out = (pq_order_plan){.is_taken = true, .row_count = PQ_NO_LIMIT};
  read_terms(at + 1, out);
  if (starts_with(at, TOP)) out->row_count = (uint64_t)strtoll(at + strlen(TOP), NULL, 10);
  if (is_sorted) out->row_count = out->term_count == 1 && out->terms->desc ? 1 : LIKELY_LIMIT;
  return true;
}

pq_scan_order pq_order_plan_terms(const pq_order_plan *plan, const pq_vtab *vtab) {
  pq_connection *connection = vtab->connection;
  unsigned found = pq_keywords_running(&connection->caution.views, connection->db);
  pq_scan_order order = {.count = plan->term_count, .may_end_early = found & PQ_HAS_LIMIT};
  for (uint32_t i = 0; i < order.count; i++) {
    order.terms[i] = (pq_order_term){PQ_COLUMN_ROWID, plan->terms[i].desc};
    if (plan->terms[i].iColumn >= 0)
      pq_vtab_column(vtab, (uint32_t)plan->terms[i].iColumn, &order.terms[i].column);
  }
  return order;
}

uint64_t pq_order_plan_size(const pq_order_plan *plan, sqlite3_value **end) {
  uint64_t size = plan->row_count;
  for (int i = 1; i <= plan->parameters; i++) size = add_size(size, end[-i]);
  return size;
}

bool pq_order_plan_may_drop_duplicates(const pq_vtab *vtab) {
  pq_connection *connection = vtab->connection;
  unsigned found = pq_keywords_running(&connection->caution.views, connection->db);
  return !(found & PQ_HAS_CONDITION && found & PQ_HAS_UNSTEADY_CALL);
}

pq_status pq_order_plan_retreat(const pq_vtab *vtab, pq_status status) {
  pq_connection *connection = vtab->connection;
  if ((status != PQ_INVALID && status != PQ_TOO_BIG) ||
      !pq_statements_can_restart(connection->db, NULL))
    return status;
  connection->caution.is_replanning = true;
  return PQ_REPLAN;
}
