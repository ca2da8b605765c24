/* SQLite's own work on a row is the slowest stage of a scan, so nothing is decided here for each
 * row: when a run of rows arrives, every column in use is given the routine that serves it.
 *
 * SQLite may keep a text or a blob after its row is gone, so short ones are copied and long ones
 * are lent under a lease on their batch. A routine that sets no result gives NULL. */
#include "sqlite/vtab/cells.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum { PREFETCH_ROWS = 4, PREFETCH_ENTRIES = 1024 /* a smaller dictionary stays in the cache */ };

enum { SHORTEST_LENT = 128 };

static const double POWERS_OF_TEN[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

int pq_cursor_fail(pq_cursor *cursor, pq_status status, const pq_error *error) {
  return pq_sqlite_report(status, error, &cursor->base.pVtab->zErrMsg);
}

void pq_cursor_locate(const pq_cursor *cursor, int64_t *rowid, const char **path) {
  *rowid = pq_rows_rowid(&cursor->rows, cursor->row);
  *path = cursor->rows.path;
  if (cursor->feed && cursor->feed->locate)
    cursor->feed->locate(cursor->feed, cursor->row, rowid, path);
}

int pq_cursor_fail_cell(pq_cursor *cursor, const pq_cell_source *source, pq_status status,
                        pq_error *error) {
  int64_t rowid = 0;
  const char *path = NULL;
  pq_cursor_locate(cursor, &rowid, &path);
  pq_error_prefix(error, "%s: column \"%s\", rowid %lld: ", path,
                  pq_cursor_input(cursor)->table->columns[source->column].name, (long long)rowid);
  return pq_cursor_fail(cursor, status, error);
}

static PQ_COLD int fail_length(pq_cursor *cursor, const pq_cell_source *source, size_t size) {
  pq_error error;
  pq_error_set(&error, "string or blob too big: %zu bytes, where SQLite's length limit is %u", size,
               cursor->length_limit);
  return pq_cursor_fail_cell(cursor, source, PQ_TOO_BIG, &error);
}

/* Rows are read in order and slowly, so the processor's own prefetching keeps these arrays warm. */
#define NUMBER_READER(name, type, set_result)                                                \
  static int name(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source, \
                  size_t slot) {                                                             \
    (void)cursor;                                                                            \
    type value;                                                                              \
    memcpy(&value, source->values + slot * sizeof value, sizeof value);                      \
    set_result(context, value);                                                              \
    return SQLITE_OK;                                                                        \
  }

NUMBER_READER(read_boolean, uint8_t, sqlite3_result_int64)
NUMBER_READER(read_int32, int32_t, sqlite3_result_int64)
NUMBER_READER(read_int64, int64_t, sqlite3_result_int64)
NUMBER_READER(read_double, double, sqlite3_result_double) /* SQLite makes a NaN NULL */

/* A large dictionary is read at random, and arrives in no cache. Ask for an entry's offsets some
 * rows before its bytes, and for those some rows before it is served. */
static int read_from_dictionary(pq_cursor *cursor, sqlite3_context *context,
                                const pq_cell_source *source, size_t slot) {
  const pq_array *array = &source->vector->array;
  if (slot + 2 * (size_t)PREFETCH_ROWS < array->count) {
    const uint32_t *entries = (const uint32_t *)(const void *)source->values + slot;
    __builtin_prefetch(array->offsets + entries[2 * (size_t)PREFETCH_ROWS]);
    __builtin_prefetch(array->bytes + array->offsets[entries[PREFETCH_ROWS]]);
  }
  if (!pq_bit_is_set(source->validity, slot)) return SQLITE_OK;
  return source->read_value(cursor, context, source, slot);
}

/* The last row of a run is copied. That takes the batch out of SQLite's registers before the next
 * one needs its memory. */
sqlite3_destructor_type pq_cursor_lend(pq_cursor *cursor, size_t size) {
  if (size < SHORTEST_LENT || cursor->row + 1 == cursor->rows.count) return SQLITE_TRANSIENT;
  if (!cursor->scan || cursor->is_fetching) return SQLITE_TRANSIENT;
  if (!cursor->lease) cursor->lease = pq_lease_open(cursor, cursor->scan);
  return cursor->lease ? pq_lease_lend(cursor->lease) : SQLITE_TRANSIENT;
}

void pq_cursor_end_lease(pq_cursor *cursor) {
  if (cursor->lease) pq_lease_close(cursor->lease);
  cursor->lease = NULL;
}

/* Long strings that are lent may never be read through, so the processor sees no pattern. Unless
 * it is inlined, GCC takes this for a routine with no effect and drops the call. */
static inline __attribute__((always_inline)) void prefetch_string(const pq_array *array,
                                                                  size_t slot, size_t size) {
  if (size < SHORTEST_LENT || slot + PREFETCH_ROWS >= array->count) return;
  uint32_t next_size = 0;
  const uint8_t *next = pq_array_string(array, slot + PREFETCH_ROWS, &next_size);
  __builtin_prefetch(next);
  __builtin_prefetch(next + 31); /* memcmp() loads 32 bytes at once */
}

static int read_text(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                     size_t slot) {
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&source->vector->array, slot, &size);
  if (size > cursor->length_limit) return fail_length(cursor, source, size);
  size_t weight = size | source->least_size;
  prefetch_string(&source->vector->array, slot, weight);
  sqlite3_result_text(context, (const char *)bytes, (int)size, pq_cursor_lend(cursor, weight));
  return SQLITE_OK;
}

static int read_blob(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                     size_t slot) {
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&source->vector->array, slot, &size);
  if (size > cursor->length_limit) return fail_length(cursor, source, size);
  size_t weight = size | source->least_size;
  prefetch_string(&source->vector->array, slot, weight);
  sqlite3_result_blob(context, bytes, (int)size, pq_cursor_lend(cursor, weight));
  return SQLITE_OK;
}

static int read_nullable(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                         size_t slot) {
  if (!(source->validity[slot >> 3] >> (slot & 7) & 1)) return SQLITE_OK;
  return source->read_value(cursor, context, source, slot);
}

static PQ_COLD int check_digits(pq_cursor *cursor, const pq_cell_source *source,
                                const uint8_t *text, size_t size) {
  pq_error error;
  const pq_loop *loop = cursor->loop;
  const pq_guards *all[] = {&cursor->loops.guards, &loop->tests.guards,
                            cursor->lookup ? &loop->steady.guards : &cursor->conditions.guards};
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < PQ_COUNT(all); i++)
    status = pq_guards_check(all[i], pq_cursor_vtab(cursor), source->column, text, size, &error);
  return status == PQ_OK ? SQLITE_OK : pq_cursor_fail(cursor, status, &error);
}

static int read_converted(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                          size_t slot) {
  pq_value value;
  pq_error error;
  const pq_vector *vector = source->vector;
  pq_status status = pq_value_read(&vector->rule, &vector->array, slot, &value, &error);
  if (status != PQ_OK) return pq_cursor_fail_cell(cursor, source, status, &error);

  if (value.type == PQ_VALUE_INTEGER) {
    sqlite3_result_int64(context, value.integer);
  } else if (value.type == PQ_VALUE_REAL) {
    sqlite3_result_double(context, value.real);
  } else if (value.type != PQ_VALUE_NULL) {
    if (value.size > cursor->length_limit) return fail_length(cursor, source, value.size);
    if (value.type == PQ_VALUE_TEXT) {
      sqlite3_result_text(context, (const char *)value.bytes, (int)value.size, SQLITE_TRANSIENT);
      if (cursor->is_guarded) return check_digits(cursor, source, value.bytes, value.size);
    } else {
      sqlite3_result_blob(context, value.bytes, (int)value.size, SQLITE_TRANSIENT);
    }
  }
  return SQLITE_OK;
}

/* A whole number this small and a power of ten are both exact as doubles, so their quotient is
 * rounded correctly. */
static int read_decimal(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                        size_t slot) {
  int64_t whole = source->vector->rule.physical == PQ_INT64
                      ? ((const int64_t *)(const void *)source->values)[slot]
                      : ((const int32_t *)(const void *)source->values)[slot];
  if (fabs((double)whole) >= PQ_LARGE_AMOUNT) return read_converted(cursor, context, source, slot);
  sqlite3_result_double(context, (double)whole / POWERS_OF_TEN[source->vector->rule.logical.scale]);
  return SQLITE_OK;
}

static bool is_small_decimal(const pq_rule *rule) {
  return rule->kind == PQ_RULE_DECIMAL &&
         (rule->physical == PQ_INT64 || rule->physical == PQ_INT32) && !rule->is_digits &&
         rule->mapping.decimals != PQ_DECIMALS_UNSCALED && rule->logical.scale > 0 &&
         (size_t)rule->logical.scale < PQ_COUNT(POWERS_OF_TEN);
}

static PQ_COLD int fail_deferred(pq_cursor *cursor, const pq_cell *fault) {
  pq_error error;
  pq_error_set(&error, "%.*s", (int)fault->size - 1, (const char *)fault->bytes + 1);
  return pq_cursor_fail(cursor, fault->bytes[0], &error);
}

static int read_cell(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                     size_t slot) {
  const pq_cell *cell = pq_vector_cell(source->vector, slot);
  if (cell->type == PQ_CELL_INTEGER) {
    sqlite3_result_int64(context, cell->integer);
  } else if (cell->type == PQ_CELL_REAL) {
    sqlite3_result_double(context, cell->real);
  } else if (cell->type == source->fault_type) {
    if (cell->type != PQ_CELL_NULL) return fail_deferred(cursor, cell);
  } else if (source->fault_type && cell->size > cursor->length_limit) {
    return fail_length(cursor, source, cell->size);
  } else if (cell->type == PQ_CELL_TEXT) {
    sqlite3_result_text64(context, (const char *)cell->bytes, cell->size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
    if (cursor->is_guarded) return check_digits(cursor, source, cell->bytes, cell->size);
  } else if (cell->type == PQ_CELL_BLOB) {
    sqlite3_result_blob64(context, cell->bytes, cell->size, SQLITE_TRANSIENT);
  }
  return SQLITE_OK;
}

static int read_constant(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                         size_t slot) {
  (void)slot;
  return read_converted(cursor, context, source, 0);
}

/* Only the rows of a scan are lent, and worth looking ahead in. */
void pq_cell_source_point(pq_cell_source *source, const pq_vector *vector, bool is_of_scan) {
  static const pq_cell_reader direct[] = {
      [PQ_RULE_BOOLEAN] = read_boolean, [PQ_RULE_INT32] = read_int32, [PQ_RULE_INT64] = read_int64,
      [PQ_RULE_DOUBLE] = read_double,   [PQ_RULE_TEXT] = read_text,   [PQ_RULE_BLOB] = read_blob,
  };
  source->vector = vector;
  source->values = vector->array.values;
  source->validity = vector->array.validity;
  if (vector->is_constant) {
    source->read = read_constant;
  } else if ((size_t)vector->rule.kind < PQ_COUNT(direct)) {
    source->read_value = direct[vector->rule.kind];
    source->read = source->validity ? read_nullable : source->read_value;
    bool is_string =
        is_of_scan && (vector->rule.kind == PQ_RULE_TEXT || vector->rule.kind == PQ_RULE_BLOB);
    const pq_array *array = &vector->array;
    bool is_long =
        is_string && (array->offsets[array->entry_count] - array->offsets[0]) / SHORTEST_LENT >=
                         array->entry_count;
    source->least_size = is_long ? SHORTEST_LENT : 0;
    if (is_string && source->values && vector->array.entry_count >= PREFETCH_ENTRIES) {
      source->read = read_from_dictionary;
    }
  } else if (is_small_decimal(&vector->rule)) {
    source->read_value = read_decimal;
    source->read = source->validity ? read_nullable : read_decimal;
  } else {
    source->read = vector->rule.kind == PQ_RULE_CELLS ? read_cell : read_converted;
  }
}

bool pq_read_url_copy(const pq_vector *vector, size_t slot, pq_string *out) {
  pq_array decoded = vector->array;
  if (!decoded.decoded_offsets) return false;
  decoded.offsets = decoded.decoded_offsets;
  decoded.bytes = decoded.decoded_bytes;
  uint32_t size = 0;
  out->bytes = pq_array_string(&decoded, slot, &size);
  out->size = size;
  prefetch_string(&decoded, slot, SHORTEST_LENT);
  return true;
}
