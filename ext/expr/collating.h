/* The steps of a query that stand for a collation. */
#ifndef PQ_EXPR_COLLATING_H
#define PQ_EXPR_COLLATING_H

#include "expr/collation.h"
#include "expr/dates.h"
#include "expr/program.h"

/* SQLite's NOCASE compares only the sizes of two texts once both have reached a NUL. */
PQ_SHARED pq_cell pq_fold_case(pq_cell text, pq_room *room) {
  pq_cell made;
  uint8_t *out = pq_room_take(room, text.size, &made);
  uint32_t byte = 1;
  for (uint32_t i = 0; out && i < text.size; i++) {
    if (byte != 0) byte = text.bytes[i];
    out[i] = (uint8_t)(byte - 'A' < 26 ? byte + ('a' - 'A') : byte);
  }
  return made;
}

/* Under PQ_COLLATION_TIMESTAMP, texts that have such a count are equal just if their counts are. */
PQ_SHARED bool pq_text_ticks(pq_cell text, uint32_t tick, int64_t *out) {
  enum { MOST_DAYS = 1 << 22 };
  pq_parsed_time time;
  if (!pq_parse_time(text.bytes, text.size, &time) || time.days < -MOST_DAYS ||
      time.days > MOST_DAYS)
    return false;
  pq_moment moment = {
      (time.days + (time.has_date ? 0 : PQ_DAY_OF_2000)) * PQ_DAY_SECONDS + time.second,
      time.nanos};
  return pq_ticks_of(moment, tick, out);
}

/* PQ_OP_SORT_KEY, PQ_OP_RANK and PQ_OP_UNRANK, of a text. SQLite's own collations have only the
 * first. */
PQ_SHARED pq_cell pq_apply_collation(const pq_step *step, pq_cell text, pq_room *room) {
  if (step->op == PQ_OP_UNRANK) {
    for (uint32_t i = 0; i < text.size; i++) {
      if (text.bytes[i] == 0)
        return pq_cell_bytes(text.type, text.bytes + i + 1, text.size - i - 1);
    }
    return text;
  }
  pq_collation collation = (pq_collation)step->index;
  if (collation == PQ_COLLATION_NOCASE) return pq_fold_case(text, room);
  if (collation == PQ_COLLATION_RTRIM) {
    while (text.size > 0 && text.bytes[text.size - 1] == ' ') text.size--;
    return text;
  }
  int64_t ticks = 0;
  if (step->count != PQ_TICK_NONE && pq_text_ticks(text, step->count, &ticks))
    return pq_cell_integer(ticks);
  bool is_rank = step->op == PQ_OP_RANK;
  if (is_rank && collation == PQ_COLLATION_TIMESTAMP &&
      pq_is_usual_timestamp(text.bytes, text.size))
    return text;
  pq_sort_key key;
  pq_sort_key_of(collation, text.bytes, text.size, &key);
  if (key.head_size == 0 && !is_rank) return pq_cell_bytes(text.type, text.bytes, key.size);

  pq_cell made;
  uint8_t *out = pq_room_take(room, key.size + (is_rank ? 1 + text.size : 0), &made);
  if (!out) return made;
  pq_sort_key_write(&key, out);
  for (uint32_t i = key.size; i < made.size; i++)
    out[i] = i == key.size ? 0 : text.bytes[i - key.size - 1];
  return made;
}

#endif
