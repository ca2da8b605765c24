/* A value with a tag before it, so that the min() of such blobs is the value in one chosen row of a
 * group. That is how a column outside GROUP BY gets the row that SQLite would take it from.
 *
 * The blob has the words of a key if there is one, the row's position, the value's bytes, and a
 * word for their size and type. The words of the tag are big-endian, so that blobs compare as they
 * do. */
#ifndef PQ_EXPR_TAGS_H
#define PQ_EXPR_TAGS_H

#include "expr/order.h"
#include "expr/words.h"

/* The `index` of PQ_OP_TAG. */
typedef enum pq_chosen_row { PQ_FIRST_ROW, PQ_ROW_OF_MIN, PQ_ROW_OF_MAX } pq_chosen_row;

PQ_SHARED uint32_t pq_key_word_count(uint32_t chosen, pq_cell key) {
  if (chosen == PQ_FIRST_ROW) return 0;
  if (pq_cell_has_bytes(key)) return key.size > 0 ? (key.size - 1) / PQ_BYTES_IN_SORT_WORD + 1 : 1;
  return 1 + (uint32_t)(pq_sort_word(key, 0) & 1);
}

/* Of rows with equal keys the first is chosen; but the last, if all the keys are NULL. */
PQ_SHARED pq_cell pq_tag(uint32_t chosen, pq_cell value, int64_t position, pq_cell key,
                         pq_room *room) {
  uint32_t count = pq_key_word_count(chosen, key);
  uint32_t size = pq_cell_has_bytes(value) ? value.size : 8;
  uint64_t total = ((uint64_t)count + 2 + (size + 7ULL) / 8) * 8;
  pq_cell made = pq_cell_of(PQ_CELL_OVERFLOW, 0);
  uint8_t *out = total <= INT32_MAX ? pq_room_take(room, (uint32_t)total, &made) : NULL;
  if (!out) return made;
  bool is_last = count > 0 && key.type == PQ_CELL_NULL;
  uint64_t flip = chosen == PQ_ROW_OF_MAX || is_last ? UINT64_MAX : 0;
  for (uint32_t i = 0; i < count; i++, out += 8)
    pq_store_word(out, pq_swap_bytes(pq_sort_word(key, i) ^ flip));
  pq_store_word(out, pq_swap_bytes((uint64_t)(is_last ? ~position : position)));
  for (uint32_t i = 0; i < size; i += 8) {
    pq_store_word(out += 8, pq_cell_has_bytes(value) ? pq_load_at_most(value.bytes + i, size - i)
                                                     : (uint64_t)value.integer);
  }
  pq_store_word(out + 8, (uint64_t)value.type << 32 | size);
  made.type = PQ_CELL_BLOB;
  return made;
}

PQ_SHARED pq_cell pq_untag(pq_cell tagged) {
  const uint8_t *end = tagged.bytes + tagged.size - 8;
  uint64_t last = pq_load64(end);
  uint32_t size = (uint32_t)last;
  pq_cell value = pq_cell_bytes((uint32_t)(last >> 32), end - (size + 7) / 8 * 8, size);
  return pq_cell_has_bytes(value) ? value : pq_cell_of(value.type, (int64_t)pq_load64(value.bytes));
}

#endif
