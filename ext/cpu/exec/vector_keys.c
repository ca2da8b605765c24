#include "cpu/exec/vector_keys.h"

#define EACH_ROW for (uint32_t i = 0; i < count; i++)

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
    EACH_ROW {
      pq_filter_bits place = pq_bitmap_bits(&filter, own.integers[i]);
      passed[kept] = i;
      kept += (filter.words[place.word] & place.bits) != 0;
    }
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
