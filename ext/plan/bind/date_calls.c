/* A call of a date function becomes one step, whose constant operand describes the call. */
#include "expr/date_calls.h"

#include <string.h>

#include "plan/bind/call.h"

enum { LONGEST_EXPANSION = 4 /* of a format: %F becomes four times as long */ };

static uint32_t add_step(pq_graph *graph, uint32_t time, const void *call, size_t size,
                         uint32_t varying) {
  uint32_t blob = pq_graph_constant(graph, pq_cell_bytes(PQ_CELL_BLOB, call, (uint32_t)size));
  return pq_graph_add(graph, (pq_vertex){.op = PQ_OP_DATE_CALL, .operands = {time, blob, varying}});
}

/* SQLite gives NULL for the whole call if it does not know a field. Each version knows these. */
static void check_field(const pq_call *self, char field) {
  if (field && strchr("dfHjJmMsSwWY%", field)) return;
  struct {
    pq_date_call call;
    char format[8];
  } probe = {{.function = PQ_STRFTIME_OF, .needs_sqlite = true}, {'%', field}};
  uint32_t day = pq_graph_constant(self->graph, pq_cell_integer(2451545));
  if (add_step(self->graph, day, &probe, sizeof probe, 0)) return;
  const char *rest =
      field == 'F' ? " has %F, which this version of SQLite lacks: write %Y-%m-%d" : NULL;
  char other[] = " has %?, which this version of SQLite lacks";
  *strchr(other, '?') = field > ' ' && field <= '~' ? field : ' ';
  pq_report_fault(&self->planner->report, self->node->token.text, rest ? rest : other,
                  "strftime()");
}

/* Copy the format with %F, %R and %T written out, and give the end of the copy. */
static char *expand_format(const pq_call *self, const char *format, char *out) {
  for (const char *at = format; *at; at++) {
    *out++ = *at;
    if (*at != '%') continue;
    check_field(self, *++at);
    if (!*at) break;
    const char field[] = {*at, 0};
    out = stpcpy(out, *at == 'F'   ? "Y-%m-%d"
                      : *at == 'R' ? "H:%M"
                      : *at == 'T' ? "H:%M:%S"
                                   : field);
  }
  return out;
}

static void measure_format(const char *format, pq_date_call *call) {
  enum { WIDEST_FIELD = 12 /* %s */ };
  for (const char *at = format; *at; at++) {
    uint32_t field = *at == '%' && at[1] ? (uint8_t) * ++at : '%';
    uint32_t radix = pq_field_radix(field);
    call->most_size += radix || field == '%' ? pq_radix_width(radix) : WIDEST_FIELD;
    call->shows_millis |= field == 'f';
    call->needs_sqlite |= !radix && !strchr("fspP%", (int)field);
  }
}

/* Write the modifiers to `words` and their texts to *end. Gives the one that is not constant. */
static uint32_t lower_modifiers(const pq_call *self, uint32_t first, pq_modifier *words,
                                char **end) {
  uint32_t varying = 0;
  bool has_varying = false;
  for (uint32_t i = first; i < self->count; i++) {
    uint32_t vertex = pq_call_argument(self, i);
    const char *text = pq_graph_text(self->graph, vertex);
    *words++ = text ? pq_read_modifier(*pq_graph_value(self->graph, vertex)) : PQ_MODIFIER_VARYING;
    *end = stpcpy(*end, text ? text : "") + 1;
    if (text) continue;
    if (has_varying) pq_call_refuse(self, "with several modifiers that are not constant text");
    has_varying = true;
    varying = vertex;
  }
  return varying;
}

static const char *format_of(const pq_call *self) {
  static const char *const formats[PQ_DATE_FUNCTION_COUNT] = {
      [PQ_DATE_OF] = "%Y-%m-%d",
      [PQ_TIME_OF] = "%H:%M:%S",
      [PQ_DATETIME_OF] = "%Y-%m-%d %H:%M:%S",
      [PQ_JULIANDAY_OF] = "",
      [PQ_UNIXEPOCH_OF] = ""};
  if (formats[self->function->code]) return formats[self->function->code];
  const char *format = pq_graph_text(self->graph, pq_call_argument(self, 0));
  if (!format) pq_call_refuse(self, "with a format that is not constant text");
  return format ? format : "";
}

uint32_t pq_lower_date_trunc(const pq_call *self) {
  const pq_cell *name = pq_graph_value(self->graph, pq_call_argument(self, 0));
  pq_calendar_unit unit = name ? pq_calendar_unit_named(*name) : PQ_NO_CALENDAR_UNIT;
  if (unit == PQ_NO_CALENDAR_UNIT) pq_call_refuse(self, "without a constant unit that it knows");
  struct {
    pq_date_call call;
    pq_modifier modifier;
    char format[24];
  } blob = {{.function = PQ_DATE_TRUNC_OF, .modifier_count = 1, .most_size = PQ_SMALL_ROOM - 8},
            unit * 256 + PQ_MODIFIER_TRUNCATE,
            "%Y-%m-%d %H:%M:%S"};
  return add_step(self->graph, pq_call_argument(self, 1), &blob, sizeof blob, 0);
}

uint32_t pq_lower_date_call(const pq_call *self) {
  pq_date_function function = self->function->code;
  uint32_t time = function == PQ_STRFTIME_OF; /* the number of that argument */
  const char *format = format_of(self);
  if (self->count == time || pq_call_has_word(self, time, "now") ||
      pq_call_has_word(self, time, "subsec") || pq_call_has_word(self, time, "subsecond")) {
    pq_call_refuse(self, "of the current time");
  } else if (self->count - time - 1 > PQ_MOST_MODIFIERS) {
    pq_report_limit(&self->planner->report, self->node->token.text, "modifiers", PQ_MOST_MODIFIERS);
  }
  size_t size = sizeof(pq_date_call) + strlen(format) * LONGEST_EXPANSION + 1;
  for (uint32_t i = time + 1; i < self->count; i++) {
    const char *text = pq_graph_text(self->graph, pq_call_argument(self, i));
    size += sizeof(pq_modifier) + (text ? strlen(text) : 0) + 1;
  }
  pq_date_call *call = pq_planner_borrow(self->planner, size, 1);
  if (!pq_report_is_clean(&self->planner->report)) return 0;

  call->function = (uint8_t)function;
  call->millis_rule = self->planner->host->dialect.millis_rule;
  call->modifier_count = (uint8_t)(self->count - time - 1);
  call->shows_millis = function == PQ_JULIANDAY_OF;
  call->needs_sqlite = function == PQ_STRFTIME_OF && !*format;
  pq_modifier *words = (void *)(call + 1);
  char *expanded = (char *)(words + call->modifier_count);
  char *end = expand_format(self, format, expanded) + 1;
  measure_format(expanded, call);
  uint32_t varying = lower_modifiers(self, time + 1, words, &end);
  return add_step(self->graph, pq_call_argument(self, time), call, (size_t)(end - (char *)call),
                  varying);
}
