#include "sqlite/functions/listing.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/mix.h"
#include "format/footers_ahead.h"
#include "io/paths.h"
#include "sqlite/connection.h"
#include "sqlite/statements.h"
#include "sqlite/vtab/source.h"

/* The arguments come first, so that their numbers are the same in every listing. */
enum { ARGUMENT_COLUMN, FILE_NAME_COLUMN, OPTIONS_COLUMN = FILE_NAME_COLUMN, FIRST_OWN_COLUMN };
#define ARGUMENT_NAME "parquet_gpu_path"
enum { PLAN_WITHOUT_PATH, PLAN_WITH_PATH };

typedef struct listing_table {
  sqlite3_vtab base;
  const pq_listing *listing;
  pq_connection *connection;
  struct listing_cursor *fresh; /* the newest cursor, until it is filtered or closed */
} listing_table;

/* The plan that a cursor ran first, which is an OR's first side, and the argument whose rows count
 * from 1. */
typedef struct first_side {
  const char *plan; /* only compared */
  uint64_t hash;
  bool has_read_text, may_be_in_or;
} first_side;

typedef struct listing_cursor {
  sqlite3_vtab_cursor base;
  first_side first;
  char *argument;
  uint64_t row, row_count; /* of the file or the table; they are equal only at the end */
  sqlite3_int64 rowid;

  /* For a listing of files. */
  pq_paths paths;
  uint32_t next_path;
  uint32_t asked; /* see format/footers_ahead.h */
  pq_file *file;

  /* For a listing of a table. */
  pq_vtab_source *source;
  pq_column_description *descriptions;
} listing_cursor;

void pq_result_constant(sqlite3_context *context, const char *text) {
  if (text) sqlite3_result_text(context, text, -1, SQLITE_STATIC);
}

void pq_result_built(sqlite3_context *context, sqlite3_str *text) {
  int code = sqlite3_str_errcode(text);
  int size = sqlite3_str_length(text);
  if (code == SQLITE_OK) {
    sqlite3_result_text(context, size ? sqlite3_str_value(text) : "", size, SQLITE_TRANSIENT);
  } else if (code == SQLITE_TOOBIG) {
    sqlite3_result_error_toobig(context);
  } else {
    sqlite3_result_error_nomem(context);
  }
  sqlite3_free(sqlite3_str_finish(text));
}

void pq_result_literal(sqlite3_context *context, pq_literal value) {
  if (value.type == PQ_VALUE_INTEGER) {
    sqlite3_result_int64(context, value.integer);
  } else if (value.type == PQ_VALUE_REAL) {
    sqlite3_result_double(context, value.real);
  } else if (value.type == PQ_VALUE_TEXT) {
    sqlite3_result_text(context, (const char *)value.bytes, (int)value.size, SQLITE_TRANSIENT);
  } else if (value.type == PQ_VALUE_BLOB) {
    sqlite3_result_blob(context, value.bytes, (int)value.size, SQLITE_TRANSIENT);
  }
}

/* ---- The cursor */

static const pq_listing *listing_of(const listing_cursor *cursor) {
  return ((const listing_table *)cursor->base.pVtab)->listing;
}

static void clear(listing_cursor *cursor) {
  pq_file_release(cursor->file);
  pq_paths_free(&cursor->paths);
  pq_descriptions_free(cursor->descriptions, cursor->source ? cursor->source->column_count : 0);
  pq_vtab_source_release(cursor->source);
  pq_free(cursor->argument);
  *cursor = (listing_cursor){.base = cursor->base, .first = cursor->first};
}

static pq_status take_argument(listing_cursor *cursor, sqlite3_value *value, pq_error *error) {
  const char *name = listing_of(cursor)->name;
  if (!value) {
    return pq_fail(error, PQ_INVALID, "%s needs a path, as in %s('orders.parquet')", name, name);
  }
  if (sqlite3_value_type(value) == SQLITE_NULL) {
    return pq_fail(error, PQ_INVALID, "%s: the path is NULL", name);
  }
  const char *path = (const char *)sqlite3_value_text(value);
  size_t size = (size_t)sqlite3_value_bytes(value);
  if (!path) return pq_no_memory(error);
  if (size == 0) return pq_fail(error, PQ_INVALID, "%s: the path is empty", name);
  if (strlen(path) != size) return pq_fail(error, PQ_INVALID, "%s: the path holds a NUL", name);
  cursor->argument = pq_strdup(path);
  return cursor->argument ? PQ_OK : pq_no_memory(error);
}

static pq_connection *connection_of(const listing_cursor *cursor) {
  return ((const listing_table *)cursor->base.pVtab)->connection;
}

static const pq_roots *roots_of(const listing_cursor *cursor) {
  return &connection_of(cursor)->settings.roots;
}

static pq_watch watch_of(const listing_cursor *cursor) {
  return (pq_watch){.interrupted = pq_connection_interrupted, .context = connection_of(cursor)};
}

static pq_status open_file(listing_cursor *cursor, uint32_t index, const pq_watch *watch,
                           pq_error *error) {
  if (index == 0) cursor->asked = 0;
  pq_footers_ahead_advance(&cursor->paths, index, roots_of(cursor),
                           connection_of(cursor)->settings.host_memory, 0, &cursor->asked);
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = watch});
  pq_status status = pq_file_open(&cursor->paths, index, roots_of(cursor), 0, &cursor->file, error);
  (void)pq_interrupt_set(before);
  return status;
}

/* Go to the first row of the next file that has any. */
static pq_status next_file(listing_cursor *cursor, pq_error *error) {
  pq_watch watch = watch_of(cursor);
  cursor->row = cursor->row_count = 0;
  do {
    pq_file_release(cursor->file);
    cursor->file = NULL;
    if (cursor->next_path == cursor->paths.count) return PQ_OK;
    uint32_t index = cursor->next_path++;
    pq_status status = index > 0 ? pq_watch_check(&watch, error) : PQ_OK;
    if (status == PQ_OK) status = open_file(cursor, index, &watch, error);
    if (status != PQ_OK) return status;
    cursor->row_count = listing_of(cursor)->count_rows(cursor->file);
  } while (cursor->row_count == 0);
  return PQ_OK;
}

/* `value` has the options, or is NULL. */
static pq_status describe_table(listing_cursor *cursor, sqlite3_value *value, pq_error *error) {
  const char *name = listing_of(cursor)->name;
  if (value && sqlite3_value_type(value) == SQLITE_NULL)
    return pq_fail(error, PQ_INVALID, "%s: the options are NULL", name);
  const char *options = value ? (const char *)sqlite3_value_text(value) : "";
  if (!options) return pq_no_memory(error);
  if (value && strlen(options) != (size_t)sqlite3_value_bytes(value))
    return pq_fail(error, PQ_INVALID, "%s: the options hold a NUL", name);

  pq_connection *connection = connection_of(cursor);
  pq_watch watch = watch_of(cursor);
  watch.warn = pq_connection_warn;
  pq_status status =
      pq_vtab_source_open(connection, cursor->argument, options, NULL, &cursor->source, error);
  if (status == PQ_OK) {
    status = pq_table_describe(cursor->source->table, connection->settings.threads, &watch,
                               &cursor->descriptions, error);
  }
  if (status == PQ_OK) cursor->row_count = cursor->source->column_count;
  return status;
}

/* A first side with an IN takes several paths in turn, just as a join's inner loop does. */
static bool may_be_in_or(listing_cursor *cursor) {
  sqlite3 *db = connection_of(cursor)->db;
  first_side *first = &cursor->first;
  if (!first->has_read_text)
    first->may_be_in_or = pq_statements_name(db, ARGUMENT_NAME) && pq_statements_name(db, "or");
  first->has_read_text = true;
  return first->may_be_in_or;
}

/* Rows count from 1. But SQLite merges the sides of an OR by rowid, so there each path must have
 * rowids of its own. */
static sqlite3_int64 first_rowid(listing_cursor *cursor, const char *plan) {
  uint64_t hash = pq_mix_bytes(0, cursor->argument, strlen(cursor->argument));
  const char *options = cursor->source ? cursor->source->options : "";
  if (*options) hash = pq_mix_bytes(hash, options, strlen(options));
  first_side *first = &cursor->first;
  if (!first->plan) *first = (first_side){.plan = plan, .hash = hash};
  if (hash != first->hash && first->plan == plan && !may_be_in_or(cursor)) first->hash = hash;
  return hash == first->hash ? 1 : (sqlite3_int64)(hash >> 2);
}

static pq_status list_files(listing_cursor *cursor, pq_error *error) {
  pq_watch watch = watch_of(cursor);
  pq_search search = {.roots = roots_of(cursor), .table_log = PQ_TABLE_LOG_IGNORE, .watch = &watch};
  pq_status status = pq_locator_parse(cursor->argument, &search.locator, error);
  if (status == PQ_OK) status = pq_paths_find(&search, &cursor->paths, error);
  pq_locator_free(&search.locator);
  return status == PQ_OK ? next_file(cursor, error) : status;
}

static int filter(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count,
                  sqlite3_value **arguments) {
  listing_cursor *cursor = (listing_cursor *)base;
  pq_error error;
  ((listing_table *)base->pVtab)->fresh = NULL;
  clear(cursor);
  pq_status status = take_argument(cursor, plan == PLAN_WITH_PATH ? arguments[0] : NULL, &error);
  if (status == PQ_OK) {
    status = listing_of(cursor)->describe
                 ? describe_table(cursor, count > 1 ? arguments[1] : NULL, &error)
                 : list_files(cursor, &error);
  }
  if (status == PQ_OK) cursor->rowid = first_rowid(cursor, plan_text);
  return pq_sqlite_report(status, &error, &base->pVtab->zErrMsg);
}

static int next_row(sqlite3_vtab_cursor *base) {
  listing_cursor *cursor = (listing_cursor *)base;
  pq_error error;
  cursor->rowid++;
  if (++cursor->row < cursor->row_count || cursor->source) return SQLITE_OK;
  return pq_sqlite_report(next_file(cursor, &error), &error, &base->pVtab->zErrMsg);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
  const listing_cursor *cursor = (const listing_cursor *)base;
  return cursor->row == cursor->row_count;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const listing_cursor *cursor = (const listing_cursor *)base;
  const pq_vtab_source *source = cursor->source;
  if (column < FIRST_OWN_COLUMN) {
    const char *second = source ? source->options : cursor->file->path;
    sqlite3_result_text(context, column == ARGUMENT_COLUMN ? cursor->argument : second, -1,
                        SQLITE_TRANSIENT);
  } else if (source) {
    listing_of(cursor)->describe(context, &source->columns[cursor->row],
                                 &cursor->descriptions[cursor->row], column - FIRST_OWN_COLUMN);
  } else {
    listing_of(cursor)->read(context, cursor->file, cursor->row, column - FIRST_OWN_COLUMN);
  }
  return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  *out = ((const listing_cursor *)base)->rowid;
  return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
  const listing_table *own = (listing_table *)table;
  pq_error error;
  pq_status status =
      pq_statements_check_reader(own->connection->db, NULL, own->listing->name, &error);
  if (status != PQ_OK) return pq_sqlite_report(status, &error, &table->zErrMsg);
  listing_cursor *cursor = pq_calloc(1, sizeof *cursor);
  if (!cursor) return SQLITE_NOMEM;
  ((listing_table *)table)->fresh = cursor;
  *out = &cursor->base;
  return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  listing_table *table = (listing_table *)base->pVtab;
  /* Older SQLite opens a new cursor for each side of an OR, and at once closes the last. */
  if (table->fresh) table->fresh->first = ((listing_cursor *)base)->first;
  table->fresh = NULL;
  clear((listing_cursor *)base);
  pq_connection_cursor_closed(connection_of((listing_cursor *)base));
  pq_free(base);
  return SQLITE_OK;
}

/* ---- The table */

/* SQLite adds an argument after the constraints of the WHERE clause, so it is the last. Gives its
 * number, or -1. */
static int find_argument(const sqlite3_index_info *info, int column) {
  int i = info->nConstraint - 1;
  while (i >= 0 && (info->aConstraint[i].iColumn != column ||
                    info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ))
    i--;
  return i;
}

/* The absence of a path is no error yet, since SQLite also asks about each side of an OR without
 * it. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info) {
  const listing_table *table = (listing_table *)base;
  table->connection->binding.left_tables = false; /* as in any prepare */
  info->idxNum = PLAN_WITHOUT_PATH;
  info->estimatedCost = 1e300;
  int last = table->listing->describe ? OPTIONS_COLUMN : ARGUMENT_COLUMN;
  for (int column = ARGUMENT_COLUMN; column <= last; column++) {
    int i = find_argument(info, column);
    if (i < 0) break;
    if (!info->aConstraint[i].usable) return SQLITE_CONSTRAINT;
    info->aConstraintUsage[i].argvIndex = column + 1;
    info->aConstraintUsage[i].omit = 1;
    info->idxNum = PLAN_WITH_PATH;
    info->estimatedCost = 1000; /* opening a file */
  }
  info->idxStr = sqlite3_mprintf("%s", ""); /* its address tells one plan from another */
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int connect_table(sqlite3 *db, void *data, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
  (void)count, (void)arguments, (void)message;
  const pq_listing *listing = data;
  char *sql = sqlite3_mprintf(
      "CREATE TABLE x(" ARGUMENT_NAME " TEXT HIDDEN,%s%s)",
      listing->describe ? "parquet_gpu_options TEXT HIDDEN" : "file_name TEXT", listing->columns);
  int code = sql ? sqlite3_declare_vtab(db, sql) : SQLITE_NOMEM;
  sqlite3_free(sql);
  if (code == SQLITE_OK) code = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
  if (code != SQLITE_OK) return code;

  listing_table *table = pq_calloc(1, sizeof *table);
  pq_error error;
  if (!table || pq_connection_open(db, &table->connection, &error) != PQ_OK) {
    pq_free(table);
    return SQLITE_NOMEM;
  }
  pq_connection_table_connected(table->connection);
  table->listing = listing;
  *out = &table->base;
  return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
  pq_connection *connection = ((listing_table *)table)->connection;
  pq_connection_table_disconnected(connection);
  pq_connection_release(connection);
  sqlite3_free(table->zErrMsg);
  pq_free(table);
  return SQLITE_OK;
}

int pq_listings_register(sqlite3 *db) {
  static const sqlite3_module methods = {
      .xConnect = connect_table,
      .xBestIndex = choose_plan,
      .xDisconnect = disconnect_table,
      .xOpen = open_cursor,
      .xClose = close_cursor,
      .xFilter = filter,
      .xNext = next_row,
      .xEof = is_at_end,
      .xColumn = read_column,
      .xRowid = read_rowid,
  };
  static const pq_listing *const listings[] = {&pq_files_listing, &pq_schema_listing,
                                               &pq_metadata_listing, &pq_describe_listing, NULL};
  int code = SQLITE_OK;
  for (size_t i = 0; code == SQLITE_OK && listings[i]; i++) {
    code = sqlite3_create_module(db, listings[i]->name, &methods, (void *)listings[i]);
  }
  return code;
}
