/* A term keeps a share of the rows, which follows from its column's profile (catalog/profile.h) and
 * from its value if that is a literal. Columns are taken to be independent. */
#include "sqlite/vtab/estimate.h"

#include <math.h>

/* In the planner's unit, of which a row of an ordinary table's full scan costs about 3. Each scan
 * opens the file and waits for a first batch, which matters in a join's inner loop. */
static const double START_COST = 5000;
static const double FILE_COST = 1000; /* for each after the first */
static const double ROW_COST = 1;
static const double CELL_COST = 0.5;
static const double MOST_ROW_COST = 5;
static const double DECODE_SHARE = 0.6; /* of those: what a row costs even if it is dropped */
static const double RANGE_SHARE = 0.52; /* of a scan's cost, for a lookup by a range */
static const double LOOKUP_COST = 20;
static const double QUERY_ROW_COST = 0.5; /* for each row that a query reads */
static const double PAGE_ROWS = 20000;
static const double SMALL_ROWS = 10000;
static const double LEAST_SMALL_SHARE = 0.1;

/* Guesses, where the footer does not tell. */
static const double ROWS_PER_KEY = 10;
static const double CODE_COUNT = 100; /* of a column that is compared with a literal */
static const double LIST_ITEMS = 4;
static const double LEAST_LIST_SHARE = 0.01;
static const double LIMIT_SHARE = 0.3;       /* of the rows on one side of a limit */
static const double WINDOW_SHARE = 1.0 / 64; /* between two limits, as SQLite itself guesses */
static const double PATTERN_SHARE = 0.1;
static const double NULL_SHARE = 0.1;

typedef struct estimate {
  const pq_vtab *vtab;
  const pq_table *table;
  const pq_terms *terms;
  sqlite3_index_info *info;
  double rows;
} estimate;

static pq_profile profile_of(const estimate *self, const pq_term *term) {
  const pq_table_column *column = pq_vtab_own_column(self->vtab, term->column);
  if (term->column < 0) return (pq_profile){.distinct = self->rows, .rows = self->rows};
  if (self->vtab->is_query) return (pq_profile){0};
  if (!column || column->is_partition)
    return (pq_profile){.distinct = self->table->file_count, .rows = self->rows};
  return self->table->columns[pq_term_column(self->vtab, term)].profile;
}

static double count_distinct(const estimate *self, const pq_term *term) {
  pq_profile profile = profile_of(self, term);
  if (profile.distinct == 0)
    return term->is_literal ? CODE_COUNT : fmax(self->rows / ROWS_PER_KEY, 1);
  return fmax(profile.grows ? profile.distinct * self->rows / profile.rows : profile.distinct, 1);
}

/* Where a limit lies between its column's bounds, from 0 to 1. The bounds are those of one file, so
 * with several files a value outside them says nothing. */
static bool place_limit(const estimate *self, const pq_term *term, double *out) {
  pq_profile profile = profile_of(self, term);
  sqlite3_value *literal = pq_sqlite_literal(self->info, term->constraint, NULL);
  if (!literal || profile.most <= profile.least || self->terms->is_utf16) return false;
  pq_value value = {.type = PQ_VALUE_NULL};
  int type = sqlite3_value_type(literal);
  if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
    value.type = PQ_VALUE_REAL;
    value.real = sqlite3_value_double(literal);
  } else if (type == SQLITE_TEXT && (value.bytes = sqlite3_value_text(literal))) {
    value.type = PQ_VALUE_TEXT;
    value.size = (size_t)sqlite3_value_bytes(literal);
  }
  double number = 0;
  if (!pq_profile_measure(&value, &number)) return false;
  double place = (number / 2 - profile.least / 2) / (profile.most / 2 - profile.least / 2);
  *out = fmin(fmax(place, 0), 1);
  return *out == place || self->table->file_count == 1;
}

/* All the limits on a column are judged together, with the first of them. */
static double range_share(const estimate *self, const pq_term *first) {
  double low = 0, high = 1, share = 1;
  bool has_low = false, has_high = false;
  for (const pq_term *term = self->terms->items; term < self->terms->items + self->terms->count;
       term++) {
    if (term->column != first->column || !pq_term_is_range(term)) continue;
    if (term < first) return 1;
    double place = 0;
    bool is_high = term->op == PQ_TERM_LT || term->op == PQ_TERM_LE;
    has_high |= is_high;
    has_low |= !is_high;
    if (!place_limit(self, term, &place)) {
      share *= LIMIT_SHARE;
    } else if (is_high) {
      high = fmin(high, place);
    } else {
      low = fmax(low, place);
    }
  }
  double one = 1 / count_distinct(self, first);
  if (share < 1 && has_low && has_high) return fmax(fmin(WINDOW_SHARE, high - low), one);
  return share * fmax(high - low, one);
}

static double share_of(const estimate *self, const pq_term *term) {
  pq_profile profile = profile_of(self, term);
  double nulls = profile.has_null_share ? profile.null_share : NULL_SHARE;
  double one = 1 / count_distinct(self, term);
  switch (term->op) {
    case PQ_TERM_EQ:
    case PQ_TERM_IS:
      return one;
    case PQ_TERM_NE:
    case PQ_TERM_IS_NOT:
      return fmax(1 - one, 0.5);
    case PQ_TERM_IS_NULL:
      return nulls;
    case PQ_TERM_NOT_NULL:
      return 1 - nulls;
    case PQ_TERM_IN:
      return fmin(fmax(LIST_ITEMS * one, LEAST_LIST_SHARE), 0.5);
    case PQ_TERM_LIKE:
    case PQ_TERM_GLOB:
      return PATTERN_SHARE;
    default:
      return pq_term_is_range(term) ? range_share(self, term) : LIMIT_SHARE;
  }
}

/* Whether the table seems to be part of a join, where SQLite offers some constraint as unusable. It
 * asks about the sides of an OR next, without that constraint but with the same columns. */
static bool is_joined(pq_vtab *vtab, const sqlite3_index_info *info) {
  if (info->nConstraint == 0 || vtab->joined_columns != info->colUsed) vtab->joined_columns = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    if (!info->aConstraint[i].usable) vtab->joined_columns = info->colUsed;
  }
  return vtab->joined_columns != 0;
}

/* A term saves the cursor's work on the rows that it drops, but its column is still decoded. That
 * keeps a filtered scan above half the cost of a whole one, so an OR stays one scan. But in a join
 * a small table costs little however it is read, and a scan for each side of an OR lets SQLite see
 * how few rows it gives to the inner loops.
 *
 * A term whose value is not known yet may be a join's, and is then looked up in an index. SQLite
 * has no place for the cost of building that, so each key is charged its share. */
void pq_estimate(pq_vtab *vtab, int input, const pq_terms *terms, int column_count,
                 sqlite3_index_info *info) {
  const pq_vtab_source *source = vtab->inputs[input];
  estimate self = {vtab, source->table, terms, info, fmax(source->row_count, 1)};
  double kept = self.rows;
  double decoded = self.rows;
  double per_key = self.rows;
  bool has_key = false;
  bool has_range = false;
  for (const pq_term *term = terms->items; term < terms->items + terms->count; term++) {
    double share = share_of(&self, term);
    kept *= share;
    if (term->column < 0) decoded = fmin(decoded, fmax(decoded * share, PAGE_ROWS));
    if (term->is_literal) continue;
    if (pq_term_is_equality(term)) per_key *= share;
    has_key |= pq_term_is_equality(term);
    has_range |= pq_term_is_range(term);
  }
  double row_cost = fmin(ROW_COST + CELL_COST * column_count, MOST_ROW_COST);
  double read_cost =
      START_COST + FILE_COST * ((double)source->file_count - 1) + row_cost * DECODE_SHARE * decoded;
  if (vtab->is_query) read_cost += QUERY_ROW_COST * source->rows_read;
  if (is_joined(vtab, info) && source->rows_read <= SMALL_ROWS && source->file_count == 1)
    read_cost *= fmax(kept / self.rows, LEAST_SMALL_SHARE);
  double serve_cost = row_cost * (1 - DECODE_SHARE);

  info->estimatedRows = (sqlite3_int64)fmin(fmax(round(kept), 1), 1e18);
  info->estimatedCost = read_cost + serve_cost * kept;
  if (has_key) {
    info->estimatedCost =
        LOOKUP_COST + row_cost * DECODE_SHARE * fmax(per_key, 1) + serve_cost * kept;
  } else if (has_range) {
    info->estimatedCost =
        fmin(info->estimatedCost, RANGE_SHARE * (read_cost + serve_cost * (self.rows + kept)));
  }
}
