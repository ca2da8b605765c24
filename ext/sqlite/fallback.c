/* A thread borrows one of a few private connections, each opened on first use. Where SQLite has no
 * mutexes, by its build or its configuration, all share the first, and take turns with the
 * application. */
#include "sqlite/fallback.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/turns.h"
#include "expr/date_calls.h"
#include "expr/real_functions.h"
#include "expr/text_edits.h"
#include "sqlite/api.h"

/* A question is a pq_op, or one of these. */
enum {
  SUBSTR_WITH_COUNT = PQ_OP_COUNT,
  LIKE_WITH_ESCAPE,
  TRIM_LEFT,
  TRIM_RIGHT,
  FOLDS_EMPTY_IN,
  FOLDS_EMPTY_IN_OF_CALL,
  BETWEEN_PASSES_COLLATION,
  ROUNDS_MILLIS,
  CARRIES_MILLIS,
  DERIVES_LOGARITHMS,
  FUSES_PERCENTILES,
  READ_JSON,
  FINDS_NAME_WITH_NUL,
  FIRST_CAST,
  FIRST_MATH = FIRST_CAST + PQ_CAST_TYPE_COUNT, /* from here on, the SQL is written when needed */
  FIRST_DATE_CALL = FIRST_MATH + PQ_MATH_COUNT,
  QUESTION_COUNT = FIRST_DATE_CALL + PQ_DATE_FUNCTION_COUNT * (PQ_MOST_MODIFIERS + 1)
};

enum { MOST_ARGUMENTS = PQ_MOST_MODIFIERS + 2 };

typedef struct inquiry {
  unsigned question;
  const char *function; /* for a question without SQL: it is called with all the arguments */
  pq_cell arguments[MOST_ARGUMENTS];
  int count;
  uint64_t time_text[PQ_SMALL_ROOM / 8]; /* room for an argument */
} inquiry;

static const char *const questions[FIRST_MATH] = {
    [PQ_OP_TRUTH] = "SELECT NOT NOT ?1",
    [PQ_OP_NUMBER] = "SELECT ?1 * 1", /* adding 0 would lose the sign of -0.0 */
    [PQ_OP_WHOLE] = "SELECT ?1 * 1, CAST(?1 AS INTEGER)",
    [PQ_OP_SUMMAND] = "SELECT sum(?1)",
    [PQ_OP_AS_NUMERIC] = "SELECT CASE typeof(?1) WHEN 'text' THEN ?1 || '' ELSE ?1 END",
    [PQ_OP_AS_TEXT] = "SELECT CASE typeof(?1) WHEN 'blob' THEN ?1 ELSE ?1 || '' END",
    [PQ_OP_ABS] = "SELECT abs(?1)",
    [PQ_OP_LENGTH] = "SELECT length(?1)",
    [PQ_OP_SUBSTR] = "SELECT substr(?1, ?2)",
    [SUBSTR_WITH_COUNT] = "SELECT substr(?1, ?2, ?3)",
    [PQ_OP_INSTR] = "SELECT instr(?1, ?2)",
    [PQ_OP_LOWER] = "SELECT lower(?1)",
    [PQ_OP_UPPER] = "SELECT upper(?1)",
    [PQ_OP_LIKE] = "SELECT ?1 LIKE ?2",
    [LIKE_WITH_ESCAPE] = "SELECT ?1 LIKE ?2 ESCAPE ?3",
    [PQ_OP_GLOB] = "SELECT ?1 GLOB ?2",
    [PQ_OP_CONCATENATE] = "SELECT ?1 || ?2",
    [PQ_OP_TRIM] = "SELECT trim(?1, ?2)",
    [TRIM_LEFT] = "SELECT ltrim(?1, ?2)",
    [TRIM_RIGHT] = "SELECT rtrim(?1, ?2)",
    [PQ_OP_REPLACE] = "SELECT replace(?1, ?2, ?3)",
    [PQ_OP_ROUND] = "SELECT round(?1, ?2)",
    [FIRST_CAST + PQ_CAST_TO_INTEGER] = "SELECT CAST(?1 AS INTEGER)",
    [FIRST_CAST + PQ_CAST_TO_REAL] = "SELECT CAST(?1 AS REAL)",
    [FIRST_CAST + PQ_CAST_TO_NUMERIC] = "SELECT CAST(?1 AS NUMERIC)",
    [FIRST_CAST + PQ_CAST_TO_TEXT] = "SELECT CAST(?1 AS TEXT)",
    [FIRST_CAST + PQ_CAST_TO_BLOB] = "SELECT CAST(?1 AS BLOB)",
    [FOLDS_EMPTY_IN] = "SELECT 2 IS (1 NOT IN ())",
    [FOLDS_EMPTY_IN_OF_CALL] = "SELECT 2 IS (abs(1) NOT IN ())",
    [BETWEEN_PASSES_COLLATION] = "SELECT 'a' || (?1 BETWEEN 0 AND 1 COLLATE NOCASE IS NULL) = 'A1'",
    [ROUNDS_MILLIS] = "SELECT julianday('00:00:00.0006') > julianday('00:00:00')",
    [CARRIES_MILLIS] = "SELECT strftime('%s', '1970-01-01 00:00:00.9996') = '1'",
    [DERIVES_LOGARITHMS] = "SELECT log10(1000) <> 3 OR log2(536870912) <> 29",
    [FUSES_PERCENTILES] =
        "SELECT percentile_cont(column1, 2 / 41.0) <> 1 + 3 * (2 / 41.0) FROM (VALUES (1), (4))",
    [READ_JSON] = "SELECT json_extract(?1, '$')",
    [FINDS_NAME_WITH_NUL] = "SELECT json_extract('{\"a\\u0000b\":1}', '$.a')",
};

enum { DESK_COUNT = 16 };

typedef struct desk {
  pthread_mutex_t lock;
  sqlite3 *db;
  sqlite3_stmt *statements[QUESTION_COUNT]; /* made on first use */
} desk;

static desk desks[DESK_COUNT];
static pthread_once_t setup = PTHREAD_ONCE_INIT;
static unsigned users;          /* under the first desk's lock */
static atomic_bool has_mutexes; /* false until a connection has shown it */

static void lock_all(void) {
  for (int i = 0; i < DESK_COUNT; i++) pthread_mutex_lock(&desks[i].lock);
}

static void unlock_all(void) {
  for (int i = 0; i < DESK_COUNT; i++) pthread_mutex_unlock(&desks[i].lock);
}

static void set_up(void) {
  for (int i = 0; i < DESK_COUNT; i++) pthread_mutex_init(&desks[i].lock, NULL);
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

void pq_fallback_retain(void) {
  pthread_once(&setup, set_up);
  pthread_mutex_lock(&desks[0].lock);
  users++;
  pthread_mutex_unlock(&desks[0].lock);
}

/* With no user left, no desk is borrowed. Closing runs the application's destructors, so it is done
 * without the lock. */
void pq_fallback_release(void) {
  desk left[DESK_COUNT];
  int count = 0;
  pthread_mutex_lock(&desks[0].lock);
  if (--users == 0) {
    for (desk *each = desks; each < desks + DESK_COUNT; each++) {
      if (!each->db) continue;
      left[count].db = each->db;
      memcpy(left[count++].statements, each->statements, sizeof each->statements);
      each->db = NULL;
      memset(each->statements, 0, sizeof each->statements);
    }
  }
  pthread_mutex_unlock(&desks[0].lock);
  for (int i = 0; i < count; i++) {
    for (int j = 0; j < QUESTION_COUNT; j++) sqlite3_finalize(left[i].statements[j]);
    sqlite3_close(left[i].db);
  }
}

void pq_fallback_learn(sqlite3 *db) {
  if (sqlite3_db_mutex(db)) atomic_store(&has_mutexes, true);
}

/* A thread goes back to the desk that it had last. */
static desk *borrow_desk(bool is_alone) {
  static _Thread_local unsigned last;
  if (is_alone) {
    last = 0;
  } else {
    for (int tries = 0; tries <= DESK_COUNT; tries++, last = (last + 1) % DESK_COUNT) {
      if (pthread_mutex_trylock(&desks[last].lock) == 0) return &desks[last];
    }
  }
  pthread_mutex_lock(&desks[last].lock);
  return &desks[last];
}

static int prepare(desk *self, const inquiry *asked) {
  unsigned question = asked->question;
  if (self->statements[question]) return SQLITE_OK;
  if (!self->db) {
    sqlite3 *db = NULL;
    int code =
        sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX, NULL);
    if (code != SQLITE_OK) {
      sqlite3_close(db);
      return code;
    }
    self->db = db;
    atomic_store(&has_mutexes, sqlite3_db_mutex(db) != NULL);
  }
  char call[64];
  if (question >= FIRST_MATH) {
    (void)snprintf(call, sizeof call, "SELECT %s(%.*s)", asked->function, 2 * asked->count - 1,
                   "?,?,?,?,?,?,?,?,?,?");
  }
  const char *sql = question < FIRST_MATH ? questions[question] : call;
  return sqlite3_prepare_v2(self->db, sql, -1, &self->statements[question], NULL);
}

static unsigned question_for(const pq_step *step) {
  if (step->op == PQ_OP_SUBSTR && step->count == 3) return SUBSTR_WITH_COUNT;
  if (step->op == PQ_OP_LIKE && step->count == 3) return LIKE_WITH_ESCAPE;
  if (step->op == PQ_OP_TRIM && step->index == PQ_TRIM_LEFT) return TRIM_LEFT;
  if (step->op == PQ_OP_TRIM && step->index == PQ_TRIM_RIGHT) return TRIM_RIGHT;
  if (step->op == PQ_OP_CAST) return FIRST_CAST + step->index;
  return step->op == PQ_OP_MATH ? FIRST_MATH + step->index : step->op;
}

/* The text up to a NUL. *at moves past that. */
static pq_cell take_text(const uint8_t **at) {
  pq_cell text = pq_cell_bytes(PQ_CELL_TEXT, *at, (uint32_t)strlen((const char *)*at));
  *at += text.size + 1;
  return text;
}

static void spell_date_call(const pq_step *step, const pq_cell operands[3], inquiry *out) {
  static const char *const names[] = {"date",     "time",      "datetime",
                                      "strftime", "julianday", "unixepoch"};
  pq_date_call call = pq_date_call_in(operands[1]);
  out->question = FIRST_DATE_CALL + call.modifier_count * PQ_DATE_FUNCTION_COUNT + call.function;
  out->function = names[call.function];

  const uint8_t *texts = pq_format_in(operands[1]);
  pq_cell format = take_text(&texts), time = operands[0];
  if (step->index != PQ_TICK_NONE && time.type == PQ_CELL_INTEGER) {
    pq_room room = {(uint8_t *)out->time_text, sizeof out->time_text};
    time = pq_moment_text(pq_moment_of_ticks(time.integer, step->index),
                          step->index != PQ_TICK_DAYS, 0, &room);
  }
  if (call.function == PQ_STRFTIME_OF) out->arguments[out->count++] = format;
  out->arguments[out->count++] = time;
  for (size_t i = 0; i < call.modifier_count; i++) {
    pq_cell text = take_text(&texts);
    out->arguments[out->count++] =
        pq_modifier_in(operands[1], i) == PQ_MODIFIER_VARYING ? operands[2] : text;
  }
}

static int bind_cell(sqlite3_stmt *statement, int index, pq_cell cell) {
  switch (cell.type) {
    case PQ_CELL_INTEGER:
      return sqlite3_bind_int64(statement, index, cell.integer);
    case PQ_CELL_REAL:
      return sqlite3_bind_double(statement, index, cell.real);
    case PQ_CELL_TEXT:
      return sqlite3_bind_text64(statement, index, (const char *)cell.bytes, cell.size,
                                 SQLITE_STATIC, SQLITE_UTF8);
    case PQ_CELL_BLOB:
      return sqlite3_bind_blob64(statement, index, cell.bytes, cell.size, SQLITE_STATIC);
    default:
      return sqlite3_bind_null(statement, index);
  }
}

static int keep_bytes(sqlite3_value *value, uint32_t type, pq_arena *arena, pq_cell *out) {
  const void *bytes = sqlite3_value_blob(value);
  size_t size = (size_t)sqlite3_value_bytes(value);
  uint8_t *copy = bytes || size == 0 ? pq_arena_alloc(arena, size + PQ_CELL_PADDING, 1) : NULL;
  if (!copy) return SQLITE_NOMEM;
  if (size > 0) memcpy(copy, bytes, size);
  memset(copy + size, 0, PQ_CELL_PADDING);
  *out = pq_cell_bytes(type, copy, (uint32_t)size);
  return SQLITE_OK;
}

/* SQLite 3.53 crashes when asked for the numeric type of a value from sqlite3_value_dup(), so the
 * statement's own is used. */
static int take_answer(sqlite3_stmt *statement, unsigned question, pq_arena *arena, pq_cell *out) {
  sqlite3_value *value = sqlite3_column_value(statement, 0);
  int type =
      question == PQ_OP_AS_NUMERIC ? sqlite3_value_numeric_type(value) : sqlite3_value_type(value);
  if (type == SQLITE_TEXT || type == SQLITE_BLOB)
    return keep_bytes(value, type == SQLITE_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB, arena, out);
  if (type == SQLITE_NULL) {
    *out = pq_cell_null();
  } else if (type == SQLITE_INTEGER) {
    *out = pq_cell_integer(sqlite3_value_int64(value));
  } else if (question == PQ_OP_WHOLE) {
    *out = pq_whole_real(sqlite3_column_int64(statement, 1));
  } else {
    *out = pq_cell_real(sqlite3_value_double(value));
  }
  return SQLITE_OK;
}

static pq_status explain(sqlite3 *db, int code, pq_cell *out, pq_error *error) {
  if (code == SQLITE_NOMEM) return pq_no_memory(error);
  const char *message = db ? sqlite3_errmsg(db) : sqlite3_errstr(code);
  if (strcmp(message, "integer overflow") != 0) return pq_fail(error, PQ_INVALID, "%s", message);
  *out = pq_cell_of(PQ_CELL_OVERFLOW, 0);
  return PQ_OK;
}

static pq_status ask(const inquiry *asked, pq_arena *arena, pq_cell *out, pq_error *error) {
  unsigned question = asked->question;
  bool is_alone = !atomic_load(&has_mutexes);
  if (is_alone) pq_turn_begin();
  desk *borrowed = borrow_desk(is_alone);
  int code = prepare(borrowed, asked);
  sqlite3_stmt *statement = borrowed->statements[question];
  for (int i = 0; code == SQLITE_OK && i < sqlite3_bind_parameter_count(statement); i++)
    code = bind_cell(statement, i + 1, asked->arguments[i]);
  if (code == SQLITE_OK) code = sqlite3_step(statement);
  if (code == SQLITE_ROW) code = take_answer(statement, question, arena, out);
  pq_status status = code == SQLITE_OK ? PQ_OK : explain(borrowed->db, code, out, error);
  sqlite3_reset(statement);
  pthread_mutex_unlock(&borrowed->lock);
  if (is_alone) pq_turn_end();
  return status;
}

static pq_status apply(pq_fallback *self, const pq_step *step, const pq_cell operands[3],
                       pq_arena *arena, pq_cell *out, pq_error *error) {
  (void)self;
  inquiry asked = {.question = question_for(step),
                   .arguments = {operands[0], operands[1], operands[2]}};
  if (step->op == PQ_OP_MATH) {
    asked.function = (const char *)operands[2].bytes;
    asked.count = 1 + pq_math_is_binary(step->index);
  }
  if (step->op == PQ_OP_DATE_CALL) spell_date_call(step, operands, &asked);
  return ask(&asked, arena, out, error);
}

static pq_status ask_whether(unsigned question, bool *out, pq_error *error) {
  pq_arena arena = {0};
  pq_cell answer = pq_cell_null();
  pq_status status = ask(&(inquiry){.question = question}, &arena, &answer, error);
  pq_arena_free(&arena);
  *out = answer.type == PQ_CELL_INTEGER && answer.integer != 0;
  return status;
}

static pq_status read_json(pq_fallback *self, pq_cell text, pq_arena *arena, pq_cell *out,
                           pq_error *error) {
  (void)self;
  return ask(&(inquiry){.question = READ_JSON, .arguments = {text}}, arena, out, error);
}

static pq_status read_json_text(const char *text, pq_arena *arena, pq_cell *out, pq_error *error) {
  pq_cell json = pq_cell_bytes(PQ_CELL_TEXT, (const uint8_t *)text, (uint32_t)strlen(text));
  return read_json(NULL, json, arena, out, error);
}

/* These numbers lie so near to halfway between two REALs, some within 2^-46 of the gap, that it
 * takes far more precision than a REAL's to read them all as the compiler does. */
static pq_status ask_json_dialect(pq_json_dialect *out, pq_error *error) {
#define HARD(number) \
  { #number, number }
  static const struct {
    const char *text;
    double real;
  } numbers[] = {HARD(668.532038),
                 HARD(0.513449741285465),
                 HARD(5e125),
                 HARD(9.99e-24),
                 HARD(7.5569e-250),
                 HARD(4.603285e-18),
                 HARD(6.53777767e281),
                 HARD(5.232604057e-289),
                 HARD(2.7235667517e-99),
                 HARD(6.53532977297e-112),
                 HARD(2.45540327e130),
                 HARD(8.3356057653e203),
                 HARD(1e23),
                 HARD(5e-324)};
#undef HARD
  pq_arena arena = {0};
  pq_cell answer = pq_cell_null();
  pq_status status = read_json_text("\"\\u0000\"", &arena, &answer, error);
  out->strings_end_at_nul = answer.size == 0;
  out->rounds_correctly = true;
  for (size_t i = 0; status == PQ_OK && out->rounds_correctly && i < PQ_COUNT(numbers); i++) {
    status = read_json_text(numbers[i].text, &arena, &answer, error);
    out->rounds_correctly = answer.type == PQ_CELL_REAL && answer.real == numbers[i].real;
  }
  pq_arena_free(&arena);
  if (status == PQ_OK) status = ask_whether(FINDS_NAME_WITH_NUL, &out->names_end_at_nul, error);
  return status == PQ_INVALID ? PQ_OK : status; /* SQLite may be built without JSON */
}

pq_status pq_sqlite_dialect(pq_dialect *out, pq_error *error) {
  pq_status status = ask_whether(FOLDS_EMPTY_IN, &out->folds_empty_in[0], error);
  if (status == PQ_OK) status = ask_whether(FOLDS_EMPTY_IN_OF_CALL, &out->folds_empty_in[1], error);
  if (status == PQ_OK)
    status = ask_whether(BETWEEN_PASSES_COLLATION, &out->between_passes_collation, error);
  bool rounds = false, carries = false;
  if (status == PQ_OK) status = ask_whether(ROUNDS_MILLIS, &rounds, error);
  if (status == PQ_OK) status = ask_whether(CARRIES_MILLIS, &carries, error);
  out->millis_rule = carries ? PQ_MILLIS_ROUNDED : rounds ? PQ_MILLIS_CLAMPED : PQ_MILLIS_TRUNCATED;
  if (status == PQ_OK) status = ask_json_dialect(&out->json, error);
  if (status != PQ_OK) return status;
  status = ask_whether(DERIVES_LOGARITHMS, &out->derives_logarithms, error);
  if (status == PQ_INVALID) status = PQ_OK; /* SQLite may be built without these functions */
  if (status == PQ_OK && sqlite3_libversion_number() >= 3051000)
    status = ask_whether(FUSES_PERCENTILES, &out->fuses_percentiles, error);
  return status == PQ_INVALID ? PQ_OK : status;
}

pq_fallback *pq_sqlite_fallback(void) {
  static pq_fallback fallback = {apply, read_json};
  return &fallback;
}
