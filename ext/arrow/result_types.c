#include "arrow/result_types.h"

#include <stdio.h>

#include "plan/stages/outline.h"

enum {
  INTEGER = PQ_TYPE_BIT(PQ_CELL_INTEGER),
  REAL = PQ_TYPE_BIT(PQ_CELL_REAL),
  TEXT = PQ_TYPE_BIT(PQ_CELL_TEXT),
  BLOB = PQ_TYPE_BIT(PQ_CELL_BLOB),
  NUMBER = INTEGER | REAL,
};

static pq_arrow_type of_cell_types(unsigned types) {
  if (types & TEXT) return (pq_arrow_type){.kind = PQ_ARROW_STRING, .takes = TEXT};
  if (types & BLOB) return (pq_arrow_type){.kind = PQ_ARROW_BINARY, .takes = BLOB};
  if (types & REAL) return (pq_arrow_type){.kind = PQ_ARROW_FLOAT64, .takes = NUMBER};
  if (types & INTEGER) return (pq_arrow_type){.kind = PQ_ARROW_INT64, .takes = NUMBER};
  return (pq_arrow_type){.kind = PQ_ARROW_NULL};
}

/* A decimal that SQL has as a REAL is one again only if that is likely to have kept its digits. */
static pq_arrow_type of_decimal(const pq_type *type, unsigned cell_types) {
  enum { MOST_PLACES_OF_MONEY = 4 };
  int32_t precision = type->whole_digits + type->scale;
  bool is_rounded = cell_types & REAL &&
                    (type->decimals == PQ_DECIMALS_REAL ||
                     (precision > PQ_DECIMAL_REAL_DIGITS && type->scale > MOST_PLACES_OF_MONEY));
  bool is_unscaled = type->decimals == PQ_DECIMALS_UNSCALED;
  if (is_rounded || precision > PQ_DECIMAL256_DIGITS || type->scale > precision ||
      (is_unscaled && cell_types == INTEGER)) {
    return of_cell_types(cell_types);
  }
  return (pq_arrow_type){
      .kind = precision > PQ_DECIMAL128_DIGITS ? PQ_ARROW_DECIMAL256 : PQ_ARROW_DECIMAL128,
      .takes = (uint8_t)(cell_types | INTEGER),
      .scale = is_unscaled ? 0 : (uint8_t)type->scale};
}

static pq_arrow_type of_parquet(const pq_result_column *self) {
  const pq_type *type = self->forecast.type;
  uint8_t times = self->has_ticks ? INTEGER | TEXT : TEXT;
  switch (type->kind) {
    case PQ_TYPE_BOOLEAN:
      return (pq_arrow_type){.kind = PQ_ARROW_BOOLEAN, .takes = INTEGER};
    case PQ_TYPE_DECIMAL:
      return of_decimal(type, self->forecast.cell_types);
    case PQ_TYPE_DATE:
      return (pq_arrow_type){.kind = PQ_ARROW_DATE, .takes = times, .tick = PQ_TICK_DAYS};
    case PQ_TYPE_TIMESTAMP:
      return (pq_arrow_type){
          .kind = PQ_ARROW_TIMESTAMP, .takes = times, .tick = (uint8_t)pq_tick_of(type)};
    case PQ_TYPE_TIME:
      return (pq_arrow_type){.kind = PQ_ARROW_TIME, .takes = TEXT, .tick = PQ_TICK_NANOS};
    default:
      return pq_type_is_mixed(type)
                 ? (pq_arrow_type){.kind = PQ_ARROW_UINT64, .takes = INTEGER | TEXT}
                 : of_cell_types(self->forecast.cell_types);
  }
}

void pq_result_column_observe(pq_result_column *self, const pq_column *rows, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) self->seen_types |= PQ_TYPE_BIT(pq_column_type_at(rows, i));
  self->seen_types &= (uint8_t)~PQ_TYPE_BIT(PQ_CELL_NULL);
  if (!self->forecast.type) return;
  pq_arrow_type type = of_parquet(self);
  for (uint32_t i = 0; i < count && self->forecast.type; i++) {
    pq_arrow_value value;
    if (!pq_arrow_convert(type, pq_column_at(rows, i), &value)) self->forecast.type = NULL;
  }
}

static pq_arrow_type choose(const pq_result_column *self) {
  unsigned expected = self->forecast.cell_types, seen = self->seen_types;
  if (self->forecast.type) return of_parquet(self);
  if (!seen) return of_cell_types(expected);
  return of_cell_types(seen | ((seen | expected) & ~NUMBER ? 0 : expected));
}

pq_arrow_field pq_result_column_settle(pq_result_column *self) {
  static const char *const formats[] = {
      [PQ_ARROW_NULL] = "n",   [PQ_ARROW_BOOLEAN] = "b", [PQ_ARROW_INT64] = "l",
      [PQ_ARROW_UINT64] = "L", [PQ_ARROW_FLOAT64] = "g", [PQ_ARROW_DATE] = "tdD",
      [PQ_ARROW_TIME] = "ttn", [PQ_ARROW_STRING] = "u",  [PQ_ARROW_BINARY] = "z"};
  static const char units[] = {
      [PQ_TICK_MILLIS] = 'm', [PQ_TICK_MICROS] = 'u', [PQ_TICK_NANOS] = 'n'};
  pq_arrow_type type = self->type = choose(self);
  if (type.kind == PQ_ARROW_TIMESTAMP) {
    (void)snprintf(self->format, sizeof self->format, "ts%c:%s", units[type.tick],
                   self->forecast.type->is_utc ? "UTC" : "");
  } else if (type.kind == PQ_ARROW_DECIMAL128 || type.kind == PQ_ARROW_DECIMAL256) {
    (void)snprintf(self->format, sizeof self->format,
                   type.kind == PQ_ARROW_DECIMAL128 ? "d:38,%d" : "d:76,%d,256", type.scale);
  } else {
    (void)snprintf(self->format, sizeof self->format, "%s", formats[type.kind]);
  }
  return (pq_arrow_field){.name = self->name, .format = self->format, .is_nullable = true};
}

pq_status pq_result_column_refuse(const pq_result_column *self, uint32_t cell_type, uint64_t row,
                                  pq_error *error) {
  static const char *const cell_names[] = {"NULL", "INTEGER", "REAL", "TEXT", "BLOB"};
  static const char *const type_names[] = {"null",      "bool",       "int64",      "uint64",
                                           "float64",   "decimal128", "decimal256", "date32",
                                           "timestamp", "time64",     "string",     "binary"};
  unsigned kind = self->type.kind;
  bool is_number = cell_type == PQ_CELL_INTEGER || cell_type == PQ_CELL_REAL;
  bool has_numbers = kind >= PQ_ARROW_BOOLEAN && kind <= PQ_ARROW_DECIMAL256;
  const char *cast = kind == PQ_ARROW_NULL || kind == PQ_ARROW_BOOLEAN      ? cell_names[cell_type]
                     : cell_type == PQ_CELL_BLOB || kind == PQ_ARROW_BINARY ? "BLOB"
                     : cell_type == PQ_CELL_REAL && has_numbers             ? "REAL"
                                                                            : "TEXT";
  const char *other = is_number && kind == PQ_ARROW_FLOAT64 ? ", or CAST(... AS REAL) to round it"
                      : cell_type == PQ_CELL_REAL && kind == PQ_ARROW_DECIMAL128
                          ? ", or use decimals=text"
                          : "";
  return pq_fail(
      error, PQ_TOO_BIG,
      "column \"%s\": the %s in row %llu does not fit the stream's %s: write CAST(... AS "
      "%s)%s",
      self->name, cell_names[cell_type], (unsigned long long)row, type_names[kind], cast, other);
}
