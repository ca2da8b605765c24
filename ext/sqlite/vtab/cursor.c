/* SQLite's own work on a row is the slowest stage of a scan, so nothing is decided here for each
 * row: when a run of rows arrives, every column in use is given the routine that serves it.
 *
 * SQLite may keep a text or a blob after its row is gone, so short ones are copied and long ones
 * are lent under a lease on their batch. A routine that sets no result gives NULL. */
#include "sqlite/vtab/cursor.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/workers.h"
#include "exec/ordered_lookup.h"
#include "exec/ordered_scan.h"
#include "scan/scan.h"
#include "sqlite/statements.h"
#include "sqlite/vtab/conditions.h"
#include "sqlite/vtab/index_plan.h"
#include "sqlite/vtab/lease.h"
#include "sqlite/vtab/loops.h"
#include "sqlite/vtab/vtab.h"
#include "sqlite/workarounds/redeclared.h"

#define COLD __attribute__((cold, noinline))

enum { PREFETCH_ROWS = 4, PREFETCH_ENTRIES = 1024 /* a smaller dictionary stays in the cache */ };

enum { SHORTEST_LENT = 128 };

/* A DISTINCT may have a LIMIT that SQLite does not tell of, so its first rows come from a scan. */
enum { DISTINCT_HEAD_ROWS = 4096 };

static const double POWERS_OF_TEN[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

typedef struct cell_source cell_source;

/* Set the result to slot `slot` of the source. */
typedef int (*cell_reader)(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                           size_t slot);

/* One of SQLite's columns, in the current run of rows. */
struct cell_source {
  cell_reader read;
  const uint8_t *values, *validity; /* the vector's, a load nearer */
  const pq_vector *vector;
  cell_reader read_value; /* where `read` only looks ahead, or for a null */
  uint32_t column;        /* its number in the table */
  uint32_t least_size;    /* SHORTEST_LENT if its strings are mostly long, so that all are lent: to
    copy    some would cost an allocation at each change */
  bool wanted;
  uint8_t url_copy;   /* a pq_url_mode: the decoded copy that scans are asked for */
  uint8_t fault_type; /* see pq_fault_type(); PQ_CELL_NULL unless its cells may be faults */
};

struct pq_cursor {
  sqlite3_vtab_cursor base;
  uint32_t row;          /* in `rows` */
  unsigned fork_count;   /* when the scan began */
  uint32_t usable_count; /* the table's, a load nearer */
  pq_rows rows;
  uint32_t length_limit;
  bool is_guarded;       /* some text must not be served: see sqlite/vtab/guards.h */
  bool is_fetching;      /* the cell being served is in no run's batch */
  bool is_in_head;       /* the scan ends after DISTINCT_HEAD_ROWS, and the engine gives the rest */
  bool needs_duplicates; /* more is read of a row than its plan names, so they may differ */

  /* Where the rows come from: one of these, or none before the first row and after the last. */
  pq_scan *scan;
  pq_feed *feed;     /* rows that are sorted, or a query's */
  pq_lookup *lookup; /* this one stays after the last row */

  const pq_lookup *pointed; /* whose `shown` run the sources point at; else NULL */
  uint32_t first_row;       /* in `rows`: a lookup finds only a part of a run */
  pq_loops loops;
  pq_loop *loop;            /* of the plan being run */
  pq_lease *lease;          /* on `rows`, once a string of theirs is lent */
  pq_cursor *next;          /* in the connection's list */
  uint64_t rows_finished;   /* in the runs before this one */
  pq_conditions conditions; /* of the scan */
  pq_scan_request request;  /* likewise, without its columns */

  /* The columns to read: by SQLite's numbers, and the same by the table's. They outlast a scan, so
   * an inner loop finds the columns past PQ_PLAN_COLUMNS only once. */
  uint32_t *wanted, *wanted_columns;
  uint32_t wanted_count;
  uint32_t known_count; /* so many of the loop's columns are among them */

  cell_source sources[]; /* by SQLite's column number */
};

static pq_vtab *vtab_of(const pq_cursor *cursor) { return (pq_vtab *)cursor->base.pVtab; }

static const pq_vtab_source *input_of(const pq_cursor *cursor) {
  return &vtab_of(cursor)->inputs[cursor->loops.input];
}

static COLD int fail(pq_cursor *cursor, pq_status status, const pq_error *error) {
  return pq_sqlite_report(status, error, &cursor->base.pVtab->zErrMsg);
}

static COLD int fail_inherited(pq_cursor *cursor) {
  pq_error error;
  return fail(cursor, pq_scan_fail_inherited(input_of(cursor)->table, &error), &error);
}

static COLD int fail_redeclared(pq_cursor *cursor) {
  pq_error error;
  return fail(cursor, pq_redeclared_refuse(vtab_of(cursor), &error), &error);
}

static void locate(const pq_cursor *cursor, int64_t *rowid, const char **path) {
  *rowid = pq_rows_rowid(&cursor->rows, cursor->row);
  *path = cursor->rows.path;
  if (cursor->feed && cursor->feed->locate)
    cursor->feed->locate(cursor->feed, cursor->row, rowid, path);
}

/* ---- Cells */

static COLD int fail_cell(pq_cursor *cursor, const cell_source *source, pq_status status,
                          pq_error *error) {
  int64_t rowid = 0;
  const char *path = NULL;
  locate(cursor, &rowid, &path);
  pq_error_prefix(error, "%s: column \"%s\", rowid %lld: ", path,
                  input_of(cursor)->table->columns[source->column].name, (long long)rowid);
  return fail(cursor, status, error);
}

static COLD int fail_length(pq_cursor *cursor, const cell_source *source, size_t size) {
  pq_error error;
  pq_error_set(&error, "string or blob too big: %zu bytes, where SQLite's length limit is %u", size,
               cursor->length_limit);
  return fail_cell(cursor, source, PQ_TOO_BIG, &error);
}

/* Rows are read in order and slowly, so the processor's own prefetching keeps these arrays warm. */
#define NUMBER_READER(name, type, set_result)                                             \
  static int name(pq_cursor *cursor, sqlite3_context *context, const cell_source *source, \
                  size_t slot) {                                                          \
    (void)cursor;                                                                         \
    type value;                                                                           \
    memcpy(&value, source->values + slot * sizeof value, sizeof value);                   \
    set_result(context, value);                                                           \
    return SQLITE_OK;                                                                     \
  }

NUMBER_READER(read_boolean, uint8_t, sqlite3_result_int64)
NUMBER_READER(read_int32, int32_t, sqlite3_result_int64)
NUMBER_READER(read_int64, int64_t, sqlite3_result_int64)
NUMBER_READER(read_double, double, sqlite3_result_double) /* SQLite makes a NaN NULL */

/* A large dictionary is read at random, and arrives in no cache. Ask for an entry's offsets some
 * rows before its bytes, and for those some rows before it is served. */
static int read_from_dictionary(pq_cursor *cursor, sqlite3_context *context,
                                const cell_source *source, size_t slot) {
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

static void end_lease(pq_cursor *cursor) {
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

static int read_text(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                     size_t slot) {
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&source->vector->array, slot, &size);
  if (size > cursor->length_limit) return fail_length(cursor, source, size);
  size_t weight = size | source->least_size;
  prefetch_string(&source->vector->array, slot, weight);
  sqlite3_result_text(context, (const char *)bytes, (int)size, pq_cursor_lend(cursor, weight));
  return SQLITE_OK;
}

static int read_blob(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                     size_t slot) {
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&source->vector->array, slot, &size);
  if (size > cursor->length_limit) return fail_length(cursor, source, size);
  size_t weight = size | source->least_size;
  prefetch_string(&source->vector->array, slot, weight);
  sqlite3_result_blob(context, bytes, (int)size, pq_cursor_lend(cursor, weight));
  return SQLITE_OK;
}

static int read_nullable(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                         size_t slot) {
  if (!(source->validity[slot >> 3] >> (slot & 7) & 1)) return SQLITE_OK;
  return source->read_value(cursor, context, source, slot);
}

static COLD int check_digits(pq_cursor *cursor, const cell_source *source, const uint8_t *text,
                             size_t size) {
  pq_error error;
  const pq_loop *loop = cursor->loop;
  const pq_guards *all[] = {&cursor->loops.guards, &loop->tests.guards,
                            cursor->lookup ? &loop->steady.guards : &cursor->conditions.guards};
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < PQ_COUNT(all); i++)
    status = pq_guards_check(all[i], vtab_of(cursor), source->column, text, size, &error);
  return status == PQ_OK ? SQLITE_OK : fail(cursor, status, &error);
}

static int read_converted(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                          size_t slot) {
  pq_value value;
  pq_error error;
  const pq_vector *vector = source->vector;
  pq_status status = pq_value_read(&vector->rule, &vector->array, slot, &value, &error);
  if (status != PQ_OK) return fail_cell(cursor, source, status, &error);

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
static int read_decimal(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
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

static COLD int fail_deferred(pq_cursor *cursor, const pq_cell *fault) {
  pq_error error;
  pq_error_set(&error, "%.*s", (int)fault->size - 1, (const char *)fault->bytes + 1);
  return fail(cursor, fault->bytes[0], &error);
}

static int read_cell(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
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

static int read_constant(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                         size_t slot) {
  (void)slot;
  return read_converted(cursor, context, source, 0);
}

/* Only the rows of a scan are lent, and worth looking ahead in. */
static void point_at(cell_source *source, const pq_vector *vector, bool is_of_scan) {
  static const cell_reader direct[] = {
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

static void want(pq_cursor *cursor, uint32_t index) {
  cell_source *source = &cursor->sources[index];
  if (source->wanted) return;
  source->wanted = true;
  cursor->wanted[cursor->wanted_count] = index;
  cursor->wanted_columns[cursor->wanted_count++] = source->column;
}

static int scan_rest(pq_cursor *cursor);
static int serve_duplicates(pq_cursor *cursor);

static COLD int fail_unplanned(pq_cursor *cursor, const cell_source *source) {
  pq_error error;
  pq_error_set(&error,
               "SQLite did not say that it would read this column, so it was not sorted: write + "
               "before a term of ORDER BY or GROUP BY");
  return fail_cell(cursor, source, PQ_UNSUPPORTED, &error);
}

/* A column that the rows do not have. The scan may end the run here, to read it from now on. */
static int read_unplanned(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                          size_t slot) {
  pq_error error;
  const pq_vector *vector = NULL;
  uint32_t index = (uint32_t)(source - cursor->sources);
  pq_loop_add_column(cursor->loop, index);
  if (!cursor->scan && cursor->rows.columns[source->column]) { /* a query's rows have them all */
    cell_source kept = {.column = source->column};
    point_at(&kept, cursor->rows.columns[source->column], false);
    return kept.read(cursor, context, &kept, slot);
  }
  if (cursor->loop->plan.order.is_taken) return fail_unplanned(cursor, source);
  if (!cursor->scan) {
    want(cursor, index);
    int code = cursor->lookup ? scan_rest(cursor) : serve_duplicates(cursor);
    return code == SQLITE_OK ? source->read(cursor, context, source, cursor->row) : code;
  }
  pq_status status = pq_scan_fetch(cursor->scan, &cursor->rows, source->column, PQ_URL_NONE,
                                   (uint32_t)slot, &vector, &error);
  if (status != PQ_OK) return fail(cursor, status, &error);
  want(cursor, index);
  cell_source cell = {.column = source->column};
  point_at(&cell, vector, true);
  cursor->is_fetching = true;
  int code = cell.read(cursor, context, &cell, 0);
  cursor->is_fetching = false;
  return code;
}

/* Here source->column is a pq_extra. */
static int read_extra(pq_cursor *cursor, sqlite3_context *context, const cell_source *source,
                      size_t slot) {
  (void)slot;
  int code = source->column == PQ_EXTRA_FILE ? serve_duplicates(cursor) : SQLITE_OK;
  if (code != SQLITE_OK) return code;
  int64_t rowid = 0;
  const char *text = NULL;
  locate(cursor, &rowid, &text);
  if (source->column == PQ_EXTRA_PATH)
    text = input_of(cursor)->query ? input_of(cursor)->text : input_of(cursor)->table->path;
  if (source->column == PQ_EXTRA_OPTIONS) text = input_of(cursor)->options;
  sqlite3_result_text(context, text, -1, SQLITE_TRANSIENT);
  return SQLITE_OK;
}

int pq_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  pq_cursor *cursor = (pq_cursor *)base;
  if ((uint32_t)index >= cursor->usable_count) return fail_redeclared(cursor);
  if (cursor->fork_count != pq_fork_count()) return fail_inherited(cursor);
  const cell_source *source = &cursor->sources[index];
  return source->read(cursor, context, source, cursor->row);
}

/* SQLite tells by rowid which rows a RIGHT JOIN or a side of an OR has seen. */
int pq_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  pq_cursor *cursor = (pq_cursor *)base;
  if (cursor->loops.result) pq_result_note_rowid(cursor->loops.result);
  if (cursor->feed && cursor->fork_count != pq_fork_count()) return fail_inherited(cursor);
  int code = cursor->loop->plan.order.is_distinct ? serve_duplicates(cursor) : SQLITE_OK;
  if (code != SQLITE_OK) return code;
  int64_t rowid = 0;
  const char *path = NULL;
  locate(cursor, &rowid, &path);
  *out = rowid;
  return SQLITE_OK;
}

/* ---- Cells that are percent-decoded in bulk */

static bool cell_equals(const pq_cursor *cursor, const cell_source *source, pq_string string) {
  if (!cursor->scan || source->read == read_unplanned) return false;
  const pq_vector *vector = source->vector;
  if (vector->rule.kind != PQ_RULE_TEXT && vector->rule.kind != PQ_RULE_BLOB) return false;
  if (vector->is_constant || !pq_bit_is_set(source->validity, cursor->row)) return false;
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&vector->array, cursor->row, &size);
  return size == string.size && (bytes == string.bytes || memcmp(bytes, string.bytes, size) == 0);
}

static bool read_decoded(const pq_vector *vector, size_t slot, pq_string *out) {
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

/* If this fails the scan still goes on from the next row, and reports any fault that lasts. */
static COLD bool start_decoding(pq_cursor *cursor, cell_source *source, pq_url_mode mode,
                                pq_string *out) {
  source->url_copy = (uint8_t)mode;
  cursor->needs_duplicates = true; /* decoding in bulk is likely to save more */
  if (input_of(cursor)->table->columns[source->column].is_url_decoded) return false;
  pq_error error;
  const pq_vector *vector = NULL;
  pq_status status = pq_scan_fetch(cursor->scan, &cursor->rows, source->column, mode, cursor->row,
                                   &vector, &error);
  return status == PQ_OK && read_decoded(vector, 0, out);
}

pq_cursor *pq_cursor_find_decoded(pq_cursor *first, pq_string encoded, pq_url_mode mode,
                                  pq_string *out) {
  pq_cursor *new_cursor = NULL;
  cell_source *new_source = NULL;
  for (pq_cursor *cursor = first; cursor; cursor = cursor->next) {
    for (uint32_t i = 0; cursor->row < cursor->rows.count && i < cursor->wanted_count; i++) {
      cell_source *source = &cursor->sources[cursor->wanted[i]];
      if (source->url_copy == mode) {
        if (!cell_equals(cursor, source, encoded)) continue;
        if (read_decoded(source->vector, cursor->row, out)) return cursor;
      } else if (!source->url_copy && !new_source && cell_equals(cursor, source, encoded)) {
        new_cursor = cursor;
        new_source = source;
      }
    }
  }
  return new_source && start_decoding(new_cursor, new_source, mode, out) ? new_cursor : NULL;
}

/* ---- Rows */

static void read_stats(const sqlite3_vtab_cursor *base, pq_stats *out) {
  const pq_cursor *cursor = (const pq_cursor *)base;
  if (cursor->feed) {
    cursor->feed->stats(cursor->feed, out);
  } else if (cursor->scan) {
    pq_scan_stats(cursor->scan, out);
    out->scans += cursor->loop->repeat.stats.scans;
  } else if (cursor->loops.result) {
    pq_result_stats(cursor->loops.result, out);
  } else {
    pq_repeat_stats(&cursor->loop->repeat, out);
  }
  out->rows_returned = cursor->rows_finished;
  if (cursor->rows.count > 0) out->rows_returned += cursor->row + 1 - cursor->first_row;
}

static void close_source(pq_cursor *cursor) {
  end_lease(cursor);
  if (cursor->feed) cursor->feed->close(cursor->feed);
  if (cursor->scan) {
    pq_stats stats;
    pq_scan_stats(cursor->scan, &stats);
    pq_repeat_charge(&cursor->loop->repeat, &stats);
  }
  pq_scan_close(cursor->scan);
  cursor->feed = NULL;
  cursor->scan = NULL;
  cursor->is_in_head = false;
}

static void end_scan(pq_cursor *cursor) {
  pq_connection_unfollow(vtab_of(cursor)->connection, &cursor->base);
  if (!cursor->lookup) {
    close_source(cursor);
    pq_conditions_clear(&cursor->conditions);
  }
  cursor->lookup = NULL;
  cursor->rows.count = cursor->row = cursor->first_row = 0;
  cursor->rows_finished = 0;
}

static void point_at_rows(pq_cursor *cursor) {
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    cell_source *source = &cursor->sources[cursor->wanted[i]];
    const pq_vector *vector = cursor->rows.columns[source->column];
    if (vector) {
      point_at(source, vector, cursor->scan != NULL);
    } else {
      source->read = read_unplanned;
    }
  }
  cursor->pointed = cursor->lookup;
}

static int next_found(pq_cursor *cursor) {
  pq_error error;
  pq_found found;
  pq_lookup *lookup = cursor->lookup;
  cursor->rows_finished += cursor->rows.count - cursor->first_row;
  cursor->rows.count = cursor->first_row = 0;
  pq_status status = pq_lookup_next(lookup, &found, &error);
  if (status == PQ_OK) status = pq_conditions_check(&cursor->loop->tests, &error);
  if (status != PQ_OK) return fail(cursor, status, &error);
  if (!found.run) return SQLITE_OK;
  if (cursor->pointed != lookup || lookup->shown != found.run) {
    cursor->rows = pq_run_show(&lookup->store->shape, found.run);
    lookup->shown = found.run;
    point_at_rows(cursor);
  }
  cursor->row = cursor->first_row = found.start;
  cursor->rows.count = found.end;
  return SQLITE_OK;
}

static pq_status restart_at(pq_cursor *cursor, int64_t rowid, pq_error *error);

static pq_status fetch_rows(pq_cursor *cursor, pq_error *error) {
  pq_rows *rows = &cursor->rows;
  pq_status status = PQ_OK;
  if (cursor->is_in_head && cursor->rows_finished == DISTINCT_HEAD_ROWS) {
    cursor->needs_duplicates |= !pq_order_plan_may_drop_duplicates(vtab_of(cursor));
    status = restart_at(cursor, pq_rows_rowid(rows, rows->count - 1) + 1, error);
  }
  if (status != PQ_OK) return status;
  status = cursor->feed ? cursor->feed->next(cursor->feed, rows, error)
                        : pq_scan_next(cursor->scan, rows, error);
  if (cursor->is_in_head)
    rows->count = PQ_MIN(rows->count, DISTINCT_HEAD_ROWS - (uint32_t)cursor->rows_finished);
  if (status != PQ_OK && cursor->loop->plan.order.is_taken && cursor->rows_finished == 0)
    return pq_order_plan_retreat(vtab_of(cursor), status);
  return status == PQ_OK ? pq_conditions_check(&cursor->conditions, error) : status;
}

static __attribute__((noinline)) int next_rows(pq_cursor *cursor) {
  if (cursor->lookup) return next_found(cursor);
  if (!cursor->scan && !cursor->feed) return SQLITE_OK;
  pq_error error;
  end_lease(cursor);
  cursor->rows_finished += cursor->rows.count;
  cursor->row = 0;
  pq_status status = fetch_rows(cursor, &error);
  if (status != PQ_OK || cursor->rows.count == 0) {
    cursor->rows.count = 0;
    end_scan(cursor);
    return pq_sqlite_report(status, &error, &cursor->base.pVtab->zErrMsg);
  }
  point_at_rows(cursor);
  return SQLITE_OK;
}

int pq_cursor_next(sqlite3_vtab_cursor *base) {
  pq_cursor *cursor = (pq_cursor *)base;
  return ++cursor->row < cursor->rows.count ? SQLITE_OK : next_rows(cursor);
}

int pq_cursor_eof(sqlite3_vtab_cursor *base) { return ((pq_cursor *)base)->rows.count == 0; }

/* ---- Scans */

/* The table may be one that an earlier statement left, for a path in another letter case. */
static pq_status check_spelling(const pq_vtab *vtab, pq_error *error) {
  const char *path = vtab->inputs[0].table->path;
  bool spelt = false;
  pq_status status = pq_statements_spell(vtab->connection->db, path, &spelt, error);
  return status != PQ_OK || spelt ? status : pq_vtab_refuse_spelling(path, error);
}

static bool has_usable_columns(const pq_cursor *cursor, const pq_index_plan *plan) {
  int last = -1;
  for (uint32_t i = 0; i < plan->order.term_count; i++)
    last = PQ_MAX(last, plan->order.terms[i].iColumn);
  for (uint32_t i = 0; i < plan->terms.count; i++) last = PQ_MAX(last, plan->terms.items[i].column);
  return last < (int)cursor->usable_count;
}

/* Make the plan the cursor's own, unless it is. */
static pq_status enter_loop(pq_cursor *cursor, pq_loop *loop, pq_error *error) {
  if (cursor->loop == loop) return PQ_OK;
  const pq_vtab *vtab = vtab_of(cursor);
  const pq_index_plan *plan = &loop->plan;
  if (plan->input < 0) return pq_vtab_advise_create(vtab, PQ_NO_ARGUMENTS, error);
  if (!has_usable_columns(cursor, plan)) return pq_redeclared_refuse(vtab, error);
  if (vtab->kind == PQ_VTAB_FILE && loop->starts == 0) {
    pq_status status = check_spelling(vtab, error);
    if (status != PQ_OK) return status;
  }
  cursor->length_limit = (uint32_t)sqlite3_limit(vtab->connection->db, SQLITE_LIMIT_LENGTH, -1);
  cursor->loop = loop;
  cursor->known_count = 0;
  return PQ_OK;
}

static pq_status open_scan(pq_cursor *cursor, pq_scan_request request, pq_error *error) {
  uint8_t *url_copies = pq_calloc(request.table->column_count, 1);
  if (!url_copies) return pq_no_memory(error);
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    url_copies[cursor->wanted_columns[i]] = cursor->sources[cursor->wanted[i]].url_copy;
  }
  request.columns = cursor->wanted_columns;
  request.column_count = cursor->wanted_count;
  request.url_copies = url_copies;
  pq_scan *scan = NULL;
  pq_status status = pq_scan_open(&request, &scan, error);
  pq_free(url_copies);
  if (status == PQ_OK) cursor->scan = scan;
  return status;
}

static pq_status open_ordered(pq_cursor *cursor, const pq_scan_order *order, uint64_t expected,
                              pq_error *error) {
  pq_scan_request request = cursor->request;
  request.columns = cursor->wanted_columns;
  request.column_count = cursor->wanted_count;
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    cell_source *source = &cursor->sources[cursor->wanted[i]];
    source->fault_type = (uint8_t)pq_fault_type(&request.table->columns[source->column]);
  }
  return pq_ordered_scan_open(&request, order, expected, &cursor->loop->repeat, &cursor->feed,
                              error);
}

/* For a DISTINCT: read on from this rowid, without duplicates unless they are needed. */
static pq_status restart_at(pq_cursor *cursor, int64_t rowid, pq_error *error) {
  close_source(cursor);
  if (!pq_conditions_start_at(&cursor->conditions, rowid)) return pq_no_memory(error);
  cursor->request.conditions = cursor->conditions.items;
  cursor->request.condition_count = cursor->conditions.count;
  if (cursor->needs_duplicates || cursor->wanted_count == 0)
    return open_scan(cursor, cursor->request, error);
  return open_ordered(cursor, &(pq_scan_order){0}, PQ_NO_LIMIT, error);
}

/* Go on with a scan that starts with the current row, which has this rowid. */
static int resume(pq_cursor *cursor, int64_t rowid) {
  cursor->lookup = NULL;
  cursor->rows.count = cursor->row - cursor->first_row;
  cursor->first_row = 0;
  int code = next_rows(cursor);
  if (code != SQLITE_OK || (cursor->rows.count > 0 && pq_rows_rowid(&cursor->rows, 0) == rowid))
    return code;
  pq_error error;
  pq_error_set(&error, "%s: the file changed between two scans of one statement",
               input_of(cursor)->table->path);
  return fail(cursor, PQ_IO, &error);
}

/* SQLite is about to read what the engine did not compare, such as the rowid. It has not done so
 * for any earlier row, and so would not have for their duplicates. But from here on it needs all.
 */
static int serve_duplicates(pq_cursor *cursor) {
  if (!cursor->loop->plan.order.is_distinct) return SQLITE_OK;
  cursor->needs_duplicates = true;
  if (!cursor->feed) return SQLITE_OK;
  int64_t rowid = 0;
  const char *path = NULL;
  locate(cursor, &rowid, &path);
  pq_error error;
  pq_status status = restart_at(cursor, rowid, &error);
  if (status == PQ_OK) return resume(cursor, rowid);
  end_scan(cursor);
  return fail(cursor, status, &error);
}

/* Kept rows cannot fetch a column that they lack, so a scan takes over at the current row. */
static COLD int scan_rest(pq_cursor *cursor) {
  pq_error error;
  pq_scan_request request;
  int64_t rowid = pq_rows_rowid(&cursor->rows, cursor->row);
  pq_status status = pq_loops_request_rest(&cursor->loops, cursor->loop, vtab_of(cursor), rowid,
                                           &cursor->conditions, &request, &error);
  if (status == PQ_OK) status = open_scan(cursor, request, &error);
  return status == PQ_OK ? resume(cursor, rowid) : fail(cursor, status, &error);
}

/* `kept` may have the rows already, if they are to be sorted. */
static pq_status start_scan(pq_cursor *cursor, pq_lookup *kept, int count,
                            sqlite3_value **arguments, pq_error *error) {
  const pq_vtab *vtab = vtab_of(cursor);
  pq_loop *loop = cursor->loop;
  const pq_order_plan *plan = &loop->plan.order;
  pq_status status = pq_loops_request(&cursor->loops, loop, vtab, arguments, &cursor->conditions,
                                      &cursor->request, error);
  if (status != PQ_OK) return status;
  cursor->is_in_head = plan->is_distinct && !cursor->needs_duplicates;
  if (!plan->is_taken) return open_scan(cursor, cursor->request, error);
  pq_scan_order order = pq_order_plan_terms(plan, vtab);
  if (kept) {
    status = pq_ordered_lookup_open(&loop->repeat, &order, cursor->request.settings.host_memory,
                                    &cursor->feed, error);
  }
  if (status != PQ_OK || cursor->feed) return status;
  return open_ordered(cursor, &order, pq_order_plan_size(plan, arguments + count), error);
}

static pq_status start_rows(pq_cursor *cursor, int count, sqlite3_value **arguments,
                            pq_error *error) {
  pq_lookup *kept = NULL;
  pq_status status = pq_loops_start(&cursor->loops, cursor->loop, vtab_of(cursor), arguments, &kept,
                                    &cursor->feed, error);
  for (; cursor->known_count < cursor->loop->column_count; cursor->known_count++) {
    want(cursor, cursor->loop->columns[cursor->known_count]);
    cursor->pointed = NULL;
  }
  if (status != PQ_OK || cursor->feed) return status;
  if (!kept || cursor->loop->plan.order.is_taken)
    return start_scan(cursor, kept, count, arguments, error);
  cursor->lookup = kept;
  return PQ_OK;
}

/* A call's arguments are literals, which xBestIndex has already turned into an input. */
int pq_cursor_filter(sqlite3_vtab_cursor *base, int plan_number, const char *plan_text, int count,
                     sqlite3_value **arguments) {
  pq_cursor *cursor = (pq_cursor *)base;
  pq_connection *connection = vtab_of(cursor)->connection;
  pq_error error;
  pq_connection_follow(connection, NULL, NULL); /* the last scan's counters need no copy */
  end_scan(cursor);
  cursor->fork_count = pq_fork_count();
  pq_connection_scan_started(connection);
  pq_loop *loop = pq_loops_find(&cursor->loops, vtab_of(cursor), plan_number, plan_text);
  if (!loop) return SQLITE_NOMEM;
  pq_status status = enter_loop(cursor, loop, &error);
  if (status == PQ_OK) status = start_rows(cursor, count, arguments, &error);
  if (status != PQ_OK) return fail(cursor, status, &error);
  cursor->is_guarded = cursor->loops.guards.count > 0 || cursor->conditions.guards.count > 0 ||
                       loop->steady.guards.count > 0 || loop->tests.guards.count > 0;
  pq_connection_follow(connection, base, read_stats);
  return next_rows(cursor);
}

int pq_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  pq_vtab *vtab = (pq_vtab *)base;
  size_t count = vtab->column_count;
  pq_cursor *cursor =
      pq_calloc(1, sizeof *cursor + count * (sizeof *cursor->sources + 2 * sizeof(uint32_t)));
  if (!cursor) return SQLITE_NOMEM;
  cursor->usable_count = vtab->usable_count;
  cursor->wanted = (uint32_t *)(void *)(cursor->sources + count);
  cursor->wanted_columns = cursor->wanted + count;
  for (uint32_t i = 0; i < count; i++) {
    cell_source *source = &cursor->sources[i];
    pq_extra extra = pq_vtab_column(vtab, i, &source->column);
    source->read = extra == PQ_EXTRA_NONE ? read_unplanned : read_extra;
    if (extra != PQ_EXTRA_NONE) source->column = extra;
  }
  pq_loops_open(&cursor->loops, vtab);
  vtab->open_cursors++;
  cursor->next = vtab->connection->cursors;
  vtab->connection->cursors = cursor;
  *out = &cursor->base;
  return SQLITE_OK;
}

int pq_cursor_close(sqlite3_vtab_cursor *base) {
  pq_cursor *cursor = (pq_cursor *)base;
  pq_vtab *vtab = vtab_of(cursor);
  end_scan(cursor);
  pq_conditions_free(&cursor->conditions);
  pq_cursor **link = &vtab->connection->cursors;
  while (*link != cursor) link = &(*link)->next;
  *link = cursor->next;
  pq_cursor *newest = vtab->connection->cursors;
  bool has_successor = newest && newest != cursor->next && vtab_of(newest) == vtab;
  pq_loops_close(&cursor->loops, has_successor ? &newest->loops : NULL);
  pq_vtab_cursor_closed(vtab);
  pq_free(cursor);
  return SQLITE_OK;
}
