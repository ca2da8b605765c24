/* Following a row into the arrays of a nested column, for one row. See decode/array.h for slots.
 * Every pointer is an address for the back end at work. */
#ifndef PQ_EXPR_UNNEST_H
#define PQ_EXPR_UNNEST_H

#include "decode/view.h"
#include "expr/column.h"

typedef enum pq_hop_kind {
  PQ_HOP_KEY,
  PQ_HOP_KEY_TO_NUL, /* it also finds a key that goes on after a NUL */
  PQ_HOP_INDEX,
  PQ_HOP_FROM_END,
} pq_hop_kind;

/* From the slot of a list or a map to that of one of its elements. */
typedef struct pq_hop {
  const uint32_t *offsets;
  pq_view keys;
  const uint8_t *name;
  uint32_t kind;   /* a pq_hop_kind */
  uint32_t number; /* the size of the name; an index from 0; or a place from the end, from 1 */
} pq_hop;

/* From each of `count` rows to a slot, or to PQ_MISSING_ROW: row i starts at starts[rows[i]].
 * Either list is NULL if it would only count from 0. */
typedef struct pq_walk {
  const uint32_t *rows, *starts;
  const pq_hop *hops;
  uint32_t hop_count, count;
} pq_walk;

/* Of keys that are alike, SQLite finds the first. */
PQ_SHARED uint32_t pq_hop_to_key(const pq_hop *hop, uint32_t first, uint32_t end) {
  uint32_t size = hop->number;
  for (uint32_t slot = first; slot < end; slot++) {
    pq_span key = pq_view_string(&hop->keys, pq_view_entry(&hop->keys, slot));
    if (key.size < size || (key.size > size && (hop->kind == PQ_HOP_KEY || key.at[size] != 0)))
      continue;
    uint32_t same = 0;
    while (same < size && key.at[same] == hop->name[same]) same++;
    if (same == size) return slot;
  }
  return PQ_MISSING_ROW;
}

PQ_SHARED uint32_t pq_walk_slot(const pq_walk *walk, uint32_t row) {
  uint32_t slot = walk->rows ? walk->rows[row] : row;
  if (walk->starts) slot = walk->starts[slot];
  for (uint32_t i = 0; i < walk->hop_count && slot != PQ_MISSING_ROW; i++) {
    const pq_hop *hop = &walk->hops[i];
    uint32_t first = hop->offsets[slot], end = hop->offsets[slot + 1];
    if (hop->kind == PQ_HOP_INDEX) {
      slot = hop->number < end - first ? first + hop->number : PQ_MISSING_ROW;
    } else if (hop->kind == PQ_HOP_FROM_END) {
      slot = hop->number <= end - first ? end - hop->number : PQ_MISSING_ROW;
    } else {
      slot = pq_hop_to_key(hop, first, end);
    }
  }
  return slot;
}

PQ_SHARED bool pq_slot_is_valid(const uint8_t *validity, uint32_t slot) {
  return slot != PQ_MISSING_ROW && (!validity || (validity[slot >> 3] >> (slot & 7) & 1));
}

/* ---- Unnesting */

/* Each row of the walk reaches a list, and gives a row for each of its elements. One that has none
 * gives a *blank* row, whose slot is missing, if the list is null and that counts, or if it is an
 * outer unnest. */
typedef struct pq_expansion {
  pq_walk walk;
  const uint32_t *offsets; /* NULL if no list has elements */
  const uint8_t *validity; /* of the lists */
  const uint8_t *holders;  /* the validity of what holds them */
  bool counts_null, is_outer;

  uint32_t *firsts; /* for each row of the walk: the slot of its first element, or missing */
  uint32_t *starts; /* likewise, and one more: the first of the rows that it gives */
} pq_expansion;

/* Set a row's `firsts`, and give how many rows it gives. */
PQ_SHARED uint32_t pq_expand_row(const pq_expansion *self, uint32_t row, bool *has_blank) {
  uint32_t slot = pq_walk_slot(&self->walk, row), first = 0, count = 0;
  if (slot != PQ_MISSING_ROW && self->offsets) {
    first = self->offsets[slot];
    count = self->offsets[slot + 1] - first;
  }
  self->firsts[row] = count > 0 ? first : PQ_MISSING_ROW;
  bool is_null = self->counts_null && !pq_slot_is_valid(self->validity, slot) &&
                 pq_slot_is_valid(self->holders, slot);
  bool is_blank = (count == 0) & (self->is_outer | is_null);
  *has_blank |= is_blank;
  return count + is_blank;
}

/* What is listed for each row that an expansion gives. */
typedef enum pq_listing { PQ_LIST_PARENTS, PQ_LIST_SLOTS, PQ_LIST_INDEXES } pq_listing;

/* Of such a row, which `parent` has given. */
PQ_SHARED uint32_t pq_listed(const pq_expansion *self, pq_listing what, uint32_t parent,
                             uint32_t row) {
  if (what == PQ_LIST_PARENTS) return parent;
  uint32_t first = self->firsts[parent], index = row - self->starts[parent];
  if (first == PQ_MISSING_ROW) return PQ_MISSING_ROW;
  return what == PQ_LIST_SLOTS ? first + index : index;
}

/* ---- Fetching */

typedef enum pq_fetch_kind {
  PQ_FETCH_VALUES,  /* of `width` bytes */
  PQ_FETCH_SLOTS,   /* their numbers, which are also the entries of strings that have no `values` */
  PQ_FETCH_LENGTHS, /* of lists; 0 if there are no `offsets` */
} pq_fetch_kind;

/* An array with a value for each row of the walk. A row whose slot is missing or not valid is null,
 * and has zeros. */
typedef struct pq_fetch {
  pq_walk walk;
  pq_fetch_kind kind;
  uint32_t width; /* 4, but for values */
  const uint8_t *validity, *values;
  const uint32_t *offsets;

  uint32_t *out_validity; /* NULL if no row can be null */
  uint8_t *out;
} pq_fetch;

/* Store a row's value, and give whether it is valid. */
PQ_SHARED bool pq_fetch_row(const pq_fetch *self, uint32_t row) {
  uint32_t slot = pq_walk_slot(&self->walk, row);
  bool is_valid = pq_slot_is_valid(self->validity, slot);
  const void *values = self->values;
  void *out = self->out;
  if (self->kind == PQ_FETCH_SLOTS) {
    ((uint32_t *)out)[row] = is_valid ? slot : 0;
  } else if (self->kind == PQ_FETCH_LENGTHS) {
    const uint32_t *offsets = self->offsets;
    ((uint32_t *)out)[row] = is_valid && offsets ? offsets[slot + 1] - offsets[slot] : 0;
  } else if (self->width == 4) {
    ((uint32_t *)out)[row] = is_valid ? ((const uint32_t *)values)[slot] : 0;
  } else if (self->width == 8) {
    ((uint64_t *)out)[row] = is_valid ? ((const uint64_t *)values)[slot] : 0;
  } else {
    for (size_t i = 0, width = self->width; i < width; i++)
      self->out[row * width + i] = is_valid ? self->values[slot * width + i] : 0;
  }
  return is_valid;
}

/* ---- Damage */

/* The offsets that two leaves have for one list. */
typedef struct pq_offset_pair {
  const uint32_t *left, *right;
} pq_offset_pair;

/* How many offsets both have at a depth, less 1. The pairs are those of each depth from the top. */
PQ_SHARED uint32_t pq_shared_slots(const pq_offset_pair *pairs, uint32_t depth, uint32_t count) {
  for (uint32_t i = 0; i < depth; i++) {
    uint32_t left = pairs[i].left[count], right = pairs[i].right[count];
    count = left < right ? left : right;
  }
  return count;
}

#endif
