/* The steps of a query that stand for a collation. */
#ifndef PQ_EXPR_COLLATING_H
#define PQ_EXPR_COLLATING_H

#include "expr/collation.h"
#include "expr/program.h"

/* PQ_OP_SORT_KEY, PQ_OP_RANK and PQ_OP_UNRANK, of a text. */
PQ_SHARED pq_cell pq_apply_collation(const pq_step *step, pq_cell text, pq_room *room) {
  if (step->op == PQ_OP_UNRANK) {
    for (uint32_t i = 0; i < text.size; i++) {
      if (text.bytes[i] == 0)
        return pq_cell_bytes(text.type, text.bytes + i + 1, text.size - i - 1);
    }
    return text;
  }
  pq_collation collation = (pq_collation)step->index;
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
