/* The INTEGER forms of times, on which rows are compared, grouped and sorted in place of the text.
 * A time column has a count of pq_ticks, and a date function has the form of its format (see
 * date_format.h). Either is equal and ordered exactly as the text is. */
#ifndef PQ_EXPR_TIME_KEYS_H
#define PQ_EXPR_TIME_KEYS_H

#include "expr/date_format.h"

/* PQ_OP_TIME_TEXT, of an INTEGER. */
PQ_SHARED pq_cell pq_time_key_text(const pq_step *step, int64_t key, pq_cell format,
                                   pq_room *room) {
  if (step->index == PQ_TICK_NONE) return pq_integer_as_formatted(format, (uint64_t)key, room);
  return pq_moment_text(pq_moment_of_ticks(key, step->index), step->index != PQ_TICK_DAYS,
                        step->count, room);
}

/* PQ_OP_TIME_KEY, of a text. It has a key only if that key gives back the same text. */
PQ_SHARED pq_cell pq_time_key_of(const pq_step *step, pq_cell text, pq_cell format, pq_room room) {
  int64_t key = 0;
  pq_moment moment;
  int32_t offset = 0;
  bool has_key = step->index == PQ_TICK_NONE ? pq_formatted_as_integer(format.bytes, text, &key)
                                             : pq_read_plain_time(text, &moment, &offset) &&
                                                   pq_ticks_of(moment, step->index, &key);
  if (!has_key) return pq_cell_of(PQ_CELL_OVERFLOW, 0);
  pq_cell again = pq_time_key_text(step, key, format, &room);
  if (again.type == PQ_CELL_NO_ROOM) return again;
  return pq_cell_equal(again, text) ? pq_cell_integer(key) : pq_cell_of(PQ_CELL_OVERFLOW, 0);
}

#endif
