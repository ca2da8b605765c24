/* Joining the columns of chunks end to end. Their strings stay where they are. */
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"

namespace {

struct piece {
  uint32_t first_row;
  const pq_column *columns;
};

__device__ void copy_row(const pq_column &from, uint32_t own, const pq_column &to, uint32_t row) {
  if (to.width == 1) {
    pq_column_set(&to, row, pq_column_at(&from, own));
    return;
  }
  pq_sum sum = pq_column_sum(&from, own);
  for (uint32_t i = 0; i < to.width; i++)
    to.words[size_t{row} * to.width + i] =
        static_cast<uint64_t>(pq_sum_digit(sum, to.first_digit + i));
}

/* Grid: any number of blocks, whose threads take the rows in turn. */
__global__ void __launch_bounds__(PQ_THREADS)
    copy_pieces(const piece *pieces, uint32_t piece_count, pq_device_rows rows) {
  for (uint32_t row = pq_thread_number(); row < rows.row_count; row += pq_thread_count()) {
    const piece &own = PQ_OWNER(pieces, piece_count, first_row, row);
    for (uint32_t k = 0; k < rows.column_count; k++)
      copy_row(own.columns[k], row - own.first_row, rows.columns[k], row);
  }
}

}  // namespace

pq_device_rows pq_concatenate(pq_workspace &space, const pq_chunk *chunks, uint32_t column_count) {
  pq_device_rows rows = {nullptr, chunks->columns, nullptr,
                         nullptr, column_count,    chunks->row_count};
  if (!chunks->next) {
    rows.columns = space.upload(chunks->columns, column_count);
    return rows;
  }
  uint32_t count = 0;
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next) count++;
  pq_column *columns = space.take_on_host<pq_column>(column_count);
  pq_column *sources = space.take_on_host<pq_column>(size_t{count} * column_count);
  pq_column *sent = space.take<pq_column>(size_t{count} * column_count);
  piece *pieces = space.take_on_host<piece>(count);
  if (!space.ok()) return rows;

  rows.row_count = count = 0;
  memcpy(columns, chunks->columns, column_count * sizeof *columns);
  for (const pq_chunk *chunk = chunks; chunk; chunk = chunk->next, count++) {
    pieces[count] = {rows.row_count, sent + size_t{count} * column_count};
    memcpy(sources + size_t{count} * column_count, chunk->columns, column_count * sizeof *sources);
    for (uint32_t k = 0; k < column_count; k++)
      columns[k] = pq_column_for_both(&columns[k], &chunk->columns[k]);
    rows.row_count += chunk->row_count;
  }
  for (pq_column *column = columns; column < columns + column_count; column++) {
    column->words = space.take<uint64_t>(uint64_t{rows.row_count} * column->width);
    if (column->type_mask & PQ_BYTES_BITS) column->sizes = space.take<uint32_t>(rows.row_count);
    if (pq_types_vary(column->type_mask)) column->types = space.take<uint8_t>(rows.row_count);
  }
  rows.on_host = columns;
  rows.columns = space.upload(columns, column_count);
  space.runner.send(sent, sources, size_t{count} * column_count * sizeof *sources);
  space.runner.launch(copy_pieces, pq_row_blocks(rows.row_count), space.upload(pieces, count),
                      count, rows);
  return rows;
}
