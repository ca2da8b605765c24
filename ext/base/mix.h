/* Hashes that are never stored, and so may change between versions. Each call folds one more thing
 * into `hash`. */
#ifndef PQ_BASE_MIX_H
#define PQ_BASE_MIX_H

#include <stdint.h>
#include <string.h>

static inline uint64_t pq_mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
  return hash ^ hash >> 32;
}

static inline uint64_t pq_mix_bytes(uint64_t hash, const void *bytes, size_t size) {
  const uint8_t *at = bytes;
  uint64_t word = 0;
  hash = pq_mix(hash, size);
  for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
    memcpy(&word, at, sizeof word);
    hash = pq_mix(hash, word);
  }
  for (word = 0; size > 0; size--) word = word << 8 | at[size - 1];
  return pq_mix(hash, word);
}

#endif
