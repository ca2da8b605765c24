#include "sqlite/index_plan.h"

#include <stdlib.h>
#include <string.h>

#include "sqlite/vtab.h"

/* In the planner's unit, of which a row of an ordinary table's full scan costs about 3. Each scan
 * opens the file and waits for a first batch, which matters in a join's inner loop. */
static const double START_COST = 5000;
static const double FILE_COST = 1000; /* for each after the first */
static const double ROW_COST = 1;
static const double CELL_COST = 0.5;
static const double NEVER_COST = 1e300;

/* Take the constraint that carries one of a call's arguments. SQLite adds these after those of the
 * WHERE clause, so it is the last. *out is left alone if there is none. */
static pq_status take_argument(const pq_vtab *vtab, sqlite3_index_info *info, pq_extra argument,
                               const char **out, pq_error *error) {
  for (int i = info->nConstraint - 1; i >= 0; i--) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ ||
        constraint->iColumn != (int)(vtab->visible_count + argument)) {
      continue;
    }
    sqlite3_value *value = constraint->usable ? pq_sqlite_literal(info, i) : NULL;
    if (!value || sqlite3_value_type(value) != SQLITE_TEXT) {
      return pq_vtab_advise_create(PQ_NOT_LITERAL, error);
    }
    *out = (const char *)sqlite3_value_text(value);
    if (!*out) return pq_no_memory(error);
    info->aConstraintUsage[i].argvIndex = (int)argument + 1;
    info->aConstraintUsage[i].omit = 1;
    break;
  }
  return PQ_OK;
}

/* The columns of a short form may be those of an earlier statement that was prepared and never
 * run. They are good only if this statement's file has the same. */
static pq_status choose_input(pq_vtab *vtab, sqlite3_index_info *info, int *input,
                              pq_error *error) {
  if (vtab->failure) return pq_fail(error, PQ_INVALID, "%s", vtab->failure);
  *input = 0;
  if (vtab->kind == PQ_VTAB_CREATED) return PQ_OK;

  const char *path = vtab->kind == PQ_VTAB_FILE ? vtab->inputs[0].table->path : NULL;
  const char *options = "";
  pq_status status = PQ_OK;
  if (vtab->kind == PQ_VTAB_CALL) {
    status = take_argument(vtab, info, PQ_EXTRA_PATH, &path, error);
    if (status == PQ_OK && path) {
      status = take_argument(vtab, info, PQ_EXTRA_OPTIONS, &options, error);
    }
  }
  *input = -1;
  if (status != PQ_OK || !path) return status;

  status = pq_vtab_input(vtab, path, options, input, error);
  if (status == PQ_OK && *input < 0) {
    return pq_fail(error, PQ_INVALID,
                   "%s: an earlier statement that never read its file left other columns in "
                   "place; run this statement again, or use CREATE VIRTUAL TABLE",
                   path);
  }
  return status;
}

static char *describe_columns(uint64_t used) {
  sqlite3_str *text = sqlite3_str_new(NULL);
  const char *before = "columns ";
  for (int i = 0; i <= PQ_PLAN_COLUMNS; i++) {
    if (!(used >> i & 1)) continue;
    sqlite3_str_appendf(text, "%s%d%s", before, i, i == PQ_PLAN_COLUMNS ? "+" : "");
    before = ",";
  }
  if (!used) sqlite3_str_appendall(text, "no columns");
  return sqlite3_str_finish(text);
}

/* SQLite marks a call's arguments as used, which says nothing of the file. */
static uint64_t used_columns(const pq_vtab *vtab, uint64_t used) {
  for (uint32_t i = 0; i < vtab->extra_count; i++) {
    uint32_t index = vtab->visible_count + i;
    if (index < PQ_PLAN_COLUMNS) used &= ~((uint64_t)1 << index);
  }
  return used;
}

int pq_index_plan_choose(sqlite3_vtab *base, sqlite3_index_info *info) {
  pq_vtab *vtab = (pq_vtab *)base;
  pq_error error;
  vtab->connection->binding.left_tables = false; /* this prepare began by disconnecting them */
  pq_status status = choose_input(vtab, info, &info->idxNum, &error);
  if (status != PQ_OK) {
    pq_binding_release(&vtab->connection->binding, true);
    return pq_sqlite_report(status, &error, &base->zErrMsg);
  }

  uint64_t used = used_columns(vtab, info->colUsed);
  info->idxStr = describe_columns(used);
  info->needToFreeIdxStr = 1;
  if (!info->idxStr) return SQLITE_NOMEM;

  if (info->idxNum < 0) { /* SQLite also asks about each side of an OR, without the arguments */
    info->estimatedCost = NEVER_COST;
    return SQLITE_OK;
  }
  const pq_table *table = vtab->inputs[info->idxNum].table;
  uint64_t rows = table->row_count;
  info->estimatedRows = rows > 0 ? (sqlite3_int64)rows : 1;
  info->estimatedCost = START_COST + FILE_COST * (table->file_count - 1) +
                        (double)rows * (ROW_COST + CELL_COST * __builtin_popcountll(used));
  return SQLITE_OK;
}

pq_index_plan pq_index_plan_read(int number, const char *text) {
  pq_index_plan plan = {.input = number};
  for (const char *at = strpbrk(text, "0123456789"); at;) {
    char *end = NULL;
    unsigned long column = strtoul(at, &end, 10);
    if (column < PQ_PLAN_COLUMNS) plan.columns |= (uint64_t)1 << column;
    at = *end == ',' ? end + 1 : NULL;
  }
  return plan;
}
