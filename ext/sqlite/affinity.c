#include "sqlite/affinity.h"

#include <stdatomic.h>
#include <string.h>

#include "expr/numbers.h"
#include "sqlite/api.h"

static atomic_uint failures;

unsigned pq_affinity_failures(void) { return atomic_load(&failures); }

static void take_text(pq_value *value) {
  value->type = PQ_VALUE_TEXT;
  value->bytes = (const uint8_t *)value->text;
  value->size = strlen(value->text);
}

static void take_number(pq_value *value, pq_cell cell) {
  if (cell.type == PQ_CELL_INTEGER) {
    value->type = PQ_VALUE_INTEGER;
    value->integer = cell.integer;
  } else if (cell.type == PQ_CELL_REAL) {
    value->type = PQ_VALUE_REAL;
    value->real = cell.real;
  }
}

static void ask_fallback(pq_op op, pq_cell operand, pq_value *value) {
  pq_fallback *fallback = pq_sqlite_fallback();
  const pq_step step = {.op = op};
  const pq_cell operands[3] = {operand};
  pq_arena arena = {0};
  pq_cell result;
  pq_error error;
  if (fallback->apply(fallback, &step, operands, &arena, &result, &error) != PQ_OK) {
    atomic_fetch_add(&failures, 1);
  } else if (op == PQ_OP_AS_TEXT) {
    sqlite3_snprintf(sizeof value->text, value->text, "%.*s", (int)result.size, result.bytes);
    take_text(value);
  } else {
    take_number(value, result);
  }
  pq_arena_free(&arena);
}

void pq_affinity_convert(pq_affinity affinity, pq_value *value) {
  if (affinity == PQ_AFFINITY_NUMERIC) {
    pq_cell text = pq_cell_bytes(PQ_CELL_TEXT, value->bytes, (uint32_t)value->size);
    pq_cell number = pq_numeral_affinity(text, pq_read_numeral(text));
    if (number.type == PQ_CELL_FALLBACK) {
      ask_fallback(PQ_OP_AS_NUMERIC, text, value);
    } else {
      take_number(value, number);
    }
  } else if (value->type == PQ_VALUE_INTEGER) {
    sqlite3_snprintf(sizeof value->text, value->text, "%lld", (long long)value->integer);
    take_text(value);
  } else {
    ask_fallback(PQ_OP_AS_TEXT, pq_cell_real(value->real), value);
  }
}
