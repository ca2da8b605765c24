/* One thread's rows, as columns that can be added to and changed. Packing makes a chunk of them. */
#ifndef PQ_CPU_EXEC_BUILDER_H
#define PQ_CPU_EXEC_BUILDER_H

#include "column/collection.h"
#include "cpu/eval/vector.h"
#include "format/arena.h"

/* The bytes that a row takes in each column, beside its strings and the further digits of sums. */
enum { PQ_BUILDER_CELL_SIZE = 13 };

typedef struct pq_builder {
  pq_context *context;
  pq_column *columns;
  uint32_t column_count, count, capacity;
  pq_buffer memory; /* of the columns' arrays */

  size_t text_capacity; /* 0 if strings are borrowed, and not copied */
  size_t text_size;     /* of all the copies; past the capacity, the rest are in `overflow` */
  pq_buffer text;
  pq_arena overflow;
  bool has_failed; /* there was no memory for a copy */
} pq_builder;

/* *self starts as zeros. Close it also after a failure. */
pq_status pq_builder_open(pq_builder *self, pq_context *context, uint32_t column_count,
                          uint32_t capacity, size_t text_capacity, pq_error *error);
void pq_builder_close(pq_builder *self);
void pq_builder_clear(pq_builder *self);

/* Whether it should be packed and cleared before it takes so many more rows. */
static inline bool pq_builder_is_full(const pq_builder *self, uint32_t count) {
  return self->count + count > self->capacity || self->text_size > self->text_capacity / 8 * 7;
}

/* Let a column hold these types too. This must come before they are put in it. */
void pq_builder_admit(pq_builder *self, uint32_t column, uint32_t type_mask);

pq_cell pq_builder_copy(pq_builder *self, pq_cell string);

static inline void pq_builder_put(pq_builder *self, const pq_column *column, size_t row,
                                  pq_cell cell) {
  if (pq_cell_has_bytes(cell) && self->text_capacity > 0) cell = pq_builder_copy(self, cell);
  pq_column_set(column, row, cell);
}

/* Put `count` rows of a vector after the builder's own: those chosen, or with NULL the first. The
 * caller adds to self->count once every column has them. */
void pq_builder_append(pq_builder *self, uint32_t column, const pq_register *vector,
                       const uint32_t *chosen, uint32_t count);

/* Add some rows of columns that are not sums, and count them. */
void pq_builder_add_rows(pq_builder *self, const pq_column *columns, size_t first, uint32_t count);

static inline pq_status pq_builder_check(const pq_builder *self, pq_error *error) {
  return self->has_failed ? pq_no_memory(error) : PQ_OK;
}

/* Rows of a column as a vector. It may be made in `spare`, which has room for `count` cells. */
pq_register pq_vector_of_column(const pq_column *column, size_t first, uint32_t count,
                                pq_cell *spare);

/* ---- pack.c */

/* A chunk, as yet with no block, for the rows in `order`, or with NULL for the first `count`. NULL
 * if memory is short. */
pq_chunk *pq_pack_describe(const pq_column *columns, uint32_t column_count, const uint32_t *order,
                           uint32_t count);

/* Copy the same rows to that chunk, once it has been placed. */
void pq_pack_fill(const pq_column *columns, const uint32_t *order, pq_chunk *chunk);

/* Both of those, in a block that the statement pays for. The caller frees *out. */
pq_status pq_pack_chunk(pq_context *context, const pq_column *columns, uint32_t column_count,
                        const uint32_t *order, uint32_t count, pq_chunk **out, pq_error *error);

/* Copy some consecutive rows to a chunk that can hold their types, from its row `place` on. Their
 * strings go after the first `used` of its bytes. Gives the new `used`. */
uint64_t pq_pack_append(const pq_column *columns, uint32_t first, size_t count,
                        const pq_chunk *chunk, uint32_t place, uint64_t used);

/* The size of the strings of such rows. */
uint64_t pq_pack_measure(const pq_chunk *chunk, uint32_t first, size_t count);

/* A stable order of rows by PQ_PARTITION_BITS of their hashes: the top ones at level 0, and then
 * the next. `starts` is as in a chunk. */
void pq_order_by_partition(const uint64_t *hashes, uint32_t count, uint32_t level, uint32_t *starts,
                           uint32_t *order);

#endif
