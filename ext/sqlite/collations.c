#include "sqlite/collations.h"

#include <string.h>

#include "base/memory.h"
#include "value/collate.h"

/* SQLite keeps a column's type and the name of its collation in one string. It cuts the word HIDDEN
 * out of the type in place, and then takes what is left over behind the type for the collation's
 * name. So each collation is also known by the leftovers of the hidden columns that need it. */
static const struct hidden_form {
  pq_collation collation;
  const char *declaration, *type, *leftover;
} hidden_forms[] = {
    {PQ_COLLATION_TIMESTAMP, "HIDDEN TEXT", "TEXT", "N TEXT"},
    {PQ_COLLATION_TIME, "TEXT HIDDEN", "TEXT", ""},
    {PQ_COLLATION_NUMBER, "HIDDEN  TEXT", " TEXT", "  TEXT"},
    {PQ_COLLATION_NUMBER, "HIDDEN BLOB", "BLOB", "N BLOB"},
};

static const struct hidden_form *hidden_form_of(const pq_table_column *column) {
  bool is_text = *column->declared != '\0';
  for (size_t i = 0; column->hidden && i < PQ_COUNT(hidden_forms); i++) {
    const struct hidden_form *form = &hidden_forms[i];
    if (form->collation == pq_type_collation(&column->type) && (*form->type != 'B') == is_text)
      return form;
  }
  return NULL;
}

/* SQLite would take HIDDEN alone for a numeric type, and BLOB compares as no type does. */
const char *pq_table_column_type(const pq_table_column *column) {
  const struct hidden_form *form = hidden_form_of(column);
  return form ? form->type : column->hidden && !*column->declared ? "BLOB" : column->declared;
}

void pq_table_column_declare(const pq_table_column *column, const char *collation,
                             sqlite3_str *sql) {
  const struct hidden_form *form = hidden_form_of(column);
  const char *type = form ? form->declaration : pq_table_column_type(column);
  sqlite3_str_appendf(sql, column->hidden || !*type ? "%s" : "\"%w\"", type);
  if (column->hidden && !form) sqlite3_str_appendall(sql, " HIDDEN");
  if (sqlite3_stricmp(collation, "BINARY") != 0)
    sqlite3_str_appendf(sql, " COLLATE \"%w\"", collation);
}

static bool has_part(const char *declared, const char *pattern) {
  return sqlite3_strlike(pattern, declared, 0) == 0;
}

const char *pq_type_affinity(const char *declared) {
  if (has_part(declared, "%int%")) return "INTEGER";
  if (has_part(declared, "%char%") || has_part(declared, "%clob%") || has_part(declared, "%text%"))
    return "TEXT";
  if (!*declared || has_part(declared, "%blob%")) return "";
  return has_part(declared, "%real%") || has_part(declared, "%floa%") ||
                 has_part(declared, "%doub%")
             ? "REAL"
             : "NUMERIC";
}

/* ANY is most likely that of a STRICT table, where it converts nothing. */
const char *pq_plain_type(const char *declared) {
  if (sqlite3_stricmp(declared, "any") == 0) return "";
  bool is_odd = has_part(declared, "%hidden%") || has_part(declared, "%always") ||
                *declared == ' ' || strpbrk(declared, "'\"`[");
  return is_odd ? pq_type_affinity(declared) : declared;
}

bool pq_collation_is_named(pq_collation collation, const char *name) {
  for (size_t i = 0; i < PQ_COUNT(hidden_forms); i++) {
    if (sqlite3_stricmp(name, hidden_forms[i].leftover) == 0)
      return hidden_forms[i].collation == collation;
  }
  return sqlite3_stricmp(name, pq_collation_name(collation)) == 0;
}

const char *pq_folding_name(pq_folding folding) {
  if (folding == PQ_FOLD_NOCASE) return "NOCASE";
  if (folding == PQ_FOLD_RTRIM) return "RTRIM";
  return pq_collation_name(folding == PQ_FOLD_TIMESTAMP ? PQ_COLLATION_TIMESTAMP
                           : folding == PQ_FOLD_TIME    ? PQ_COLLATION_TIME
                                                        : PQ_COLLATION_NUMBER);
}

pq_folding pq_folding_named(const char *name) {
  if (pq_collation_is_named(PQ_COLLATION_TIMESTAMP, name)) return PQ_FOLD_TIMESTAMP;
  if (pq_collation_is_named(PQ_COLLATION_TIME, name)) return PQ_FOLD_TIME;
  if (pq_collation_is_named(PQ_COLLATION_NUMBER, name)) return PQ_FOLD_NUMBER;
  if (sqlite3_stricmp(name, "NOCASE") == 0) return PQ_FOLD_NOCASE;
  return sqlite3_stricmp(name, "RTRIM") == 0 ? PQ_FOLD_RTRIM : PQ_FOLD_NONE;
}

/* Whether the statement gives 1. `sql` is NULL if memory was short. */
static bool holds(sqlite3 *db, const char *sql, int *failure) {
  sqlite3_stmt *probe = NULL;
  int code = sql ? sqlite3_prepare_v2(db, sql, -1, &probe, NULL) : SQLITE_NOMEM;
  if (probe) code = sqlite3_step(probe);
  bool is_true = code == SQLITE_ROW && sqlite3_column_int(probe, 0) == 1;
  sqlite3_finalize(probe);
  pq_sqlite_note_failure(code, failure);
  return is_true;
}

/* SQLite does not say whether a collation is its own, so it is shown pairs of texts that others
 * take to be equal: by case in several scripts, by accents, spaces, punctuation and leading zeros.
 * Its own NOCASE also has a habit that no other copies: it ignores what follows a NUL. */
bool pq_folding_is_sound(sqlite3 *db, pq_folding folding, int *failure) {
  static const char select[] =
      "SELECT total(column1 = column2 COLLATE %s) = 1 AND %s COLLATE %s FROM (VALUES "
      "('a', 'A'), ('a', 'a '), ('a', ' a'), ('a', char(97, 9)), ('a', char(97, 10)), "
      "('a', char(97, 13)), ('a', char(97, 160)), ('a', char(97, 0)), ('a b', 'a  b'), "
      "('ab', 'a-b'), ('a_b', 'a-b'), ('1', '01'), ('e', char(233)), ('ss', char(223)), "
      "('i', char(304)), ('I', char(305)), (char(101, 769), char(233)), (char(201), char(233)), "
      "(char(196), char(228)), (char(913), char(945)), (char(1040), char(1072)), "
      "('a', char(65345)), (char(12354), char(12450)))";
  if (folding != PQ_FOLD_NOCASE && folding != PQ_FOLD_RTRIM) return true;
  const char *name = pq_folding_name(folding);
  const char *habit = folding == PQ_FOLD_NOCASE ? "char(97, 0, 98) = char(65, 0, 99)" : "'' = '  '";
  char *sql = sqlite3_mprintf(select, name, habit, name);
  bool is_sound = holds(db, sql, failure);
  sqlite3_free(sql);
  return is_sound;
}

bool pq_collation_is_unreplaced(sqlite3 *db, const char *name, int *failure) {
  static const char *const habits[] = {
      [PQ_FOLD_NONE] = "SELECT 'B' < 'a' COLLATE BINARY AND 'a' < 'a ' COLLATE BINARY",
      [PQ_FOLD_TIMESTAMP] =
          "SELECT '2000-01-02T01:00+01:00' = '2000-01-02' COLLATE parquet_timestamp",
      [PQ_FOLD_TIME] = "SELECT '01:00' = '01:00:00.000' COLLATE parquet_time",
      [PQ_FOLD_NUMBER] = "SELECT '1e1' = '10.0' COLLATE parquet_number"};
  pq_folding folding = pq_folding_named(name);
  if (folding == PQ_FOLD_NOCASE || folding == PQ_FOLD_RTRIM)
    return pq_folding_is_sound(db, folding, failure);
  return (folding != PQ_FOLD_NONE || sqlite3_stricmp(name, "BINARY") == 0) &&
         holds(db, habits[folding], failure);
}

static int compare(void *collation, int a_size, const void *a, int b_size, const void *b) {
  return pq_collate(*(const pq_collation *)collation, a, (uint32_t)a_size, b, (uint32_t)b_size);
}

/* The Bloom filters of SQLite 3.38 to 3.41 hash a text by its length, whatever its collation. A
 * join through an automatic index then loses '2024-02-29T10:00' where it looks for '2024-02-29
 * 10:00:00'. The filters only save time, and this call is the one way to turn them off. */
static void disable_bloom_filters(sqlite3 *db) {
  enum { BLOOM_FILTER = 0x00080000 };
  int version = sqlite3_libversion_number();
  if (version >= 3038000 && version < 3042000)
    sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, BLOOM_FILTER);
}

static int add_collation(sqlite3 *db, const char *name, pq_collation collation) {
  static pq_collation all[] = {PQ_COLLATION_BINARY, PQ_COLLATION_TIMESTAMP, PQ_COLLATION_TIME,
                               PQ_COLLATION_NUMBER};
  return sqlite3_create_collation(db, name, SQLITE_UTF8, &all[collation], compare);
}

int pq_collations_register(sqlite3 *db) {
  disable_bloom_filters(db);
  int code = SQLITE_OK;
  for (pq_collation each = PQ_COLLATION_TIMESTAMP; code == SQLITE_OK && each <= PQ_COLLATION_NUMBER;
       each++)
    code = add_collation(db, pq_collation_name(each), each);
  for (size_t i = 0; code == SQLITE_OK && i < PQ_COUNT(hidden_forms); i++)
    code = add_collation(db, hidden_forms[i].leftover, hidden_forms[i].collation);
  return code;
}
