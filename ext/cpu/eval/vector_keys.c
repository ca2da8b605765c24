#include "cpu/eval/vector_keys.h"

#include "base/memory.h"

#define EACH_ROW for (uint32_t i = 0; i < count; i++)

/* The answers for 64 rows are gathered in a word, so that no load waits for a store. The keys are
 * mostly a column that has left the cache, and goes on after them. This finds the bit of
 * pq_bitmap_bits(), but shifts it down: testing that function's mask is much slower here. */
static uint32_t filter_by_bitmap(const pq_key_filter *filter, const int64_t *keys, uint32_t count,
                                 uint32_t *restrict passed) {
  enum { AHEAD = 2048 };
  uint32_t kept = 0;
  for (uint32_t first = 0; first < count; first += 64) {
    uint64_t found = 0;
    for (size_t i = 0; i < 64; i += 8) pq_prefetch_after(keys + first, AHEAD + i * sizeof *keys);
    for (uint32_t i = PQ_MIN(first + 64, count); i-- > first;) {
      uint64_t place = (uint64_t)keys[i] - (uint64_t)filter->least;
      uint64_t is_inside = place / 64 < filter->word_count;
      found = 2 * found + (filter->words[place / 64 & (0 - is_inside)] >> place % 64 & is_inside);
    }
    for (; found; found &= found - 1) passed[kept++] = first + (uint32_t)__builtin_ctzll(found);
  }
  return kept;
}

uint32_t pq_vector_filter_keys(const pq_key_filter *shared, const pq_register *keys, uint32_t count,
                               uint32_t *restrict passed) {
  const pq_key_filter filter = *shared;
  const pq_register own = *keys;
  uint32_t kept = 0;
  if (own.form != PQ_FORM_INTEGERS || !filter.words || (own.nulls && filter.passes_null)) {
    EACH_ROW {
      passed[kept] = i;
      kept += (uint32_t)pq_may_join(&filter, pq_vector_at(&own, i)).integer;
    }
    return kept;
  }
  if (filter.is_bitmap) {
    kept = filter_by_bitmap(&filter, own.integers, count, passed);
  } else {
    EACH_ROW {
      pq_filter_bits place =
          pq_bloom_bits(&filter, pq_hash_word(filter.seed, (uint64_t)own.integers[i]));
      passed[kept] = i;
      kept += (filter.words[place.word] & place.bits) == place.bits;
    }
  }
  if (!own.nulls) return kept;
  count = kept;
  kept = 0;
  EACH_ROW {
    passed[kept] = passed[i];
    kept += !own.nulls[passed[i]];
  }
  return kept;
}
