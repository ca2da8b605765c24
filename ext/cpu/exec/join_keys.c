/* Rows go in blocks, and each pass over a block asks for the memory that the next will read. So the
 * cache misses of many rows overlap. */
#include "cpu/exec/join_keys.h"

#include "base/memory.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

enum { BLOCK = 128, CACHED_ENTRIES = 1 << 16 };

static bool has_only_integers(const pq_column *column) {
  return column->type_mask == PQ_TYPE_BIT(PQ_CELL_INTEGER);
}

void pq_hash_keys(uint64_t seed, const pq_column *keys, uint32_t key_count, uint32_t first,
                  uint32_t count, uint64_t *restrict out) {
  EACH_ROW out[i] = seed;
  for (uint32_t k = 0; k < key_count; k++) {
    const pq_column column = pq_column_from(keys[k], first);
    if (has_only_integers(&column)) {
      EACH_ROW out[i] = pq_hash_word(out[i], column.words[i]);
    } else {
      EACH_ROW out[i] = pq_cell_hash(out[i], pq_column_at(&column, i));
    }
  }
}

static void find_slots(const pq_join_index *index, const pq_column *keys, uint32_t first,
                       uint32_t count, pq_index_slot *restrict slots) {
  if (!index->is_direct) {
    uint64_t hashes[BLOCK];
    pq_hash_keys(index->seed, keys, index->key_count, first, count, hashes);
    EACH_ROW slots[i] = pq_hashed_slot(index, hashes[i]);
  } else {
    const pq_column column = pq_column_from(*keys, first);
    EACH_ROW slots[i] = pq_direct_slot(index, pq_column_at(&column, i));
  }
  if (index->size <= CACHED_ENTRIES) return;
  EACH_ROW __builtin_prefetch(&index->entries[PQ_MIN(slots[i].place, index->size)]);
}

/* Whether the keys were there already. The earlier row leads. */
static inline bool insert(const pq_join_index *index, pq_index_slot slot, uint32_t row) {
  uint32_t own = slot.tag | (row + 1);
  for (;; slot.place = pq_next_place(index, slot.place)) {
    uint32_t *place = &index->entries[slot.place];
    uint32_t entry = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (entry == 0 &&
        __atomic_compare_exchange_n(place, &entry, own, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return false;
    if (!pq_entry_matches(index, entry, slot.tag, index->keys, row)) continue;
    while (own < entry && !__atomic_compare_exchange_n(place, &entry, own, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    return true;
  }
}

bool pq_insert_keys(const pq_join_index *shared, uint32_t first, uint32_t total) {
  const pq_join_index index = *shared;
  bool has_nulls = false, has_duplicates = false;
  for (uint32_t k = 0; k < index.key_count; k++)
    has_nulls |= index.keys[k].type_mask & PQ_TYPE_BIT(PQ_CELL_NULL);
  for (uint32_t end = first + total; first < end; first += BLOCK) {
    pq_index_slot slots[BLOCK];
    uint32_t count = PQ_MIN(BLOCK, end - first);
    find_slots(&index, index.keys, first, count, slots);
    for (uint32_t i = 0; i < count; i++) {
      if (!has_nulls || pq_can_match(&index, first + i))
        has_duplicates |= insert(&index, slots[i], first + i);
    }
  }
  return has_duplicates;
}

/* As a rule the first entry that has a row's tag is its own. So each row takes that as a guess, and
 * the keys are then compared a column at a time. Only a wrong guess leads to the full search. */
static void find_hashed(const pq_join_index *index, const pq_column *keys, uint32_t first,
                        uint32_t count, const pq_index_slot *slots, uint32_t *restrict out) {
  uint32_t guessed[BLOCK];
  uint32_t guess_count = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t place = slots[i].place, entry = index->entries[place];
    while (((entry ^ slots[i].tag) > index->row_mask) & (entry != 0)) {
      place = pq_next_place(index, place);
      entry = index->entries[place];
    }
    out[i] = (entry & index->row_mask) - 1;
    guessed[guess_count] = i;
    guess_count += entry != 0;
  }
  bool is_wrong[BLOCK] = {0};
  for (uint32_t k = 0; k < index->key_count; k++) {
    const pq_column probe = pq_column_from(keys[k], first), build = index->keys[k];
    if (has_only_integers(&probe) && has_only_integers(&build)) {
      for (uint32_t i = 0; i < guess_count; i++)
        is_wrong[i] |= probe.words[guessed[i]] != build.words[out[guessed[i]]];
      continue;
    }
    for (uint32_t i = 0; i < guess_count; i++) __builtin_prefetch(&build.words[out[guessed[i]]]);
    for (uint32_t i = 0; i < guess_count; i++) {
      is_wrong[i] |=
          !pq_cell_equal(pq_column_at(&probe, guessed[i]), pq_column_at(&build, out[guessed[i]]));
    }
  }
  for (uint32_t i = 0; i < guess_count; i++) {
    uint32_t row = guessed[i];
    if (is_wrong[i]) out[row] = pq_find_leader(index, slots[row], keys, first + row);
  }
}

void pq_find_leaders(const pq_join_index *shared, const pq_column *keys, uint32_t first,
                     uint32_t total, uint32_t *restrict out) {
  const pq_join_index index = *shared;
  if (index.key_count == 0) {
    memset(out, 0, total * sizeof *out);
    return;
  }
  if (index.is_direct && has_only_integers(keys)) {
    const uint64_t *words = keys->words + first;
    for (size_t i = 0; i < total; i++) {
      uint32_t place = pq_direct_slot(&index, pq_cell_integer((int64_t)words[i])).place;
      out[i] = place == PQ_MISSING_ROW ? place : index.entries[place] - 1;
    }
    return;
  }
  for (uint32_t end = first + total; first < end; first += BLOCK, out += BLOCK) {
    pq_index_slot slots[BLOCK];
    uint32_t count = PQ_MIN(BLOCK, end - first);
    find_slots(&index, keys, first, count, slots);
    if (index.is_direct) {
      EACH_ROW out[i] = pq_find_leader(&index, slots[i], keys, first + i);
    } else {
      find_hashed(&index, keys, first, count, slots, out);
    }
  }
}
