#include "sqlite/workarounds/suspect_terms.h"

#include <limits.h>

#include "base/mix.h"
#include "sqlite/encoding.h"
#include "sqlite/statements.h"

static size_t mark_of(pq_equality equality) {
  return pq_mix(pq_mix(0, equality.used_columns), (uint64_t)equality.column) % PQ_CAUTION_MARKS;
}

static bool is_marked(const pq_caution *self, pq_equality equality) {
  size_t place = mark_of(equality);
  return self->marks[place / 8] >> (place % 8) & 1;
}

static void mark(pq_caution *self, pq_equality equality) {
  size_t place = mark_of(equality);
  self->marks[place / 8] |= (uint8_t)(1U << (place % 8));
}

/* The mark for all the equalities of a plan that had to be replaced. */
static pq_equality replaced_plan(uint64_t used_columns) {
  return (pq_equality){used_columns, INT_MIN};
}

void pq_caution_mark(pq_caution *self, const sqlite3_index_info *info, uint64_t used_columns) {
  for (int i = 0; i < info->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (!constraint->usable && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ)
      mark(self, (pq_equality){used_columns, constraint->iColumn});
  }
}

/* A statement that was started again may later be compiled anew for a reason of SQLite's own. It
 * must keep its second plan then, as it may no longer be seen to be in its first step. */
bool pq_caution_takes(const pq_caution *self, sqlite3 *db, pq_equality equality, bool is_exact) {
  if (self->views.are_hidden) return is_exact;
  if (!is_marked(self, equality) || (is_exact && !self->is_for_right_join)) return true;
  return !self->is_replanning && !(is_marked(self, replaced_plan(equality.used_columns)) &&
                                   pq_statements_may_miss_restart(db));
}

static unsigned keywords_of(pq_suspicion self) {
  if (!self.keywords->is_known) {
    self.keywords->found = pq_keywords_running(&self.caution->views, self.db);
    self.keywords->is_known = true;
  }
  return self.keywords->found;
}

bool pq_suspect_outer_join(pq_suspicion self) { return keywords_of(self) & PQ_HAS_OUTER_JOIN; }

/* SQLite turns `a = s OR b = s` into `s IN (a, b)`, which loses the collation of `a`. */
bool pq_suspect_list(pq_suspicion self) {
  unsigned found = keywords_of(self);
  return (found & PQ_HAS_COLLATE && found & (PQ_HAS_IN | PQ_HAS_OR)) ||
         (found & PQ_HAS_COLUMN_EQUALITY && found & PQ_HAS_OR);
}

bool pq_suspect_unread_columns(pq_suspicion self) { return keywords_of(self) & PQ_HAS_EXISTS; }

/* A compound subquery has the affinity of one part, and may give the value of another. */
bool pq_suspect_is_parameter(pq_suspicion self, sqlite3_value *value) {
  return sqlite3_value_frombind(value) && !(keywords_of(self) & PQ_HAS_COMPOUND);
}

bool pq_suspect_numeric_text(pq_suspicion self) {
  return self.caution->has_foreign_module || keywords_of(self) & PQ_HAS_COMPOUND;
}

/* Whether a scan keeps only the rows that have this text: see sqlite/vtab/conditions.c. This is for
 * SQLite 3.37 alone, as 3.53 crashes when asked for the numeric type of a copy. */
static bool is_matched_exactly(pq_suspicion self, sqlite3_value *value) {
  sqlite3_value *copy = sqlite3_value_dup(value);
  const uint8_t *text =
      copy && sqlite3_value_numeric_type(copy) == SQLITE_TEXT ? sqlite3_value_text(copy) : NULL;
  bool is_exact = text && (pq_is_ascii(text, (size_t)sqlite3_value_bytes(copy)) ||
                           pq_database_is_utf8(self.db, NULL));
  sqlite3_value_free(copy);
  return is_exact;
}

static bool may_repeat_unmatched_rows(pq_suspicion self) {
  return !self.caution->views.are_hidden && keywords_of(self) & PQ_HAS_RIGHT_JOIN &&
         keywords_of(self) & PQ_HAS_ROW_VALUE_IN;
}

static bool may_split_or_wrongly(pq_suspicion self) {
  return !self.caution->views.are_hidden && keywords_of(self) & PQ_HAS_OR_BEFORE_RIGHT_JOIN;
}

/* An IN's values come from a table, and so are never marked as parameters. */
static bool may_be_misjudged(pq_suspicion self, pq_closeness closeness, sqlite3_value *value) {
  /* SQLite 3.37 does not check the parts of a row value again at all. */
  bool is_unchecked = !pq_sqlite_can_take_lists() && keywords_of(self) & PQ_HAS_ROW_VALUE_IN;
  if (is_unchecked && closeness == PQ_MATCH_FOLDED) return true;
  int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL || sqlite3_value_frombind(value)) return false;
  if (may_repeat_unmatched_rows(self)) return true;
  if (type == SQLITE_BLOB || closeness == PQ_MATCH_EXACT) return false;
  unsigned found = keywords_of(self);
  if (pq_sqlite_can_take_lists()) {
    return found & PQ_HAS_ROW_VALUE_IN && (type != SQLITE_TEXT || found & PQ_HAS_COLLATE);
  }
  if (type != SQLITE_TEXT) return found & PQ_HAS_IN;
  return pq_suspect_list(self) || (is_unchecked && !is_matched_exactly(self, value));
}

/* On SQLITE_SCHEMA, sqlite3_step() compiles its statement again and runs it from the start. Gives
 * PQ_OK if it is too late for that. */
static pq_status replan(pq_suspicion self, pq_error *error) {
  int failure = SQLITE_OK;
  bool can_restart = pq_stepping_can_restart(self.caution->stepping, self.db) ||
                     pq_statements_can_restart(self.db, &failure);
  if (failure == SQLITE_NOMEM) return pq_no_memory(error);
  if (failure == SQLITE_INTERRUPT) return pq_fail(error, PQ_STOPPED, "interrupted");
  if (!can_restart) return PQ_OK;
  self.caution->is_replanning = true;
  self.caution->is_for_right_join = may_repeat_unmatched_rows(self);
  self.caution->keeps_or_whole = may_split_or_wrongly(self);
  mark(self.caution, replaced_plan(self.used_columns));
  return pq_fail(error, PQ_REPLAN, "the statement must be prepared again");
}

pq_status pq_suspect_check_start(pq_suspicion self, bool keeps_or_whole, pq_error *error) {
  pq_caution *caution = self.caution;
  if (caution->is_replanning) caution->replanned_at = pq_statements_user_clock(self.db);
  caution->is_replanning = false;
  if (self.keywords->has_started) return PQ_OK;
  self.keywords->has_started = true;
  if (!keeps_or_whole && may_split_or_wrongly(self)) {
    pq_status status = replan(self, error);
    if (status != PQ_OK) return status;
    return pq_fail(error, PQ_UNSUPPORTED,
                   "SQLite may get an OR before a RIGHT or FULL JOIN wrong, and it is too late to "
                   "plan it again: write iif(a, 1, b) for a OR b");
  }
  if (!may_repeat_unmatched_rows(self) ||
      caution->replanned_at == pq_statements_user_clock(self.db))
    return PQ_OK;
  return replan(self, error);
}

pq_status pq_suspect_check_equality(pq_suspicion self, int column, pq_closeness closeness,
                                    sqlite3_value *value, pq_error *error) {
  if (!is_marked(self.caution, (pq_equality){self.used_columns, column}) ||
      !may_be_misjudged(self, closeness, value)) {
    return PQ_OK;
  }
  pq_status status = replan(self, error);
  if (status != PQ_OK) return status;
  return pq_fail(error, PQ_UNSUPPORTED,
                 "SQLite may get this statement's IN wrong for a virtual table, and it is too late "
                 "to plan it again: write ((a, b) IN (...)) IS TRUE, or use EXISTS");
}
