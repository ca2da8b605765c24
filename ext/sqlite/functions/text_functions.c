/*   SELECT url_param('/find?q=a+b', 'q'), split_part('a.b', '.', -1);
 *   SELECT date_trunc('week', '2024-07-04'), regexp_extract('item 42', '\d+');
 *
 * Each call runs the code that the engine runs for it, so both give the same result. */
#include "sqlite/functions/text_functions.h"

#include "base/memory.h"
#include "expr/date_trunc.h"
#include "expr/urls.h"
#include "job/regex.h"
#include "sqlite/functions/functions.h"

/* One call. Its texts are on the stack while they are short. */
typedef struct call {
  sqlite3_context *context;
  pq_stepper stepper;
  pq_cell operands[3];
  uint64_t local[256];
} call;

static void start(call *self, sqlite3_context *context) {
  self->context = context;
  self->stepper =
      (pq_stepper){.room = {(uint8_t *)self->local, sizeof self->local - PQ_CELL_PADDING}};
  for (size_t i = 0; i < PQ_COUNT(self->operands); i++) self->operands[i] = pq_cell_null();
}

/* A blob's bytes, or anything else's text in UTF-8, copied so that it has its padding. */
static bool read_text(call *self, sqlite3_value *value, pq_cell *out) {
  int type = sqlite3_value_type(value);
  *out = pq_cell_null();
  if (type == SQLITE_NULL) return true;
  bool is_blob = type == SQLITE_BLOB;
  const void *bytes = is_blob ? sqlite3_value_blob(value) : sqlite3_value_text(value);
  uint32_t size = (uint32_t)sqlite3_value_bytes(value);
  if ((!bytes && (size > 0 || !is_blob)) || !pq_stepper_make_room(&self->stepper, size + 8ULL))
    return false;
  uint8_t *copy = pq_room_take(&self->stepper.room, size, out);
  if (bytes && copy) memcpy(copy, bytes, size);
  return true;
}

static bool read_texts(call *self, sqlite3_value **arguments, int count) {
  for (int i = 0; i < count; i++) {
    if (!read_text(self, arguments[i], &self->operands[i])) return false;
  }
  return true;
}

static bool read_number_or_text(call *self, sqlite3_value *value, pq_cell *out) {
  int type = sqlite3_value_type(value);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return read_text(self, value, out);
  *out = type == SQLITE_INTEGER ? pq_cell_integer(sqlite3_value_int64(value))
                                : pq_cell_real(sqlite3_value_double(value));
  return true;
}

static void give(sqlite3_context *context, pq_cell cell) {
  if (cell.type == PQ_CELL_TEXT) {
    sqlite3_result_text(context, (const char *)cell.bytes, (int)cell.size, SQLITE_TRANSIENT);
  } else if (cell.type == PQ_CELL_INTEGER) {
    sqlite3_result_int64(context, cell.integer);
  } else if (cell.type == PQ_CELL_OVERFLOW && cell.size > 0) {
    sqlite3_result_error(context, (const char *)cell.bytes, (int)cell.size);
  } else if (cell.type == PQ_CELL_OVERFLOW) {
    sqlite3_result_error_toobig(context);
  }
}

/* Apply the step, if the operands could be read, and end the call. */
static void finish(call *self, bool has_operands, pq_step step) {
  pq_error error;
  pq_cell result;
  const pq_cell *operands = self->operands;
  if (has_operands && pq_stepper_apply(&self->stepper, &step, NULL, operands[0], operands[1],
                                       operands[2], &result, &error) == PQ_OK) {
    give(self->context, result);
  } else {
    sqlite3_result_error_nomem(self->context);
  }
  pq_stepper_clear(&self->stepper);
}

static void url_part(sqlite3_context *context, int count, sqlite3_value **arguments) {
  call self;
  start(&self, context);
  finish(&self, read_texts(&self, arguments, count),
         (pq_step){.op = PQ_OP_URL_PART, .index = pq_function_code(context)});
}

static void split_part(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  call self;
  start(&self, context);
  if (sqlite3_value_type(arguments[2]) != SQLITE_NULL)
    self.operands[2] = pq_cell_integer(sqlite3_value_int64(arguments[2]));
  finish(&self, read_texts(&self, arguments, 2), (pq_step){.op = PQ_OP_SPLIT_PART});
}

static void truncate_time(call *self, pq_cell name, pq_cell time) {
  pq_calendar_unit unit = pq_calendar_unit_named(name);
  pq_moment moment = {0};
  uint64_t text[PQ_SMALL_ROOM / 8];
  if (unit == PQ_NO_CALENDAR_UNIT) {
    pq_error error;
    pq_error_set(&error,
                 "date_trunc: unknown unit \"%.*s\": the units are year, quarter, month, week, "
                 "day, hour, minute and second",
                 pq_shown_size(name.bytes, name.size, 80), name.bytes);
    pq_function_fail(self->context, PQ_INVALID, &error);
  } else if (time.type != PQ_CELL_NULL &&
             pq_truncate_time(time, PQ_TICK_NONE, unit, &moment.seconds)) {
    give(self->context, pq_moment_text(moment, true, 0, &(pq_room){(uint8_t *)text, sizeof text}));
  }
}

static void date_trunc(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  call self;
  start(&self, context);
  if (!read_texts(&self, arguments, 1) ||
      !read_number_or_text(&self, arguments[1], &self.operands[1])) {
    sqlite3_result_error_nomem(context);
  } else if (self.operands[0].type != PQ_CELL_NULL) {
    truncate_time(&self, self.operands[0], self.operands[1]);
  }
  pq_stepper_clear(&self.stepper);
}

static void free_regex(void *regex) { pq_regex_free(regex); }

/* SQLite keeps the compiled pattern for as long as that argument stays the same. */
static void match(sqlite3_context *context, int count, sqlite3_value **arguments, int pattern) {
  pq_step step = {.op = PQ_OP_REGEXP, .index = pq_function_code(context)};
  call self;
  start(&self, context);
  pq_cell *operands = self.operands, result;
  operands[2] = pq_cell_integer(0);
  bool has_operands = read_text(&self, arguments[!pattern], &operands[0]) &&
                      read_text(&self, arguments[pattern], &operands[1]);
  if (has_operands && count == 3) {
    has_operands = (step.index == PQ_REGEX_EXTRACT ? read_number_or_text : read_text)(
        &self, arguments[2], &operands[2]);
  }
  pq_regex *kept = sqlite3_get_auxdata(context, pattern), *regex = kept;
  pq_error error;
  if (has_operands &&
      pq_regex_apply(&regex, &step, operands, &self.stepper.arena, &result, &error) == PQ_OK) {
    give(context, result);
  } else {
    sqlite3_result_error_nomem(context);
  }
  if (regex && !kept) sqlite3_set_auxdata(context, pattern, regex, free_regex);
  pq_stepper_clear(&self.stepper);
}

static void match_text_first(sqlite3_context *context, int count, sqlite3_value **arguments) {
  match(context, count, arguments, 1);
}

/* Applications often register their own regexp() after loading us. SQLite prefers a function with
 * the exact number of arguments, so ours takes any number, and thus gives way to each of theirs. */
static void match_pattern_first(sqlite3_context *context, int count, sqlite3_value **arguments) {
  if (count == 2) {
    match(context, count, arguments, 0);
  } else {
    sqlite3_result_error(context, "wrong number of arguments to function regexp()", -1);
  }
}

int pq_text_functions_register(pq_connection *connection, const pq_function_list *taken) {
  static const pq_sql_function functions[] = {
      {"url_scheme", 1, url_part, .code = PQ_URL_SCHEME},
      {"url_host", 1, url_part, .code = PQ_URL_HOST},
      {"url_path", 1, url_part, .code = PQ_URL_PATH},
      {"url_query", 1, url_part, .code = PQ_URL_QUERY},
      {"url_fragment", 1, url_part, .code = PQ_URL_FRAGMENT},
      {"url_param", 2, url_part, .code = PQ_URL_PARAM},
      {"split_part", 3, .call = split_part},
      {"date_trunc", 2, .call = date_trunc},
      {"regexp", -1, match_pattern_first, .code = PQ_REGEX_LIKE},
      {"regexp_like", 2, match_text_first, .code = PQ_REGEX_LIKE},
      {"regexp_extract", 2, match_text_first, .code = PQ_REGEX_EXTRACT},
      {"regexp_extract", 3, match_text_first, .code = PQ_REGEX_EXTRACT},
      {"regexp_replace", 3, match_text_first, .code = PQ_REGEX_REPLACE},
  };
  return pq_own_functions_add(connection, taken, functions, PQ_COUNT(functions));
}
