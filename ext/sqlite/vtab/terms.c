/* A term is exact only if every value that may arrive for it can be compared as SQLite would.
 * Against a numeric column that holds for all, since its affinity always wins. Against any other
 * the affinity of the right side decides, which SQLite does not tell: see sqlite/vtab/conditions.c.
 */
#include "sqlite/vtab/terms.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "scan/filter/comparison.h"
#include "sqlite/builtins.h"
#include "sqlite/collations.h"

uint32_t pq_term_column(const pq_vtab *vtab, const pq_term *term) {
  uint32_t column = PQ_COLUMN_ROWID;
  if (term->column < 0) return column;
  return pq_vtab_column(vtab, (uint32_t)term->column, &column) == PQ_EXTRA_NONE ? column
                                                                                : PQ_COLUMN_FILE;
}

pq_affinity pq_term_affinity(const pq_vtab *vtab, const pq_term *term) {
  uint32_t number = pq_term_column(vtab, term);
  if (number == PQ_COLUMN_ROWID) return PQ_AFFINITY_NUMERIC;
  if (number == PQ_COLUMN_FILE) return PQ_AFFINITY_TEXT;
  const char *declared = vtab->inputs[0]->columns[number].declared;
  if (vtab->is_query) declared = pq_type_affinity(declared);
  if (strcmp(declared, "TEXT") == 0) return PQ_AFFINITY_TEXT;
  return *declared && strcmp(declared, "BLOB") != 0 ? PQ_AFFINITY_NUMERIC : PQ_AFFINITY_NONE;
}

pq_collation pq_term_collation(const pq_vtab *vtab, const pq_term *term) {
  const pq_table_column *column = pq_vtab_own_column(vtab, term->column);
  if (!column || term->is_binary) return PQ_COLLATION_BINARY;
  if (!vtab->is_query) return pq_type_collation(&column->type);
  const char *name = pq_vtab_source_collation(vtab->inputs[0], (uint32_t)term->column);
  pq_collation collation = PQ_COLLATION_NUMBER;
  while (collation != PQ_COLLATION_BINARY && !pq_collation_is_named(collation, name)) collation--;
  return collation;
}

/* A query's column may have a collation that no scan knows, such as NOCASE. A part of a row-value
 * IN may then report another and really have that one, so a term is taken only if it reports that.
 */
static bool hides_collation(const pq_vtab *vtab, sqlite3_index_info *info, const pq_term *term) {
  if (!pq_vtab_own_column(vtab, term->column)) return false;
  const char *name = pq_vtab_source_collation(vtab->inputs[0], (uint32_t)term->column);
  return !pq_collation_is_named(pq_term_collation(vtab, term), name) &&
         sqlite3_stricmp(name, sqlite3_vtab_collation(info, term->constraint)) != 0;
}

/* The order differs, and malformed UTF-8 turns into other characters, though never into ASCII. */
bool pq_term_ignores_encoding(const pq_term *term, const uint8_t *text, size_t size) {
  bool is_equality = term->op == PQ_TERM_EQ || term->op == PQ_TERM_NE || term->op == PQ_TERM_IS ||
                     term->op == PQ_TERM_IS_NOT || term->op == PQ_TERM_IN;
  return is_equality && pq_is_ascii(text, size);
}

static pq_operator operator_of(unsigned char op) {
  static const unsigned char codes[] = {
      [PQ_TERM_EQ] = SQLITE_INDEX_CONSTRAINT_EQ,
      [PQ_TERM_NE] = SQLITE_INDEX_CONSTRAINT_NE,
      [PQ_TERM_LT] = SQLITE_INDEX_CONSTRAINT_LT,
      [PQ_TERM_LE] = SQLITE_INDEX_CONSTRAINT_LE,
      [PQ_TERM_GT] = SQLITE_INDEX_CONSTRAINT_GT,
      [PQ_TERM_GE] = SQLITE_INDEX_CONSTRAINT_GE,
      [PQ_TERM_IS] = SQLITE_INDEX_CONSTRAINT_IS,
      [PQ_TERM_IS_NOT] = SQLITE_INDEX_CONSTRAINT_ISNOT,
      [PQ_TERM_IS_NULL] = SQLITE_INDEX_CONSTRAINT_ISNULL,
      [PQ_TERM_NOT_NULL] = SQLITE_INDEX_CONSTRAINT_ISNOTNULL,
      [PQ_TERM_LIKE] = SQLITE_INDEX_CONSTRAINT_LIKE,
      [PQ_TERM_GLOB] = SQLITE_INDEX_CONSTRAINT_GLOB,
  };
  const unsigned char *found = memchr(codes, op, sizeof codes);
  return found ? (pq_operator)(found - codes) : PQ_TERM_COUNT;
}

static const uint8_t *literal_text(sqlite3_index_info *info, int index, int op, size_t *size) {
  if (index < 0 || index >= info->nConstraint || info->aConstraint[index].op != op) return NULL;
  sqlite3_value *value = pq_sqlite_literal(info, index, NULL);
  if (!value || sqlite3_value_type(value) != SQLITE_TEXT) return NULL;
  const uint8_t *text = sqlite3_value_text(value);
  *size = (size_t)sqlite3_value_bytes(value);
  return text;
}

/* Whether this constraint and the next may be what SQLite makes of GLOB 'ab*': >= 'ab', < 'ac'.
 * They would lose blobs and malformed text that the pattern matches. */
static bool starts_prefix(sqlite3_index_info *info, int index) {
  size_t size = 0;
  size_t high_size = 0;
  const uint8_t *low = literal_text(info, index, SQLITE_INDEX_CONSTRAINT_GE, &size);
  const uint8_t *high = literal_text(info, index + 1, SQLITE_INDEX_CONSTRAINT_LT, &high_size);
  if (!low || !high || size != high_size || size == 0) return false;
  if (info->aConstraint[index].iColumn != info->aConstraint[index + 1].iColumn) return false;
  while (size > 1 && low[size - 1] == 0xBF && high[size - 1] == 0x80) size--;
  return high[size - 1] == (uint8_t)(low[size - 1] + 1) && memcmp(low, high, size - 1) == 0;
}

/* SQLite 3.37 shows no literals, so there any >= or < beside a GLOB may be such a prefix. */
static bool may_be_unseen_prefix(const sqlite3_index_info *info, const pq_term *term) {
  if (pq_sqlite_can_take_lists() || (term->op != PQ_TERM_GE && term->op != PQ_TERM_LT))
    return false;
  for (int i = 0; i < info->nConstraint; i++) {
    const struct sqlite3_index_constraint *other = &info->aConstraint[i];
    if (other->iColumn == term->column && other->op == SQLITE_INDEX_CONSTRAINT_GLOB) return true;
  }
  return false;
}

static bool is_pattern(pq_operator op) { return op == PQ_TERM_LIKE || op == PQ_TERM_GLOB; }

/* `literal` is NULL if the value is not known yet. */
static bool is_exact(const pq_vtab *vtab, const pq_term *term, sqlite3_value *literal,
                     bool is_utf16) {
  pq_affinity affinity = pq_term_affinity(vtab, term);
  if (term->op == PQ_TERM_IS_NULL || term->op == PQ_TERM_NOT_NULL) return true;
  if (term->op >= PQ_TERM_LIKE || term->folding != PQ_FOLD_NONE) return false;
  if (!literal) { /* != and IS NOT do not report their collation */
    return affinity == PQ_AFFINITY_NUMERIC && !is_utf16 && term->op != PQ_TERM_NE &&
           term->op != PQ_TERM_IS_NOT;
  }
  int type = sqlite3_value_type(literal);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return type != SQLITE_TEXT || !is_utf16;
  if (affinity != PQ_AFFINITY_TEXT || pq_term_collation(vtab, term) != PQ_COLLATION_NUMBER)
    return affinity == PQ_AFFINITY_NUMERIC;

  /* Digits compare with a number as numbers under either affinity. A large REAL may have been
   * rounded, so the values near it must be served: see sqlite/vtab/guards.h. */
  pq_literal number = {.type = type == SQLITE_FLOAT ? PQ_VALUE_REAL : PQ_VALUE_INTEGER,
                       .real = sqlite3_value_double(literal)};
  return !is_utf16 && (type == SQLITE_INTEGER ||
                       (pq_number_is_short(&number) && fabs(number.real) < PQ_LARGE_AMOUNT));
}

/* SQLite says BINARY for every != and IS NOT. With a literal they have the column's collation.
 * Without, BINARY is safe, since texts with the same bytes are equal under any. */
static bool has_known_collation(const pq_vtab *vtab, sqlite3_index_info *info, int index,
                                bool *is_binary) {
  pq_term term = {.column = info->aConstraint[index].iColumn,
                  .op = operator_of(info->aConstraint[index].op)};
  const char *name = sqlite3_vtab_collation(info, index);
  bool has_no_value = term.op == PQ_TERM_IS_NULL || term.op == PQ_TERM_NOT_NULL;
  bool is_unequal = term.op == PQ_TERM_NE || term.op == PQ_TERM_IS_NOT;
  *is_binary = false;
  if (has_no_value || (is_unequal && pq_sqlite_literal(info, index, NULL)) ||
      pq_collation_is_named(pq_term_collation(vtab, &term), name)) {
    return true;
  }
  *is_binary = true;
  return sqlite3_stricmp(name, "BINARY") == 0;
}

/* An equality under another collation serves only lookups. A part of a row-value IN may report the
 * collation of another part and really have the column's own, so that must be BINARY: texts with
 * the same bytes fold alike. */
static bool read_folding(const pq_vtab *vtab, sqlite3_index_info *info, pq_term *term,
                         int *failure) {
  term->is_binary = false;
  if (!pq_term_is_equality(term) || pq_term_collation(vtab, term) != PQ_COLLATION_BINARY ||
      pq_sqlite_literal(info, term->constraint, NULL) ||
      pq_sqlite_take_list(info, term->constraint)) {
    return false;
  }
  term->folding = pq_folding_named(sqlite3_vtab_collation(info, term->constraint));
  return term->folding != PQ_FOLD_NONE &&
         pq_folding_is_sound(vtab->connection->db, term->folding, failure);
}

/* A query's rows are all made whatever the terms are, so it takes only those of a join. Before
 * SQLite 3.38 those cannot be told from the rest. */
static bool suits_query(const pq_term *term) {
  return term->column >= 0 && pq_term_may_join(term) && pq_sqlite_can_take_lists();
}

/* False if a scan can do nothing with the constraint. */
static bool read_term(const pq_vtab *vtab, sqlite3_index_info *info, int index, pq_term *term,
                      int *failure) {
  const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
  *term = (pq_term){
      .column = constraint->iColumn, .op = operator_of(constraint->op), .constraint = index};
  if (!constraint->usable || term->op == PQ_TERM_COUNT) return false;
  term->is_literal = term->op == PQ_TERM_IS_NULL || term->op == PQ_TERM_NOT_NULL ||
                     pq_sqlite_literal(info, index, NULL);
  if (vtab->is_query && (!suits_query(term) || hides_collation(vtab, info, term))) return false;
  uint32_t column = 0;
  if (term->column >= 0 && pq_vtab_column(vtab, (uint32_t)term->column, &column) < PQ_EXTRA_FILE) {
    return false;
  }
  if (is_pattern(term->op)) {
    return pq_term_column(vtab, term) < PQ_COLUMN_FILE &&
           pq_function_is_builtin(vtab->connection->db, term->op == PQ_TERM_GLOB ? "glob" : "like",
                                  NULL);
  }
  if (!has_known_collation(vtab, info, index, &term->is_binary))
    return read_folding(vtab, info, term, failure);
  /* Each part of a row-value IN reports the collation of the first. The column's own keeps every
   * row that BINARY would, and SQLite checks such a term again. */
  if (term->op == PQ_TERM_EQ && !pq_sqlite_literal(info, index, NULL) &&
      pq_term_affinity(vtab, term) != PQ_AFFINITY_NUMERIC) {
    term->is_binary = false;
  }
  bool may_be_prefix = pq_term_collation(vtab, term) == PQ_COLLATION_BINARY;
  if (may_be_prefix && may_be_unseen_prefix(info, term)) return false;
  if (may_be_prefix && (starts_prefix(info, index) || starts_prefix(info, index - 1))) {
    term->op = term->op == PQ_TERM_GE ? PQ_TERM_FROM_PREFIX : PQ_TERM_TO_PREFIX;
    return pq_term_affinity(vtab, term) == PQ_AFFINITY_TEXT;
  }
  if (term->op == PQ_TERM_EQ && pq_sqlite_take_list(info, index)) term->op = PQ_TERM_IN;
  return !vtab->is_query || term->op != PQ_TERM_IN;
}

/* A query's first pass applies no term. A join's lookups may do without a list: see loops.c. */
static void mark_optional(const pq_vtab *vtab, sqlite3_index_info *info, pq_terms *terms) {
  bool may_join = false;
  for (uint32_t i = 0; i < terms->count; i++) may_join |= pq_term_may_join(&terms->items[i]);
  for (pq_term *term = terms->items; term < terms->items + terms->count; term++) {
    term->is_optional = vtab->is_query || (may_join && term->op == PQ_TERM_IN);
    info->aConstraintUsage[term->constraint].omit = !pq_term_is_rechecked(term);
  }
}

int pq_terms_take(const pq_vtab *vtab, sqlite3_index_info *info, uint64_t used_columns,
                  pq_terms *out) {
  *out = (pq_terms){0};
  int argument = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    argument = PQ_MAX(argument, info->aConstraintUsage[i].argvIndex);
  }
  pq_caution *caution = &vtab->connection->caution;
  pq_caution_mark(caution, info, used_columns);
  int code = pq_views_refresh(&caution->views, vtab->connection->db, false);
  bool knows_encoding = false;
  bool knows_views = false;
  bool has_text_key = false;
  int count = vtab->connection->is_on_trial ? 0 : PQ_MIN(info->nConstraint, PQ_MOST_TERMS);
  for (int i = 0; code == SQLITE_OK && i < count; i++) {
    pq_term *term = &out->items[out->count];
    if (!read_term(vtab, info, i, term, &code)) continue;
    sqlite3_value *literal = term->op == PQ_TERM_IN ? NULL : pq_sqlite_literal(info, i, NULL);
    bool has_value = term->op != PQ_TERM_IS_NULL && term->op != PQ_TERM_NOT_NULL;
    if (!knows_encoding && has_value &&
        (!literal || sqlite3_value_type(literal) == SQLITE_TEXT ||
         pq_term_collation(vtab, term) != PQ_COLLATION_BINARY)) {
      out->is_utf16 = !pq_database_is_utf8(vtab->connection->db, NULL);
      knows_encoding = true;
    }
    if (out->is_utf16 && term->op >= PQ_TERM_LIKE) continue;
    term->is_exact = is_exact(vtab, term, literal, out->is_utf16);
    bool may_be_part = term->op == PQ_TERM_EQ; /* of an IN */
    if (((may_be_part && !literal) || pq_term_is_rechecked(term)) && !knows_views) {
      code = pq_views_refresh(&caution->views, vtab->connection->db, true);
      knows_views = true;
    }
    pq_equality equality = {used_columns, term->column};
    if (may_be_part && !pq_caution_takes(caution, vtab->connection->db, equality, term->is_exact))
      continue;
    info->aConstraintUsage[i].argvIndex = ++argument;
    has_text_key |= !literal && pq_term_is_equality(term) &&
                    pq_term_affinity(vtab, term) != PQ_AFFINITY_NUMERIC;
    out->count++;
  }
  mark_optional(vtab, info, out);
  if (code == SQLITE_OK && has_text_key && !caution->has_foreign_module) {
    bool are_known = pq_modules_are_known(vtab->connection->db,
                                          pq_binding_names(&vtab->connection->binding), &code);
    caution->has_foreign_module = !are_known && code == SQLITE_OK;
  }
  return code;
}
