/* A virtual table with the columns of the orders set that does no work: what SQLite itself costs.
 *
 *   .load ./idle_orders
 *   CREATE VIRTUAL TABLE temp.orders USING idle_orders(64000000);
 *
 * Its rows repeat a short cycle made in advance. The values are spread like the real ones, since
 * sorting and grouping take longer or shorter by them. */
#include <sqlite3ext.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

SQLITE_EXTENSION_INIT1

enum { CYCLE = 4096, INTEGERS = 3, REALS = 2, TEXTS = 4, TEXT_SIZE = 56 };

typedef struct idle_table {
  sqlite3_vtab base;
  int64_t row_count;
  int64_t integers[INTEGERS][CYCLE];
  double reals[REALS][CYCLE];
  uint8_t lengths[TEXTS][CYCLE];
  char texts[TEXTS][CYCLE][TEXT_SIZE];
} idle_table;

typedef struct idle_cursor {
  sqlite3_vtab_cursor base;
  int64_t rows_left;
} idle_cursor;

/* A number below `limit`, from a linear congruential generator. */
static int draw(uint64_t *state, int limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int)((*state >> 33) % (uint64_t)limit);
}

static void fill_row(idle_table *table, int row, uint64_t *state) {
  static const char *const modes[] = {"AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"};
  table->integers[0][row] = (int64_t)draw(state, 1 << 30) << 10;
  table->integers[1][row] = draw(state, 2000000);
  table->integers[2][row] = 1 + draw(state, 50);
  table->reals[0][row] = (1 + draw(state, 10000000)) / 100.0;
  table->reals[1][row] = draw(state, 11) / 100.0;

  int day = draw(state, 7 * 12 * 28);
  sqlite3_snprintf(TEXT_SIZE, table->texts[0][row], "%d-%02d-%02d", 1992 + day / (12 * 28),
                   1 + day / 28 % 12, 1 + day % 28);
  sqlite3_snprintf(TEXT_SIZE, table->texts[1][row], "%c", "ANR"[draw(state, 3)]);
  sqlite3_snprintf(TEXT_SIZE, table->texts[2][row], "%s", modes[draw(state, 7)]);
  char *note = table->texts[3][row];
  for (int words = 2 + draw(state, 6); words > 0; words--) {
    int used = (int)strlen(note);
    sqlite3_snprintf(TEXT_SIZE - used, note + used, "%sw%dx", used ? " " : "", draw(state, 2000));
  }
  for (int i = 0; i < TEXTS; i++) table->lengths[i][row] = (uint8_t)strlen(table->texts[i][row]);
}

static int idle_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **error) {
  (void)context;
  char *end = NULL;
  int64_t row_count = count == 4 ? strtoll(arguments[3], &end, 10) : -1;
  if (row_count < 0 || *end) {
    *error = sqlite3_mprintf("idle_orders takes one argument, the number of rows");
    return SQLITE_ERROR;
  }
  int status = sqlite3_declare_vtab(
      db,
      "CREATE TABLE x(id INTEGER, part INTEGER, quantity INTEGER, price REAL, discount REAL,"
      " shipped TEXT, flag TEXT, mode TEXT, note TEXT)");
  if (status != SQLITE_OK) return status;

  idle_table *table = sqlite3_malloc64(sizeof *table);
  if (!table) return SQLITE_NOMEM;
  memset(table, 0, sizeof *table);
  table->row_count = row_count;
  uint64_t state = 1;
  for (int row = 0; row < CYCLE; row++) fill_row(table, row, &state);
  *out = &table->base;
  return SQLITE_OK;
}

static int idle_disconnect(sqlite3_vtab *table) {
  sqlite3_free(table);
  return SQLITE_OK;
}

static int idle_best_index(sqlite3_vtab *table, sqlite3_index_info *plan) {
  plan->estimatedRows = ((idle_table *)table)->row_count;
  plan->estimatedCost = (double)plan->estimatedRows;
  return SQLITE_OK;
}

static int idle_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
  (void)table;
  idle_cursor *cursor = sqlite3_malloc64(sizeof *cursor);
  if (!cursor) return SQLITE_NOMEM;
  memset(cursor, 0, sizeof *cursor);
  *out = &cursor->base;
  return SQLITE_OK;
}

static int idle_close(sqlite3_vtab_cursor *cursor) {
  sqlite3_free(cursor);
  return SQLITE_OK;
}

static int idle_filter(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int count,
                       sqlite3_value **values) {
  (void)plan, (void)plan_text, (void)count, (void)values;
  ((idle_cursor *)cursor)->rows_left = ((idle_table *)cursor->pVtab)->row_count;
  return SQLITE_OK;
}

static int idle_next(sqlite3_vtab_cursor *cursor) {
  ((idle_cursor *)cursor)->rows_left--;
  return SQLITE_OK;
}

static int idle_eof(sqlite3_vtab_cursor *cursor) { return ((idle_cursor *)cursor)->rows_left == 0; }

static int idle_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column) {
  const idle_table *table = (const idle_table *)cursor->pVtab;
  uint64_t row = (uint64_t)((idle_cursor *)cursor)->rows_left % CYCLE;
  if (column < INTEGERS) {
    sqlite3_result_int64(result, table->integers[column][row]);
  } else if (column < INTEGERS + REALS) {
    sqlite3_result_double(result, table->reals[column - INTEGERS][row]);
  } else {
    int text = column - INTEGERS - REALS;
    sqlite3_result_text(result, table->texts[text][row], table->lengths[text][row], SQLITE_STATIC);
  }
  return SQLITE_OK;
}

static int idle_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *out) {
  *out = ((idle_table *)cursor->pVtab)->row_count - ((idle_cursor *)cursor)->rows_left + 1;
  return SQLITE_OK;
}

__attribute__((visibility("default"))) int sqlite3_idleorders_init(sqlite3 *db, char **error,
                                                                   const sqlite3_api_routines *api);

int sqlite3_idleorders_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  static const sqlite3_module module = {
      .xCreate = idle_connect,
      .xConnect = idle_connect,
      .xBestIndex = idle_best_index,
      .xDisconnect = idle_disconnect,
      .xDestroy = idle_disconnect,
      .xOpen = idle_open,
      .xClose = idle_close,
      .xFilter = idle_filter,
      .xNext = idle_next,
      .xEof = idle_eof,
      .xColumn = idle_column,
      .xRowid = idle_rowid,
  };
  (void)error;
  SQLITE_EXTENSION_INIT2(api)
  return sqlite3_create_module(db, "idle_orders", &module, NULL);
}
