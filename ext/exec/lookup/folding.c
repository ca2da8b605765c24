#include "exec/lookup/folding.h"

#include "base/mix.h"

/* SQLite's NOCASE compares only the sizes of two texts once both have reached a NUL. */
static uint64_t fold_case(const uint8_t *text, size_t size) {
  uint64_t digest = size;
  uint64_t word = 0;
  for (size_t i = 0; i < size && text[i] != 0; i++) {
    word = word << 8 | (text[i] >= 'A' && text[i] <= 'Z' ? text[i] + ('a' - 'A') : text[i]);
    if (i % sizeof word == sizeof word - 1) digest = pq_mix(digest, word);
  }
  return pq_mix(digest, word);
}

static uint64_t fold_sort_key(pq_collation collation, const uint8_t *text, size_t size) {
  pq_sort_key key;
  pq_sort_key_of(collation, text, (uint32_t)size, &key);
  uint64_t digest = key.size;
  for (uint32_t i = 0; i < key.size; i++) digest = pq_mix(digest, pq_sort_key_byte(&key, i));
  return digest;
}

uint64_t pq_fold(pq_folding folding, const uint8_t *text, size_t size) {
  if (folding == PQ_FOLD_NOCASE) return fold_case(text, size);
  if (folding == PQ_FOLD_TIMESTAMP) return fold_sort_key(PQ_COLLATION_TIMESTAMP, text, size);
  if (folding == PQ_FOLD_TIME) return fold_sort_key(PQ_COLLATION_TIME, text, size);
  if (folding == PQ_FOLD_NUMBER) return fold_sort_key(PQ_COLLATION_NUMBER, text, size);
  while (folding == PQ_FOLD_RTRIM && size > 0 && text[size - 1] == ' ') size--;
  return pq_mix_bytes(0, text, size);
}

pq_literal pq_folded_subject(const pq_condition *condition, pq_value *cell) {
  pq_literal value = pq_condition_subject(condition, cell);
  if (condition->folding == PQ_FOLD_NONE || value.type != PQ_VALUE_TEXT) return value;
  uint64_t digest = pq_fold(condition->folding, value.bytes, value.size);
  value.bytes = memcpy(cell->text, &digest, sizeof digest);
  value.size = sizeof digest;
  return value;
}
