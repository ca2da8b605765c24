/* One thread's groups, in a hash table. The same table aggregates the rows of a program, and merges
 * the partial groups that come of that. */
#ifndef PQ_CPU_EXEC_GROUP_TABLE_H
#define PQ_CPU_EXEC_GROUP_TABLE_H

#include "cpu/exec/builder.h"
#include "job/grouping.h"

enum { PQ_DIRECT_KEYS = 6, PQ_MOST_TABLE_GROUPS = 1 << 20 };

/* The values of one key that the direct index has places for. */
typedef struct pq_key_range {
  pq_register_form form;
  uint64_t edition; /* of codes */
  int64_t least;    /* of integers, whose last place is for NULL */
  uint64_t size;
} pq_key_range;

typedef struct pq_group_table {
  const pq_grouping *shape;
  pq_builder groups;  /* a column for each key, one for each state, and one of hashes */
  uint32_t limit;     /* on the groups: the builder's capacity, or less once sums are wide */
  uint32_t most_rows; /* that it takes at once; no more than half the limit */
  pq_buffer *digits;  /* for each state: the words of a sum that has more than one digit */
  pq_register *keys;  /* of the rows being added */
  pq_cell *spare;     /* room for a vector of each key, and one more */

  /* Both hold a group's number plus 1, or 0. A bucket has bits of its hash above that. */
  pq_buffer index;
  uint32_t *buckets, *places;
  uint32_t bucket_mask, place_count;
  pq_key_range ranges[PQ_DIRECT_KEYS];
  bool has_places; /* clear it when the editions of codes start again */
  uint32_t placed; /* a group that has a place: it shows the keys that are constant */

  bool is_passing; /* each row becomes a group, with no search. Set it only when empty */
} pq_group_table;

/* How many groups a table of about this size holds: at least a few. So many of its sums may have
 * more than one digit. */
uint32_t pq_group_table_capacity(const pq_grouping *shape, uint32_t wide_sums, size_t size);

/* The most rows that such a table takes at once. */
uint32_t pq_group_table_most_rows(const pq_grouping *shape, uint32_t capacity);

/* With no room for text, the strings of the rows must outlast the table's use of them. *self starts
 * as zeros. Close it also after a failure. */
pq_status pq_group_table_open(pq_group_table *self, pq_context *context, const pq_grouping *shape,
                              uint32_t capacity, size_t text_capacity, pq_error *error);
void pq_group_table_close(pq_group_table *self);
void pq_group_table_clear(pq_group_table *self);

/* Whether it lacks room for so many more rows. */
static inline bool pq_group_table_is_full(const pq_group_table *self, uint32_t count) {
  if (self->shape->key_count == 0) count = 0;
  return self->groups.count + count > self->limit || pq_builder_is_full(&self->groups, count);
}

static inline pq_column *pq_group_table_hashes(const pq_group_table *self) {
  return &self->groups.columns[self->groups.column_count - 1];
}

/* Aggregate a vector of rows, of which `feed` says what the outputs are. */
pq_status pq_group_table_add(pq_group_table *self, const pq_grouping *feed, pq_bench *bench,
                             const pq_register *outputs, pq_error *error);

/* Merge some of a chunk's groups. */
pq_status pq_group_table_merge(pq_group_table *self, const pq_chunk *chunk, uint32_t first,
                               uint32_t count, pq_error *error);

/* ---- group_index.c */

/* Give each row of self->keys the number of its group, adding the keys of new ones. `hashes` may be
 * NULL. */
void pq_group_index_find(pq_group_table *self, uint32_t count, const uint64_t *hashes,
                         uint32_t *numbers);

/* The hashes that a table gives the keys of these rows. */
void pq_group_index_hash(uint64_t seed, const pq_column *keys, uint32_t key_count, size_t count,
                         uint64_t *hashes);

/* ---- states.c */

/* Give the groups from `first` on the states of no rows. */
void pq_states_start(pq_group_table *self, uint32_t first);

/* Add each row to the states of the group whose number it has. */
pq_status pq_states_add(pq_group_table *self, const pq_grouping *feed, pq_bench *bench,
                        const pq_register *outputs, const uint32_t *numbers, pq_error *error);

/* Likewise for partial groups, from row `first` on. */
pq_status pq_states_merge(pq_group_table *self, const pq_chunk *chunk, uint32_t first,
                          uint32_t count, const uint32_t *numbers, pq_error *error);

#endif
