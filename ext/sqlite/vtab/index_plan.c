#include "sqlite/vtab/index_plan.h"

#include <stdlib.h>
#include <string.h>

#include "sqlite/collations.h"
#include "sqlite/vtab/estimate.h"
#include "sqlite/vtab/inputs.h"
#include "sqlite/vtab/literal.h"
#include "sqlite/vtab/vtab.h"

static const double NEVER_COST = 1e300;

/* As a plan's text has them. None begins with an earlier one. */
static const char *const OPERATORS[PQ_TERM_COUNT] = {
    [PQ_TERM_EQ] = " = ?",
    [PQ_TERM_NE] = " != ?",
    [PQ_TERM_LT] = " < ?",
    [PQ_TERM_LE] = " <= ?",
    [PQ_TERM_GT] = " > ?",
    [PQ_TERM_GE] = " >= ?",
    [PQ_TERM_IS] = " IS ?",
    [PQ_TERM_IS_NOT] = " IS NOT ?",
    [PQ_TERM_IS_NULL] = " IS NULL",
    [PQ_TERM_NOT_NULL] = " IS NOT NULL",
    [PQ_TERM_IN] = " IN (...)",
    [PQ_TERM_LIKE] = " LIKE ?",
    [PQ_TERM_GLOB] = " GLOB ?",
    [PQ_TERM_FROM_PREFIX] = " >= prefix",
    [PQ_TERM_TO_PREFIX] = " < prefix",
};
static const char BINARY[] = " COLLATE BINARY";
static const char COLLATE[] = " COLLATE ";
static const char IF_REPEATED[] = " (rechecked, for lookups)";
static const char INDEXED[] = "; indexed if repeated";
static const char WHOLE_OR[] = "; one loop for an OR";
static const char RECHECKED[] = " (rechecked)";
static const char IF_INNER[] = " (rechecked, for outer joins)";
static const char UTF16[] = "; UTF-16";
static const char AFTER_ARGUMENTS[] = "; arguments ";

static void describe_columns(sqlite3_str *text, uint64_t used) {
  const char *before = "columns ";
  for (int i = 0; i <= PQ_PLAN_COLUMNS; i++) {
    if (!(used >> i & 1)) continue;
    sqlite3_str_appendf(text, "%s%d%s", before, i, i == PQ_PLAN_COLUMNS ? "+" : "");
    before = ",";
  }
  if (!used) sqlite3_str_appendall(text, "no columns");
}

static void describe_terms(sqlite3_str *text, const pq_vtab *vtab, const pq_index_plan *plan) {
  for (uint32_t i = 0; i < plan->terms.count; i++) {
    const pq_term *term = &plan->terms.items[i];
    uint32_t column = pq_term_column(vtab, term);
    const char *name = column == PQ_COLUMN_ROWID ? "rowid" : "_file";
    if (column < PQ_COLUMN_FILE) name = vtab->inputs[0]->columns[column].name;
    sqlite3_str_appendf(text, "; \"%w\" #%d%s", name, term->column, OPERATORS[term->op]);
    if (term->is_binary) sqlite3_str_appendall(text, BINARY);
    if (term->folding) sqlite3_str_appendf(text, "%s%s", COLLATE, pq_folding_name(term->folding));
    if (pq_term_is_rechecked(term))
      sqlite3_str_appendall(text, !term->is_exact     ? RECHECKED
                                  : term->is_optional ? IF_REPEATED
                                                      : IF_INNER);
  }
  if (plan->terms.count == 0) return;
  if (plan->terms.is_utf16) sqlite3_str_appendall(text, UTF16);
  if (plan->first_argument)
    sqlite3_str_appendf(text, "%s%d", AFTER_ARGUMENTS, plan->first_argument);
}

/* SQLite marks a call's arguments as used, which says nothing of the file. */
static uint64_t used_columns(const pq_vtab *vtab, uint64_t used) {
  for (uint32_t i = 0; i < vtab->extra_count; i++) {
    uint32_t index = vtab->visible_count + i;
    if (index < PQ_PLAN_COLUMNS) used &= ~((uint64_t)1 << index);
  }
  return used;
}

static bool has_key(const pq_terms *terms) {
  for (const pq_term *term = terms->items; term < terms->items + terms->count; term++) {
    if (pq_term_is_equality(term) && !term->is_literal) return true;
  }
  return false;
}

/* An OR stays one loop if any two plans together cost more than the one without terms. */
static void estimate(pq_vtab *vtab, const pq_index_plan *plan, sqlite3_index_info *info) {
  static const pq_terms none;
  pq_estimate(vtab, plan->input, plan->keeps_or_whole ? &none : &plan->terms,
              __builtin_popcountll(plan->columns), info);
  if (plan->keeps_or_whole && plan->terms.count > 0)
    info->estimatedCost *= has_key(&plan->terms) ? 0.7 : 0.85;
}

int pq_index_plan_choose(sqlite3_vtab *base, sqlite3_index_info *info) {
  pq_vtab *vtab = (pq_vtab *)base;
  int code = pq_vtab_choose_input(vtab, info, &info->idxNum);
  if (code == SQLITE_OK && info->idxNum >= 0) code = pq_check_constraints(vtab, info);
  if (code != SQLITE_OK) return code;

  pq_index_plan plan = {.input = info->idxNum, .columns = used_columns(vtab, info->colUsed)};
  if (plan.input < 0) { /* SQLite also asks about each side of an OR, without the arguments */
    info->estimatedCost = NEVER_COST;
  } else {
    for (int i = 0; i < info->nConstraint; i++) {
      plan.first_argument += info->aConstraintUsage[i].argvIndex > 0;
    }
    code = pq_terms_take(vtab, info, plan.columns & ~((uint64_t)1 << PQ_PLAN_COLUMNS), &plan.terms);
    if (code != SQLITE_OK) return code;
    const pq_caution *caution = &vtab->connection->caution;
    plan.keeps_or_whole = caution->is_replanning && caution->keeps_or_whole;
    estimate(vtab, &plan, info);
    for (uint32_t i = 0; i < plan.terms.count; i++)
      plan.is_indexed |= pq_term_may_join(&plan.terms.items[i]);
  }

  sqlite3_str *text = sqlite3_str_new(NULL);
  describe_columns(text, plan.columns);
  describe_terms(text, vtab, &plan);
  if (plan.is_indexed) sqlite3_str_appendall(text, INDEXED);
  if (plan.keeps_or_whole) sqlite3_str_appendall(text, WHOLE_OR);
  if (plan.input >= 0 && !vtab->is_query)
    code = pq_order_plan_take(vtab, info, has_key(&plan.terms), text);
  if (plan.input >= 0 && vtab->inputs[plan.input]->outline)
    sqlite3_str_appendall(text, vtab->inputs[plan.input]->outline);
  if (code != SQLITE_OK) {
    sqlite3_free(sqlite3_str_finish(text));
    return code;
  }
  info->idxStr = sqlite3_str_finish(text);
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static bool take(const char **at, const char *words) {
  size_t size = strlen(words);
  if (strncmp(*at, words, size) != 0) return false;
  *at += size;
  return true;
}

static long take_number(const char **at) {
  char *end = NULL;
  long number = strtol(*at, &end, 10);
  *at = end;
  return number;
}

/* To the start of the next clause, or the end of the first line. A quoted name may hold anything.
 */
static const char *skip_to(const char *at, char mark) {
  for (bool is_quoted = false; *at && (is_quoted || *at != mark); at++) {
    if (!is_quoted && *at == '\n') return "";
    is_quoted ^= *at == '"';
  }
  return at;
}

/* No name begins with an earlier one. */
static pq_folding take_folding(const char **at) {
  pq_folding folding = PQ_FOLD_NOCASE;
  while (folding + 1 < PQ_FOLD_COUNT && !take(at, pq_folding_name(folding))) folding++;
  return folding;
}

static void read_clause(const char *at, pq_index_plan *plan) {
  if (pq_order_plan_read(at, &plan->order)) return;
  if (take(&at, UTF16)) {
    plan->terms.is_utf16 = true;
  } else if (take(&at, INDEXED)) {
    plan->is_indexed = true;
  } else if (take(&at, WHOLE_OR)) {
    plan->keeps_or_whole = true;
  } else if (take(&at, AFTER_ARGUMENTS)) {
    plan->first_argument = (int)take_number(&at);
  } else if (take(&at, "; ") && *at == '"') {
    pq_term *term = &plan->terms.items[plan->terms.count++];
    at = skip_to(at, '#') + 1;
    term->column = (int)take_number(&at);
    while (term->op + 1 < PQ_TERM_COUNT && !take(&at, OPERATORS[term->op])) term->op++;
    term->is_binary = take(&at, BINARY);
    if (take(&at, COLLATE)) term->folding = take_folding(&at);
    term->is_optional = take(&at, IF_REPEATED);
    term->is_exact = !take(&at, RECHECKED);
  }
}

pq_index_plan pq_index_plan_read(int number, const char *text) {
  pq_index_plan plan = {.input = number};
  for (bool more = take(&text, "columns "); more; more = take(&text, ",")) {
    long column = take_number(&text);
    if (column < PQ_PLAN_COLUMNS) plan.columns |= (uint64_t)1 << column;
    plan.has_unnamed_columns = column == PQ_PLAN_COLUMNS;
  }
  for (text = skip_to(text, ';'); *text; text = skip_to(text + 1, ';')) read_clause(text, &plan);
  return plan;
}
