/* The index of a join's build rows, and the pairs that it gives a probe row.
 *
 * Build rows with equal keys are a group, and the first of them is its leader. The index is a table
 * of leaders with open addressing, so a key that many rows have costs no more than another. Where
 * the key is one integer in a dense range, its value is its place in the table. */
#ifndef PQ_EXPR_JOIN_INDEX_H
#define PQ_EXPR_JOIN_INDEX_H

#include "expr/column.h"

/* A leader's part of `members`. */
typedef struct __attribute__((aligned(8))) pq_key_group {
  uint32_t first, count;
} pq_key_group;

typedef struct pq_join_index {
  const pq_column *keys;
  const bool *matches_null; /* for each key */
  uint32_t key_count, row_count;

  /* An entry is a leader plus 1, or 0. The bits beyond `row_mask` hold some of the hash, which
   * spares most comparisons with other keys. */
  uint32_t *entries;
  uint32_t size, row_mask;
  uint64_t seed;
  bool is_direct;
  int64_t least; /* with that: the key of the first entry */

  /* These are NULL where no two rows have equal keys, or the join has no use for them. */
  uint32_t *leaders;    /* for each row; PQ_MISSING_ROW if it is in no group */
  pq_key_group *groups; /* at the number of each leader */
  uint32_t *members;    /* the rows of each group, ascending */

  uint8_t *marks;    /* 1 for each row that has had a match; or NULL */
  bool marks_groups; /* a leader's mark stands for its group */
  bool skips_marked; /* a row that is marked is left out when the groups are next listed */
} pq_join_index;

/* Where the search for a row's keys starts. */
typedef struct pq_index_slot {
  uint32_t place; /* PQ_MISSING_ROW if they cannot be in the index */
  uint32_t tag;
} pq_index_slot;

PQ_SHARED uint64_t pq_keys_hash(uint64_t hash, const pq_column *keys, uint32_t count, size_t row) {
  for (uint32_t k = 0; k < count; k++) hash = pq_cell_hash(hash, pq_column_at(&keys[k], row));
  return hash;
}

PQ_SHARED pq_index_slot pq_hashed_slot(const pq_join_index *index, uint64_t hash) {
  pq_index_slot slot = {(uint32_t)((hash & UINT32_MAX) * index->size >> 32),
                        (uint32_t)(hash >> 32) & ~index->row_mask};
  return slot;
}

PQ_SHARED pq_index_slot pq_direct_slot(const pq_join_index *index, pq_cell key) {
  key = pq_cell_whole(key);
  uint64_t place = (uint64_t)key.integer - (uint64_t)index->least;
  bool is_inside = key.type == PQ_CELL_INTEGER && place < index->size;
  pq_index_slot slot = {is_inside ? (uint32_t)place : PQ_MISSING_ROW, 0};
  return slot;
}

PQ_SHARED uint32_t pq_next_place(const pq_join_index *index, uint32_t place) {
  return place + 1 < index->size ? place + 1 : 0;
}

/* Whether a build row belongs in the index. A probe row's NULL then needs no test of its own. */
PQ_SHARED bool pq_can_match(const pq_join_index *index, uint32_t row) {
  for (uint32_t k = 0; k < index->key_count; k++) {
    if (pq_column_type_at(&index->keys[k], row) == PQ_CELL_NULL && !index->matches_null[k])
      return false;
  }
  return true;
}

/* Whether an entry, which is not 0, is that of a row's keys. */
PQ_SHARED bool pq_entry_matches(const pq_join_index *index, uint32_t entry, uint32_t tag,
                                const pq_column *keys, size_t row) {
  if (index->is_direct) return true;
  entry ^= tag;
  if (entry > index->row_mask) return false;
  for (uint32_t k = 0; k < index->key_count; k++) {
    if (!pq_cell_equal(pq_column_at(&keys[k], row), pq_column_at(&index->keys[k], entry - 1)))
      return false;
  }
  return true;
}

/* PQ_MISSING_ROW if no build row has the keys. */
PQ_SHARED uint32_t pq_find_leader(const pq_join_index *index, pq_index_slot slot,
                                  const pq_column *keys, size_t row) {
  if (slot.place == PQ_MISSING_ROW) return PQ_MISSING_ROW;
  for (;; slot.place = pq_next_place(index, slot.place)) {
    uint32_t entry = index->entries[slot.place];
    if (entry == 0 || pq_entry_matches(index, entry, slot.tag, keys, row))
      return (entry & index->row_mask) - 1;
  }
}

PQ_SHARED bool pq_is_skipped(const pq_join_index *index, uint32_t row) {
  return index->skips_marked && index->marks[row];
}

PQ_SHARED bool pq_is_marked(const pq_join_index *index, uint32_t row) {
  if (index->marks_groups && index->leaders) row = index->leaders[row];
  return row != PQ_MISSING_ROW && index->marks[row];
}

/* ---- Pairs */

/* When a probe row has a last pair that lacks a build row. */
typedef enum pq_outer_pair { PQ_OUTER_NEVER, PQ_OUTER_IF_ALONE, PQ_OUTER_ALWAYS } pq_outer_pair;

/* Some probe rows, and which rows of their groups they are paired with. Each array has an item for
 * each of the rows. */
typedef struct pq_pairing {
  uint32_t *leaders; /* PQ_MISSING_ROW for a row whose keys no build row has */
  uint64_t *ends;    /* how many pairs its piece has, up to and with the row */

  /* NULL, or the first build row that has met the join's condition, or PQ_MISSING_ROW. A row that
   * has one gets no pairs when they are next counted. */
  uint32_t *firsts;
  uint32_t skipped, most; /* of each group's rows */
  uint32_t outer;         /* a pq_outer_pair */
} pq_pairing;

PQ_SHARED pq_key_group pq_group_of(const pq_join_index *index, uint32_t leader) {
  pq_key_group lone = {0, leader != PQ_MISSING_ROW};
  return index->groups && lone.count > 0 ? index->groups[leader] : lone;
}

PQ_SHARED uint32_t pq_pair_count(const pq_join_index *index, const pq_pairing *pairing,
                                 size_t row) {
  if (pairing->firsts && pairing->firsts[row] != PQ_MISSING_ROW) return 0;
  uint32_t count = pq_group_of(index, pairing->leaders[row]).count;
  count = count > pairing->skipped ? count - pairing->skipped : 0;
  if (count > pairing->most) count = pairing->most;
  return count +
         (pairing->outer == PQ_OUTER_ALWAYS || (pairing->outer == PQ_OUTER_IF_ALONE && count == 0));
}

/* The build row of a probe row's pair, which counts from 0. */
PQ_SHARED uint32_t pq_pair_build_row(const pq_join_index *index, const pq_pairing *pairing,
                                     size_t row, uint32_t pair) {
  uint32_t leader = pairing->leaders[row];
  pq_key_group group = pq_group_of(index, leader);
  pair += pairing->skipped;
  if (pair >= group.count) return PQ_MISSING_ROW;
  return index->groups ? index->members[group.first + pair] : leader;
}

/* The row that has a piece's pair, from the `ends` of the piece's rows. */
PQ_SHARED uint32_t pq_pair_probe_row(const uint64_t *ends, uint32_t row_count, uint64_t pair) {
  uint32_t low = 0;
  for (uint32_t high = row_count - 1; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if (ends[middle] > pair) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

#endif
