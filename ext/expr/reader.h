/* From a slot of a decoded column to its cell, for the values that need no more than this. */
#ifndef PQ_EXPR_READER_H
#define PQ_EXPR_READER_H

#include "decode/view.h"
#include "expr/dates.h"
#include "expr/outcome.h"

typedef enum pq_reader_kind {
  PQ_READ_CONSTANT,
  PQ_READ_ROWID, /* `constant`, plus the slot; or plus the slot's uint32_t if there are values */
  PQ_READ_BOOLEAN,
  PQ_READ_INT32,
  PQ_READ_INT64,
  PQ_READ_DOUBLE,
  PQ_READ_FLOAT,
  PQ_READ_STRING,      /* a BYTE_ARRAY, as a cell of `type` */
  PQ_READ_FIXED,       /* likewise */
  PQ_READ_UNSIGNED,    /* `scale` is its bits. With `type` REAL, only the host reads a large one */
  PQ_READ_DECIMAL,     /* little-endian; with `type` REAL it is over `scale`, a power of ten */
  PQ_READ_BIG_DECIMAL, /* likewise, big-endian, in either kind of byte array */
  PQ_READ_DATE, /* these three are text; or with `type` INTEGER, a count of `out_scale` a second */
  PQ_READ_TIMESTAMP, /* `scale` is its units in a second */
  PQ_READ_INT96,
  PQ_READ_OTHER,   /* only the host can read its values */
  PQ_READ_OUTCOME, /* from a chunk, and not from a decoded column */
} pq_reader_kind;

typedef struct pq_reader {
  pq_cell constant;
  pq_view view;
  uint8_t kind, type;
  bool ends_at_nul;        /* a string is cut at its first NUL */
  uint8_t fraction_digits; /* of a timestamp as text; 0 for as few as it needs */
  uint8_t tick; /* with a pq_tick, a time is a count of those, and text only if it has none */
  int64_t scale, out_scale;
  int64_t most;       /* only the host makes a REAL of a decimal further from 0, unscaled */
  const void *source; /* for the fallback */
  pq_outcome_source outcome;
} pq_reader;

PQ_SHARED int64_t pq_stored_integer(const pq_view *view, uint32_t slot) {
  const void *values = view->values;
  return view->width == 4 ? ((const int32_t *)values)[slot] : ((const int64_t *)values)[slot];
}

PQ_SHARED pq_span pq_stored_bytes(const pq_view *view, uint32_t slot) {
  if (view->offsets) return pq_view_string(view, pq_view_entry(view, slot));
  pq_span fixed = {view->values + (size_t)slot * view->width, view->width};
  return fixed;
}

/* A `scale` cannot hold 10^19 to 10^22: an `out_scale` above 1 is a further factor of it. Both
 * sides of the division are exact, so it rounds once. */
PQ_SHARED pq_cell pq_read_decimal(const pq_reader *reader, uint32_t slot) {
  int64_t unscaled = 0;
  if (reader->kind == PQ_READ_DECIMAL) {
    unscaled = pq_stored_integer(&reader->view, slot);
  } else {
    pq_span number = pq_stored_bytes(&reader->view, slot);
    unscaled = number.size > 0 && number.at[0] >= 0x80 ? -1 : 0;
    for (uint32_t i = 0; i < number.size; i++) {
      if (unscaled >> 55 != unscaled >> 63) return pq_cell_fallback();
      unscaled = unscaled * 256 + number.at[i];
    }
  }
  if (reader->type == PQ_CELL_INTEGER) return pq_cell_integer(unscaled);
  if (unscaled > reader->most || unscaled < -reader->most) return pq_cell_fallback();
  double divisor = (double)reader->scale;
  if (reader->out_scale > 1) divisor *= (double)reader->out_scale;
  return pq_cell_real((double)unscaled / divisor);
}

PQ_SHARED pq_moment pq_stored_moment(const pq_reader *reader, uint32_t slot) {
  if (reader->kind == PQ_READ_INT96)
    return pq_moment_of_int96((const uint32_t *)(const void *)reader->view.values +
                              (size_t)slot * 3);
  int64_t count = pq_stored_integer(&reader->view, slot);
  if (reader->kind == PQ_READ_DATE) return pq_moment_split(count * PQ_DAY_SECONDS, 1);
  if (reader->scale == 1000) return pq_moment_split(count, 1000);
  if (reader->scale == 1000000) return pq_moment_split(count, 1000000);
  return reader->scale == 1 ? pq_moment_split(count, 1) : pq_moment_split(count, PQ_SECOND_NANOS);
}

PQ_SHARED pq_cell pq_read_moment(const pq_reader *reader, uint32_t slot, pq_room *room) {
  bool is_count = reader->type == PQ_CELL_INTEGER;
  if (is_count && reader->kind == PQ_READ_TIMESTAMP && reader->scale == reader->out_scale)
    return pq_cell_integer(pq_stored_integer(&reader->view, slot));
  pq_moment moment = pq_stored_moment(reader, slot);
  int64_t count = 0;
  if (reader->tick != PQ_TICK_NONE && pq_ticks_of(moment, reader->tick, &count))
    return pq_cell_integer(count);
  if (!is_count)
    return pq_moment_text(moment, reader->kind != PQ_READ_DATE, reader->fraction_digits, room);
  int64_t part = (int64_t)((uint64_t)moment.nanos * (uint32_t)reader->out_scale / PQ_SECOND_NANOS);
  bool fits =
      pq_product_fits(moment.seconds, reader->out_scale, &count) && count <= INT64_MAX - part;
  return fits ? pq_cell_integer(count + part) : pq_cell_fallback();
}

/* PQ_CELL_FALLBACK for what it cannot give exactly as value/value.h does. Needs PQ_SMALL_ROOM at
 * most.
 */
PQ_SHARED pq_cell pq_read(const pq_reader *reader, uint32_t slot, pq_room *room) {
  const pq_view *view = &reader->view;
  const void *values = view->values;
  if (reader->kind == PQ_READ_CONSTANT) return reader->constant;
  if (reader->kind == PQ_READ_ROWID)
    return pq_cell_integer(reader->constant.integer + pq_view_entry(view, slot));
  if (reader->kind == PQ_READ_OUTCOME) return pq_outcome_at(&reader->outcome, slot);
  if (reader->kind == PQ_READ_OTHER) return pq_cell_fallback();
  if (!pq_view_has(view, slot)) return pq_cell_null();
  switch (reader->kind) {
    case PQ_READ_BOOLEAN:
      return pq_cell_integer(view->values[slot] != 0);
    case PQ_READ_INT32:
      return pq_cell_integer(((const int32_t *)values)[slot]);
    case PQ_READ_INT64:
      return pq_cell_integer(((const int64_t *)values)[slot]);
    case PQ_READ_DOUBLE:
      return pq_cell_real(((const double *)values)[slot]);
    case PQ_READ_FLOAT:
      return pq_cell_real(((const float *)values)[slot]);
    case PQ_READ_STRING:
    case PQ_READ_FIXED: {
      pq_span string = pq_stored_bytes(view, slot);
      for (uint32_t i = 0; reader->ends_at_nul && i < string.size; i++) {
        if (string.at[i] == 0) string.size = i;
      }
      return pq_cell_bytes(reader->type, string.at, string.size);
    }
    case PQ_READ_UNSIGNED: {
      uint64_t number =
          (uint64_t)pq_stored_integer(view, slot) & ~(uint64_t)0 >> (64 - reader->scale);
      if (number <= INT64_MAX) return pq_cell_integer((int64_t)number);
      return reader->type == PQ_CELL_REAL ? pq_cell_fallback()
                                          : pq_digits_text(number, false, room);
    }
    case PQ_READ_DECIMAL:
    case PQ_READ_BIG_DECIMAL:
      return pq_read_decimal(reader, slot);
    default:
      return pq_read_moment(reader, slot, room);
  }
}

#endif
