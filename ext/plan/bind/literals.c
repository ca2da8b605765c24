/* The values of literals, which the parser has found to be well formed, and of parameters. */
#include <string.h>

#include "decode/url.h"
#include "plan/bind/binder.h"

static uint32_t add_bytes(pq_planner *self, pq_cell_type type, const void *bytes, size_t size) {
  return pq_graph_constant(&self->graph, pq_cell_bytes(type, bytes, (uint32_t)size));
}

static uint32_t lower_blob(pq_planner *self, pq_token token) {
  const uint8_t *digits = (const uint8_t *)token.text + 2;
  size_t size = (token.size - 3) / 2;
  uint8_t *bytes = pq_planner_borrow(self, size, 1);
  if (!bytes) return 0;
  for (size_t i = 0; i < size; i++) {
    bytes[i] = (uint8_t)(pq_hex_value(digits[2 * i]) << 4 | pq_hex_value(digits[2 * i + 1]));
  }
  return add_bytes(self, PQ_CELL_BLOB, bytes, size);
}

/* False if they are not all digits, or do not fit. */
static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *out) {
  for (*out = 0; at < end; at++) {
    if (base == 10 && (*at < '0' || *at > '9')) return false;
    if (__builtin_mul_overflow(*out, base, out) ||
        __builtin_add_overflow(*out, pq_hex_value((uint8_t)*at), out)) {
      return false;
    }
  }
  return true;
}

/* The last digit of a REAL depends on SQLite's version, so the fallback reads it. */
static uint32_t lower_real(pq_planner *self, const pq_syntax_node *literal) {
  uint32_t text = add_bytes(self, PQ_CELL_TEXT, literal->token.text, literal->token.size);
  const pq_cell *value =
      pq_graph_value(&self->graph, pq_graph_apply(&self->graph, PQ_OP_NUMBER, text, 0));
  double real = value->type == PQ_CELL_REAL ? value->real : (double)value->integer;
  return pq_graph_constant(&self->graph, pq_cell_real(literal->is_negative ? -real : real));
}

static uint32_t lower_number(pq_planner *self, const pq_syntax_node *literal) {
  const uint64_t least = (uint64_t)1 << 63;
  const char *text = literal->token.text;
  const char *end = text + literal->token.size;
  uint64_t number = 0;
  if (literal->token.size > 2 && (text[1] | 0x20) == 'x') {
    if (!read_digits(text + 2, end, 16, &number) || (literal->is_negative && number == least)) {
      pq_report_fault(&self->report, text, " is too big", "the hex literal");
    }
  } else if (!read_digits(text, end, 10, &number) || number >= least + literal->is_negative) {
    return lower_real(self, literal);
  }
  if (literal->is_negative) number = 0 - number;
  return pq_graph_constant(&self->graph, pq_cell_integer((int64_t)number));
}

static uint32_t lower_parameter(pq_planner *self, pq_token token) {
  const pq_query_host *host = self->host;
  pq_cell value = pq_cell_null();
  if (host->parameter) {
    self->report.status = host->parameter(host->context, token, &value, self->report.error);
  } else {
    pq_report_refusal(&self->report, token.text, "a parameter");
  }
  return pq_graph_constant(&self->graph, value);
}

uint32_t pq_lower_literal(pq_planner *self, const pq_syntax_node *literal) {
  if (literal->kind == PQ_SYNTAX_PARAMETER) return lower_parameter(self, literal->token);
  if (literal->kind == PQ_SYNTAX_NUMBER) return lower_number(self, literal);
  if (literal->kind == PQ_SYNTAX_BLOB) return lower_blob(self, literal->token);
  if (literal->kind == PQ_SYNTAX_NULL) return 0;
  const char *text = pq_unquote(self, literal->token);
  return add_bytes(self, PQ_CELL_TEXT, text, strlen(text));
}
