#include "sqlite/affinity.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "sqlite/api.h"

enum { SAFE_DIGITS = 18 /* any integer this long fits */ };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_guard = PTHREAD_ONCE_INIT;
static unsigned users;
static atomic_uint failures;
static sqlite3_stmt *echo; /* gives its parameter as text; made on first use */

static void enter(void) { pthread_mutex_lock(&lock); }
static void leave(void) { pthread_mutex_unlock(&lock); }
static void guard_forks(void) { pthread_atfork(enter, leave, leave); }

void pq_affinity_retain(void) {
  pthread_once(&fork_guard, guard_forks);
  enter();
  users++;
  leave();
}

void pq_affinity_release(void) {
  enter();
  sqlite3_stmt *last = --users == 0 ? echo : NULL;
  if (last) echo = NULL;
  leave();
  if (!last) return;
  sqlite3 *db = sqlite3_db_handle(last);
  sqlite3_finalize(last);
  sqlite3_close(db);
}

unsigned pq_affinity_failures(void) { return atomic_load(&failures); }

/* With the lock held. */
static sqlite3_value *to_sqlite(const pq_value *value) {
  if (!echo) {
    sqlite3 *db = NULL;
    if (sqlite3_open(":memory:", &db) == SQLITE_OK) {
      sqlite3_prepare_v2(db, "SELECT ?1 || ''", -1, &echo, NULL);
    }
    if (!echo) sqlite3_close(db);
  }
  if (!echo) return NULL;
  int code = value->type == PQ_VALUE_REAL
                 ? sqlite3_bind_double(echo, 1, value->real)
                 : sqlite3_bind_text64(echo, 1, (const char *)value->bytes, value->size,
                                       SQLITE_STATIC, SQLITE_UTF8);
  return code == SQLITE_OK && sqlite3_step(echo) == SQLITE_ROW ? sqlite3_column_value(echo, 0)
                                                               : NULL;
}

static void take_text(pq_value *value) {
  value->type = PQ_VALUE_TEXT;
  value->bytes = (const uint8_t *)value->text;
  value->size = strlen(value->text);
}

/* A REAL becomes text, and text a number if it is one. SQLite 3.53 crashes when asked for the
 * numeric type of a value from sqlite3_value_dup(), so the statement's own is used. */
static void convert_in_sqlite(pq_value *value) {
  enter();
  sqlite3_value *text = to_sqlite(value);
  if (!text || !sqlite3_value_text(text)) {
    atomic_fetch_add(&failures, 1);
  } else if (value->type == PQ_VALUE_REAL) {
    sqlite3_snprintf(sizeof value->text, value->text, "%s", sqlite3_value_text(text));
    take_text(value);
  } else if (sqlite3_value_numeric_type(text) == SQLITE_INTEGER) {
    value->type = PQ_VALUE_INTEGER;
    value->integer = sqlite3_value_int64(text);
  } else if (sqlite3_value_type(text) == SQLITE_FLOAT) {
    value->type = PQ_VALUE_REAL;
    value->real = sqlite3_value_double(text);
  }
  sqlite3_reset(echo);
  leave();
}

/* False only for text that is no number. Some versions of SQLite stop reading at a NUL. */
static bool may_be_number(const uint8_t *bytes, size_t size) {
  bool has_digit = false;
  for (size_t i = 0; i < size && bytes[i]; i++) {
    bool is_digit = bytes[i] >= '0' && bytes[i] <= '9';
    if (!is_digit && !strchr(" \t\n\v\f\r+-.eE", bytes[i])) return false;
    if (bytes[i] == '-' && i > 0 && bytes[i - 1] >= '0' && bytes[i - 1] <= '9') return false;
    has_digit |= is_digit;
  }
  return has_digit;
}

static bool read_integer(const uint8_t *bytes, size_t size, int64_t *out) {
  size_t first = bytes[0] == '-';
  if (size - first > SAFE_DIGITS) return false;
  int64_t number = 0;
  for (size_t i = first; i < size; i++) {
    if (bytes[i] < '0' || bytes[i] > '9') return false;
    number = number * 10 + (bytes[i] - '0');
  }
  *out = first ? -number : number;
  return true;
}

void pq_affinity_convert(pq_affinity affinity, pq_value *value) {
  if (affinity == PQ_AFFINITY_NUMERIC && !may_be_number(value->bytes, value->size)) return;
  if (value->type == PQ_VALUE_INTEGER) {
    sqlite3_snprintf(sizeof value->text, value->text, "%lld", (long long)value->integer);
    take_text(value);
  } else if (value->type == PQ_VALUE_TEXT &&
             read_integer(value->bytes, value->size, &value->integer)) {
    value->type = PQ_VALUE_INTEGER;
  } else {
    convert_in_sqlite(value);
  }
}
