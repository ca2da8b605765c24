/* SQLite compares under one of three affinities, chosen from both sides, and hands over a value
 * before applying it. Unless the column is numeric, which one is not known:
 *
 *   s < '5'                 that of the column
 *   s < CAST(x AS TEXT)     none
 *   s < o.integer_column    numeric, even where that column holds text
 *
 * So a term that SQLite checks again gets the affinity under which the most rows pass. */
#include "sqlite/vtab/conditions.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "exec/lookup/folding.h"
#include "scan/filter/comparison.h"
#include "scan/filter/needles.h"
#include "scan/filter/sets.h"
#include "sqlite/affinity.h"
#include "sqlite/vtab/literal.h"

static bool is_number(const pq_literal *value) {
  return value->type == PQ_VALUE_INTEGER || value->type == PQ_VALUE_REAL;
}

static pq_literal under_numeric_affinity(const pq_literal *literal) {
  if (literal->type != PQ_VALUE_TEXT) return *literal;
  pq_value value; /* it is too large to clear for each lookup */
  value.type = PQ_VALUE_TEXT;
  value.bytes = literal->bytes;
  value.size = literal->size;
  pq_affinity_convert(PQ_AFFINITY_NUMERIC, &value);
  return pq_literal_of(&value);
}

/* What SQLite makes of a number that it compares with a TEXT column. */
static bool as_text(pq_conditions *self, pq_literal *number) {
  pq_value value = {.type = number->type, .integer = number->integer, .real = number->real};
  pq_affinity_convert(PQ_AFFINITY_TEXT, &value);
  if (value.type != PQ_VALUE_TEXT) return false;
  *number = pq_literal_of(&value);
  number->bytes = (const uint8_t *)pq_arena_text(&self->arena, value.bytes, value.size);
  return number->bytes != NULL;
}

static bool as_sort_key(pq_conditions *self, pq_collation collation, pq_literal *value) {
  if (collation == PQ_COLLATION_BINARY || value->type != PQ_VALUE_TEXT) return true;
  pq_sort_key key;
  pq_sort_key_of(collation, value->bytes, (uint32_t)value->size, &key);
  uint8_t *bytes = pq_arena_alloc(&self->arena, key.size + 1ULL, 1);
  if (bytes) pq_sort_key_write(&key, bytes);
  value->bytes = bytes;
  value->size = key.size;
  return bytes != NULL;
}

static bool as_digest(pq_conditions *self, pq_folding folding, pq_literal *value) {
  if (folding == PQ_FOLD_NONE || value->type != PQ_VALUE_TEXT) return true;
  uint64_t digest = pq_fold(folding, value->bytes, value->size);
  value->bytes = (const uint8_t *)pq_arena_text(&self->arena, &digest, sizeof digest);
  value->size = sizeof digest;
  return value->bytes != NULL;
}

/* ---- Sets */

/* Sets on one column become one, which takes one pass. */
static bool append(pq_conditions *self, pq_condition condition) {
  condition.convert = pq_affinity_convert;
  for (uint32_t i = 0; condition.needle_size == 0 && i < self->count; i++) {
    pq_condition *known = &self->items[i];
    if (known->column == condition.column && known->affinity == condition.affinity &&
        known->collation == condition.collation && known->folding == condition.folding &&
        known->needle_size == 0) {
      return pq_set_intersect(&self->arena, known, &condition);
    }
  }
  if (self->count == self->capacity &&
      !pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof condition)) {
    return false;
  }
  self->items[self->count++] = condition;
  return true;
}

/* ---- Comparisons */

/* Set *affinity, which starts as the column's, and *value, for a column that is not numeric and a
 * term that is not exact. False if no choice keeps every row that SQLite might. */
static bool choose_widest(pq_operator op, bool is_parameter, const pq_literal *as_number,
                          pq_literal *value, pq_affinity *affinity) {
  bool is_equal = op == PQ_TERM_EQ || op == PQ_TERM_IS;
  bool is_less = op == PQ_TERM_LT || op == PQ_TERM_LE;
  if (is_number(value)) {
    /* An integer's text reads back as that integer, which gives a join its key. */
    if (*affinity == PQ_AFFINITY_TEXT && !(is_equal && value->type == PQ_VALUE_INTEGER)) {
      return false;
    }
    if (is_equal || is_less) *affinity = PQ_AFFINITY_NUMERIC;
    return true;
  }
  if (!is_parameter && is_number(as_number)) { /* another virtual table's INTEGER may hold '5' */
    *value = *as_number;
    *affinity = PQ_AFFINITY_NUMERIC;
    return is_equal;
  }
  /* Text that looks like a number is less than any text under numeric affinity. If the value starts
   * after the digits, it is less than that anyway. */
  if (is_less && !is_parameter && value->bytes[0] <= '9') {
    *affinity = PQ_AFFINITY_NUMERIC;
  } else if (is_less || op == PQ_TERM_NE || op == PQ_TERM_IS_NOT) {
    *affinity = PQ_AFFINITY_NONE;
  }
  return true;
}

static bool add_set(pq_conditions *self, pq_condition set, pq_operator op, pq_literal value) {
  pq_edge *edges = pq_arena_alloc(&self->arena, 2, sizeof *edges);
  if (!edges || !as_sort_key(self, set.collation, &value) || !as_digest(self, set.folding, &value))
    return false;
  edges[0] = (pq_edge){value, op == PQ_TERM_LE || op == PQ_TERM_GT};
  edges[1] = (pq_edge){value, true};
  if (op == PQ_TERM_TO_PREFIX)
    edges[1] = (pq_edge){{.type = PQ_VALUE_BLOB, .bytes = value.bytes}, 0};
  bool is_unequal = op == PQ_TERM_NE || op == PQ_TERM_IS_NOT;
  set.edges = edges;
  set.edge_count =
      is_unequal || op == PQ_TERM_EQ || op == PQ_TERM_IS || op == PQ_TERM_TO_PREFIX ? 2 : 1;
  set.starts_inside = is_unequal || op == PQ_TERM_LT || op == PQ_TERM_LE || op == PQ_TERM_TO_PREFIX;
  set.keeps_null = op == PQ_TERM_IS_NOT;
  return append(self, set);
}

/* A TEXT column may be compared with a REAL, or with the text that SQLite writes for that REAL and
 * that reads back as a number nearby. */
static bool add_real_key(pq_conditions *self, pq_condition set, pq_literal real) {
  pq_literal points[2] = {real, real};
  if (!as_text(self, &points[1])) return false;
  points[1] = under_numeric_affinity(&points[1]);
  set.affinity = PQ_AFFINITY_NUMERIC;
  return as_digest(self, set.folding, &points[1]) &&
         pq_set_of_points(&self->arena, points, PQ_COUNT(points), &set) && append(self, set);
}

static bool add_comparison(pq_conditions *self, pq_condition set, const pq_term *term,
                           sqlite3_value *argument, pq_suspicion suspicion, bool is_utf16) {
  pq_operator op = term->op;
  bool is_parameter = !term->is_exact && pq_suspect_is_parameter(suspicion, argument);
  pq_literal value = {.type = PQ_VALUE_NULL};
  if (op != PQ_TERM_IS_NULL && op != PQ_TERM_NOT_NULL &&
      !pq_literal_read(&self->arena, argument, &value)) {
    return false;
  }
  if (value.type == PQ_VALUE_NULL) {
    set.keeps_null = op == PQ_TERM_IS || op == PQ_TERM_IS_NULL;
    set.starts_inside = op == PQ_TERM_IS_NOT || op == PQ_TERM_NOT_NULL;
    set.affinity = PQ_AFFINITY_NONE;
    return append(self, set);
  }
  pq_literal as_number = under_numeric_affinity(&value);
  bool is_of_digits = set.collation == PQ_COLLATION_NUMBER && set.affinity == PQ_AFFINITY_TEXT;
  bool are_both_digits =
      set.collation == PQ_COLLATION_NUMBER && value.type == PQ_VALUE_TEXT && is_number(&as_number);

  if (set.affinity == PQ_AFFINITY_NUMERIC && value.type != PQ_VALUE_BLOB) {
    value = as_number;
  } else if (value.type == PQ_VALUE_BLOB || are_both_digits) {
    set.affinity = PQ_AFFINITY_NONE; /* numeric affinity would compare the same */
  } else if (set.folding == PQ_FOLD_NUMBER) {
    /* Digits that this collation takes as equal may be read as different REALs. */
    if (is_number(&value) || (is_number(&as_number) && pq_suspect_numeric_text(suspicion)))
      return true;
  } else if (is_of_digits && is_number(&value) && (term->is_exact || is_parameter)) {
    if (!as_text(self, &value)) return false;
  } else if (is_of_digits && (op == PQ_TERM_EQ || op == PQ_TERM_IS) && is_number(&value) &&
             pq_number_is_short(&value)) {
    set.affinity = PQ_AFFINITY_NUMERIC;
  } else if (op == PQ_TERM_FROM_PREFIX || op == PQ_TERM_TO_PREFIX) {
    if (!pq_is_ascii(value.bytes, value.size)) return true;
  } else if (self->is_for_lookup && pq_term_is_equality(term) && value.type == PQ_VALUE_REAL &&
             set.affinity == PQ_AFFINITY_TEXT && set.collation == PQ_COLLATION_BINARY) {
    return add_real_key(self, set, value);
  } else if (!term->is_exact) {
    /* As REALs, thousands of 20-digit keys would be one. */
    bool stays_text = value.type == PQ_VALUE_TEXT && as_number.type == PQ_VALUE_REAL &&
                      pq_term_is_equality(term) && !pq_suspect_numeric_text(suspicion);
    if (!choose_widest(op, is_parameter || stays_text, &as_number, &value, &set.affinity))
      return true;
  }
  if (is_utf16 && value.type == PQ_VALUE_TEXT &&
      !pq_term_ignores_encoding(term, value.bytes, value.size)) {
    return true;
  }
  return add_set(self, set, op, value);
}

/* ---- IN */

/* The items have had the affinity applied, so only a number leaves it in doubt. */
static bool add_list(pq_conditions *self, pq_condition set, const pq_term *term,
                     sqlite3_value *argument, bool is_utf16) {
  pq_items list = {0};
  bool ok = pq_items_read(&self->arena, term, argument, &list);
  if (!ok) list.count = 0;
  bool has_number = false;
  for (size_t i = 0; i < list.count; i++) has_number |= is_number(&list.items[i]);
  if (has_number && (set.affinity == PQ_AFFINITY_NONE || set.collation == PQ_COLLATION_NUMBER))
    set.affinity = PQ_AFFINITY_NUMERIC;
  for (size_t i = 0; set.affinity == PQ_AFFINITY_NUMERIC && i < list.count; i++) {
    list.items[i] = under_numeric_affinity(&list.items[i]);
  }
  bool is_usable = !has_number || set.affinity == PQ_AFFINITY_NUMERIC;
  for (size_t i = 0; is_utf16 && i < list.count; i++) {
    const pq_literal *item = &list.items[i];
    is_usable &=
        item->type != PQ_VALUE_TEXT || pq_term_ignores_encoding(term, item->bytes, item->size);
  }
  for (size_t i = 0; ok && i < list.count; i++)
    ok = as_sort_key(self, set.collation, &list.items[i]);
  if (ok && is_usable) {
    ok = pq_set_of_points(&self->arena, list.items, list.count, &set) && append(self, set);
  }
  pq_free(list.items);
  return ok;
}

/* ---- LIKE and GLOB */

static bool add_needles(pq_conditions *self, uint32_t column, bool is_glob,
                        sqlite3_value *argument) {
  pq_literal pattern;
  if (!pq_literal_read(&self->arena, argument, &pattern)) return false;
  if (pattern.type != PQ_VALUE_TEXT) return true;
  pq_needle needles[2];
  pq_pattern_needles((uint8_t *)pattern.bytes, is_glob, needles);
  for (size_t i = 0; i < PQ_COUNT(needles) && needles[i].size > 0; i++) {
    pq_condition condition = {.column = column,
                              .needle = needles[i].bytes,
                              .needle_size = needles[i].size,
                              .folds_case = !is_glob};
    if (!append(self, condition)) return false;
  }
  return true;
}

/* ---- Refusals */

/* Whether the term is a range of digits whose bound is a REAL that may have been rounded. */
static bool is_wide_range(const pq_vtab *vtab, const pq_term *term, sqlite3_value *value) {
  const pq_table_column *column = pq_vtab_own_column(vtab, term->column);
  if (!column || !pq_term_is_range(term) || sqlite3_value_type(value) != SQLITE_FLOAT) return false;
  double real = sqlite3_value_double(value);
  if (pq_type_is_mixed(&column->type)) return real >= 0x1p63;
  return pq_type_is_digits(&column->type) && fabs(real) >= PQ_LARGE_AMOUNT && isfinite(real);
}

/* Keep the rows that are in the range or near its bound, and guard those that SQLite may misjudge.
 * Rows that are well outside are dropped, also where SQLite would take them to be inside. */
static bool add_wide_range(pq_conditions *self, pq_condition set, const pq_type *type,
                           pq_operator op, sqlite3_value *value) {
  double real = sqlite3_value_double(value);
  pq_comparison range = {
      op == PQ_TERM_LT || op == PQ_TERM_GE ? PQ_RELATION_LESS : PQ_RELATION_GREATER,
      {.type = PQ_VALUE_REAL, .real = real},
      .is_typed = sqlite3_value_frombind(value)};
  pq_misjudged misjudged;
  if (pq_comparison_misjudges(type, &range, &misjudged) &&
      !pq_guards_add(&self->guards, set.column, misjudged)) {
    return false;
  }
  if (set.collation != PQ_COLLATION_NUMBER) return true;
  bool is_upper = op == PQ_TERM_LT || op == PQ_TERM_LE;
  range.value.real *= is_upper == (real > 0) ? 1 + 1e-14 : 1 - 1e-14;
  char digits[PQ_BOUND_TEXT_SIZE];
  pq_literal bound = {.type = PQ_VALUE_TEXT, .size = pq_comparison_bound(&range, digits)};
  bound.bytes = (const uint8_t *)pq_arena_text(&self->arena, digits, bound.size);
  set.affinity = PQ_AFFINITY_NONE;
  return bound.bytes && add_set(self, set, op, bound);
}

static pq_status check_values(const pq_vtab *vtab, const pq_term *term, sqlite3_value *value,
                              pq_error *error) {
  const pq_table_column *column = pq_vtab_own_column(vtab, term->column);
  if (!column || !pq_comparison_needs_check(&column->type)) return PQ_OK;
  if (pq_term_is_range(term) && sqlite3_value_type(value) != SQLITE_TEXT) return PQ_OK;
  if (term->op <= PQ_TERM_IS_NOT) return pq_check_value(vtab, term->column, value, error);
  if (term->op != PQ_TERM_IN) return PQ_OK;
  sqlite3_value *item = NULL;
  int code = pq_sqlite_list_item(value, true, &item);
  for (; code == SQLITE_OK; code = pq_sqlite_list_item(value, false, &item)) {
    pq_status status = pq_check_value(vtab, term->column, item, error);
    if (status != PQ_OK) return status;
  }
  return code == SQLITE_DONE ? PQ_OK : pq_no_memory(error);
}

static void retain_fallback(pq_conditions *self) {
  if (self->is_retained) return;
  pq_fallback_retain();
  self->is_retained = true;
  self->failures = pq_affinity_failures();
}

pq_status pq_conditions_add(pq_conditions *self, const pq_vtab *vtab, const pq_term *term,
                            sqlite3_value *value, bool is_utf16, pq_suspicion suspicion,
                            pq_error *error) {
  pq_condition set = {.column = pq_term_column(vtab, term),
                      .affinity = pq_term_affinity(vtab, term),
                      .collation = pq_term_collation(vtab, term),
                      .folding = term->folding};
  pq_status status = check_values(vtab, term, value, error);
  if (status != PQ_OK) return status;
  if (pq_term_may_be_outer(term) && pq_suspect_outer_join(suspicion)) return PQ_OK;
  if (term->op == PQ_TERM_IN && !term->is_exact && pq_suspect_list(suspicion)) return PQ_OK;
  if (term->op == PQ_TERM_EQ) {
    pq_closeness closeness = term->is_exact  ? PQ_MATCH_EXACT
                             : term->folding ? PQ_MATCH_FOLDED
                                             : PQ_MATCH_WIDE;
    status = pq_suspect_check_equality(suspicion, term->column, closeness, value, error);
    if (status != PQ_OK) return status;
  }
  if (term->folding != PQ_FOLD_NONE && !self->is_for_lookup) return PQ_OK;
  retain_fallback(self);
  bool ok = false;
  if (is_wide_range(vtab, term, value)) {
    ok = add_wide_range(self, set, &pq_vtab_own_column(vtab, term->column)->type, term->op, value);
  } else if (term->op == PQ_TERM_LIKE || term->op == PQ_TERM_GLOB) {
    ok = add_needles(self, set.column, term->op == PQ_TERM_GLOB, value);
  } else if (term->op == PQ_TERM_IN) {
    ok = add_list(self, set, term, value, is_utf16);
  } else {
    ok = add_comparison(self, set, term, value, suspicion, is_utf16);
  }
  return ok ? pq_conditions_check(self, error) : pq_no_memory(error);
}

bool pq_conditions_borrow(pq_conditions *self, const pq_conditions *other) {
  retain_fallback(self);
  bool ok = pq_guards_copy(&self->guards, &other->guards);
  for (uint32_t i = 0; ok && i < other->count; i++) {
    const pq_condition *condition = &other->items[i];
    if (condition->needle_size == 0 && condition->folding == PQ_FOLD_NONE)
      ok = append(self, *condition);
  }
  return ok;
}

bool pq_conditions_start_at(pq_conditions *self, int64_t rowid) {
  pq_condition set = {.column = PQ_COLUMN_ROWID, .affinity = PQ_AFFINITY_NUMERIC};
  return add_set(self, set, PQ_TERM_GE, (pq_literal){.type = PQ_VALUE_INTEGER, .integer = rowid});
}

pq_status pq_conditions_check(const pq_conditions *self, pq_error *error) {
  bool has_failed = self->is_retained && self->failures != pq_affinity_failures();
  return has_failed ? pq_no_memory(error) : PQ_OK;
}

void pq_conditions_clear(pq_conditions *self) {
  self->count = 0;
  self->guards.count = 0;
  pq_arena_reset(&self->arena);
}

void pq_conditions_free(pq_conditions *self) {
  if (self->is_retained) pq_fallback_release();
  pq_free(self->items);
  pq_guards_free(&self->guards);
  pq_arena_free(&self->arena);
  *self = (pq_conditions){0};
}
