#include "sqlite/vtab/query_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "plan/query.h"
#include "sqlite/vtab/inputs.h"
#include "sqlite/vtab/literal.h"
#include "sqlite/vtab/terms.h"
#include "sqlite/vtab/vtab.h"

/* In the planner's unit, as in index_plan.c. */
static const double START_COST = 5000;
static const double INPUT_ROW_COST = 0.5;
static const double RESULT_ROW_COST = 2;
static const double NEVER_COST = 1e300;
static const double LOOKUP_COST = 30;
static const double LOOKUP_COUNT = 100000; /* over which the one run's cost is spread */
static const sqlite3_int64 LOOKUP_ROWS = 10;
static const double ROWS_IN_GROUP = 100; /* a guess */

static void estimate(const pq_query *query, bool is_lookup, sqlite3_index_info *info) {
  double input = (double)query->table->row_count;
  double rows = query->stage_count == 1 ? input : input / ROWS_IN_GROUP;
  rows = PQ_MIN(rows, (double)query->limit);
  if (rows < 1 || (query->stage_count > 1 && query->term_count == 0)) rows = 1;
  info->estimatedRows = (sqlite3_int64)PQ_MIN(rows, 1e18);
  info->estimatedCost = START_COST + INPUT_ROW_COST * input + RESULT_ROW_COST * rows;
  if (!is_lookup) return;
  info->estimatedRows = PQ_MIN(info->estimatedRows, LOOKUP_ROWS);
  info->estimatedCost = LOOKUP_COST + info->estimatedCost / LOOKUP_COUNT;
}

/* Not a literal, which is the same each time, nor an IN, which SQLite would check again with
 * another affinity, and which cannot be told from an equality before SQLite 3.38. */
static bool is_key(const pq_vtab *vtab, sqlite3_index_info *info, int index) {
  const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
  bool is_binary = false; /* the index serves both */
  return constraint->usable && constraint->iColumn >= 0 &&
         constraint->iColumn < (int)vtab->visible_count &&
         (constraint->op == SQLITE_INDEX_CONSTRAINT_EQ ||
          constraint->op == SQLITE_INDEX_CONSTRAINT_IS) &&
         pq_sqlite_can_take_lists() && !pq_sqlite_literal(info, index, NULL) &&
         !pq_sqlite_take_list(info, index) &&
         pq_constraint_has_known_collation(vtab, info, index, &is_binary);
}

static const char UTF16[] = " in UTF-16";

int pq_query_plan_choose(sqlite3_vtab *base, sqlite3_index_info *info) {
  pq_vtab *vtab = (pq_vtab *)base;
  int code = pq_vtab_choose_input(vtab, info, &info->idxNum);
  if (code == SQLITE_OK && info->idxNum >= 0) code = pq_check_constraints(vtab, info);
  if (code != SQLITE_OK) return code;
  if (info->idxNum < 0) { /* SQLite also asks about each side of an OR, without the arguments */
    info->estimatedCost = NEVER_COST;
    return SQLITE_OK;
  }

  pq_caution *caution = &vtab->connection->caution;
  pq_caution_mark(caution, info, 0);
  code = pq_views_refresh(&caution->views, vtab->connection->db, info->nConstraint > 0);
  if (code != SQLITE_OK) return code;

  int arguments = 0;
  for (int i = 0; i < info->nConstraint; i++) arguments += info->aConstraintUsage[i].argvIndex > 0;
  sqlite3_str *text = sqlite3_str_new(NULL);
  int keys = 0;
  for (int i = 0; i < PQ_MIN(info->nConstraint, PQ_MOST_TERMS) && keys < PQ_QUERY_MOST_KEYS; i++) {
    if (!is_key(vtab, info, i)) continue;
    bool is_equal = info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ;
    if (is_equal && !pq_caution_takes(caution, vtab->connection->db,
                                      (pq_equality){0, info->aConstraint[i].iColumn}, false))
      continue;
    if (keys++ == 0) {
      sqlite3_str_appendf(text, "indexed if repeated%s",
                          pq_database_is_utf8(vtab->connection->db, NULL) ? "" : UTF16);
    }
    sqlite3_str_appendf(text, "; #%d %s ?", info->aConstraint[i].iColumn, is_equal ? "=" : "IS");
    info->aConstraintUsage[i].argvIndex = arguments + keys;
  }
  if (keys == 0) sqlite3_str_appendall(text, "all rows");
  estimate(vtab->inputs[info->idxNum].query, keys > 0, info);
  info->idxStr = sqlite3_str_finish(text);
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

pq_query_key pq_query_plan_read(const char *text) {
  pq_query_key key = {.is_utf16 = strstr(text, UTF16) != NULL};
  for (char *at = strchr(text, '#'); at; at = strchr(at, '#'), key.count++) {
    key.columns[key.count] = (uint32_t)strtoul(at + 1, &at, 10);
    key.matches_null[key.count] = at[1] != '=';
  }
  return key;
}
