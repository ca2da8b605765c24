/* Each chunk of a lot is first put in order of partition. The lot is then written as bands, each of
 * which has all its rows of a few neighbouring partitions. So a partition is later read from a few
 * long stretches of the file, and not from a little of every page. */
#include "cpu/exec/partition.h"

#include "base/memory.h"
#include "cpu/exec/builder.h"
#include "cpu/exec/join_keys.h"

enum { BAND_SIZE = 512 << 10 };

typedef struct pq_band {
  const pq_chunk *chunk; /* NULL if it has no rows */
  uint32_t first, end;   /* of its partitions */
} pq_band;

void pq_partitions_close(pq_partitions *self) {
  pq_collection_free(self->collection);
  pq_free(self->bands);
}

/* ---- Ordering a lot's chunks */

typedef struct piece {
  const pq_chunk *from;
  uint64_t first_number;
  pq_chunk *ordered;
} piece;

typedef struct divider {
  pq_partitions *to;
  piece *pieces;
  size_t piece_count;
} divider;

/* `words` has room for a number for each row, and half as much again. */
static pq_status order_rows(const pq_partitions *to, piece *own, pq_column *columns,
                            uint64_t *words, pq_error *error) {
  pq_context *statement = to->collection->context;
  uint32_t width = own->from->column_count, count = own->from->row_count;
  memcpy(columns, own->from->columns, width * sizeof *columns);
  columns[width] = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  columns[width].words = words;
  own->ordered = pq_pack_describe(columns, width + to->numbers_rows, NULL, count);
  if (!own->ordered) return pq_no_memory(error);
  own->ordered->is_partitioned = true;
  pq_buffer block;
  pq_status status = pq_context_take(statement, pq_chunk_measure(own->ordered), &block, error);
  if (status != PQ_OK) return status;
  pq_chunk_own(own->ordered, &statement->on_host, &block);

  /* With the seed of the index, all the keys of a partition would have nearly the same tags. */
  uint32_t *order = (uint32_t *)(words + count);
  pq_hash_keys(~statement->seed, columns, to->key_count, 0, count, words);
  pq_order_by_partition(words, count, 0, own->ordered->starts, order);
  for (uint32_t i = 0; to->numbers_rows && i < count; i++) words[i] = 0 - (own->first_number + i);
  pq_pack_fill(columns, order, own->ordered);
  return PQ_OK;
}

static pq_status order_piece(void *context, size_t index, pq_error *error) {
  const divider *all = context;
  piece *own = &all->pieces[index];
  pq_context *statement = all->to->collection->context;
  pq_column *columns = pq_calloc(own->from->column_count + 1, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  pq_buffer scratch = {0};
  pq_status status = pq_context_take(statement, 12ULL * own->from->row_count, &scratch, error);
  if (status == PQ_OK) status = order_rows(all->to, own, columns, (void *)scratch.data, error);
  pq_context_give(statement, &scratch);
  pq_free(columns);
  return status;
}

/* ---- Writing its bands */

static pq_chunk *describe_band(const divider *all, const pq_band *band) {
  const pq_chunk *like = all->pieces->ordered;
  pq_chunk *chunk = pq_chunk_create(like->columns, like->column_count, 0);
  if (!chunk) return NULL;
  chunk->is_partitioned = true;
  for (size_t i = 0; i < all->piece_count; i++) {
    const pq_chunk *from = all->pieces[i].ordered;
    uint32_t first = from->starts[band->first], count = from->starts[band->end] - first;
    for (uint32_t k = 0; k < chunk->column_count; k++)
      chunk->columns[k] = pq_column_for_both(&chunk->columns[k], &from->columns[k]);
    chunk->row_count += count;
    chunk->byte_count += pq_pack_measure(from, first, count);
  }
  return chunk;
}

static void fill_band(const divider *all, const pq_band *band, const pq_chunk *chunk) {
  uint32_t place = 0;
  uint64_t used = 0;
  for (uint32_t partition = 0; partition <= PQ_PARTITIONS; partition++) {
    chunk->starts[partition] = place;
    if (partition < band->first || partition >= band->end) continue;
    for (size_t i = 0; i < all->piece_count; i++) {
      const pq_chunk *from = all->pieces[i].ordered;
      uint32_t first = from->starts[partition], count = from->starts[partition + 1] - first;
      used = pq_pack_append(from->columns, first, count, chunk, place, used);
      place += count;
    }
    all->to->row_counts[partition] += place - chunk->starts[partition];
  }
}

static pq_status write_band(void *context, size_t index, pq_error *error) {
  const divider *all = context;
  pq_band *band = &all->to->bands[all->to->band_count + index];
  pq_chunk *chunk = describe_band(all, band);
  if (!chunk) return pq_no_memory(error);
  pq_status status =
      chunk->row_count > 0 ? pq_collection_place(all->to->collection, chunk, error) : PQ_OK;
  if (status != PQ_OK || chunk->row_count == 0) {
    pq_chunks_free(chunk);
    return status;
  }
  fill_band(all, band, chunk);
  status = pq_collection_add(all->to->collection, chunk, error);
  if (status == PQ_OK) band->chunk = chunk;
  return status;
}

static pq_status write_bands(divider *all, pq_error *error) {
  pq_partitions *self = all->to;
  const pq_context *statement = self->collection->context;
  uint64_t size = 0;
  for (size_t i = 0; i < all->piece_count; i++) size += all->pieces[i].ordered->size;
  uint64_t band_size = PQ_MIN(pq_collection_chunk_size(statement) / 2 + 1, BAND_SIZE);
  uint32_t count = (uint32_t)PQ_MIN(size / band_size + 1, PQ_PARTITIONS);
  if (!pq_grow(&self->bands, &self->band_capacity, self->band_count + count, sizeof(pq_band)))
    return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) {
    self->bands[self->band_count + i] =
        (pq_band){NULL, i * PQ_PARTITIONS / count, (i + 1) * PQ_PARTITIONS / count};
  }
  pq_status status = pq_parallel_for(&statement->crew, count, write_band, all, error);
  self->band_count += count;
  return status;
}

pq_status pq_partitions_add(pq_partitions *self, const pq_chunk *lot, pq_error *error) {
  pq_context *statement = self->collection->context;
  divider all = {.to = self};
  for (const pq_chunk *chunk = lot; chunk; chunk = chunk->next) all.piece_count++;
  all.pieces = pq_calloc(all.piece_count, sizeof *all.pieces);
  if (!all.pieces) return pq_no_memory(error);
  uint64_t number = self->collection->row_count;
  for (piece *next = all.pieces; lot; number += lot->row_count, lot = lot->next)
    *next++ = (piece){lot, number, NULL};
  pq_status status = pq_parallel_for(&statement->crew, all.piece_count, order_piece, &all, error);
  if (status == PQ_OK) status = write_bands(&all, error);
  for (size_t i = 0; i < all.piece_count; i++) pq_chunks_free(all.pieces[i].ordered);
  pq_context_settle(statement);
  pq_free(all.pieces);
  return status;
}

/* ---- Reading */

pq_status pq_partitions_borrow(const pq_partitions *self, uint32_t first, uint32_t end,
                               pq_chunk **out, pq_error *error) {
  uint64_t rows = 0;
  for (size_t i = self->band_count; i-- > 0;) {
    const pq_band *band = &self->bands[i];
    if (!band->chunk || band->end <= first || band->first >= end) continue;
    const uint32_t *starts = band->chunk->starts;
    uint32_t count = starts[end] - starts[first];
    if (count == 0) continue;
    pq_chunk *part = pq_chunk_borrow(band->chunk);
    if (!part) return pq_no_memory(error);
    pq_chunk_trim(part, starts[first], count);
    part->next = *out;
    *out = part;
    rows += count;
  }
  pq_collection_note_reading(self->collection, rows);
  return PQ_OK;
}
