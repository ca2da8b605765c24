/* Rows in Arrow's layout. Each kernel takes one column. A tile is the rows of one block. */
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"

namespace {

constexpr uint32_t STRING_LANES = 8; /* threads that copy one string */

struct findings {
  pq_word byte_count, null_count;
  pq_word misfit; /* with its bits inverted, so that all three start as 0 */
};

struct conversion {
  pq_column from;
  pq_arrow_type type;
  uint32_t row_count;
  uint32_t *tile_starts; /* of strings: where each tile's begin, and then their end */
  findings *found;
  uint8_t *validity, *values, *bytes;

  __device__ pq_cell cell(uint32_t row) const {
    return row < row_count ? pq_column_at(&from, row) : pq_cell_null();
  }
};

/* Grid: one block a tile, whose bytes it counts. A count that 32 bits do not hold stays too large.
 */
__global__ void __launch_bounds__(PQ_THREADS) count_bytes(conversion column) {
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t size = column.cell(pq_thread_number()).size, total = 0;
  pq_scan64(scratch).ExclusiveSum(size, size, total);
  if (threadIdx.x == 0)
    column.tile_starts[blockIdx.x] = total < UINT32_MAX ? static_cast<uint32_t>(total) : UINT32_MAX;
}

/* Grid: one block. */
__global__ void __launch_bounds__(PQ_THREADS) place_tiles(conversion column, uint32_t tile_count) {
  uint64_t total = pq_lengths_to_starts(column.tile_starts, tile_count);
  if (threadIdx.x == 0) column.found->byte_count = total;
}

/* Grid:   one thread a row. Each warp writes one word of each bitmap, whose padding holds all the
 *         words of the last tile.
 * Errors: the first value that does not fit is noted, and the column is then of no use. */
__global__ void __launch_bounds__(PQ_THREADS) write_values(conversion column) {
  uint32_t row = pq_thread_number(), width = pq_arrow_width(column.type);
  bool is_row = row < column.row_count;
  pq_cell cell = column.cell(row);
  pq_arrow_value value;
  if (!pq_arrow_convert(column.type, cell, &value))
    atomicMax(&column.found->misfit, ~(pq_word{row} << PQ_MISFIT_SHIFT | cell.type));
  if (is_row && !pq_arrow_has_bytes(column.type)) pq_arrow_store(column.values, row, width, &value);
  uint32_t rows = __ballot_sync(PQ_ALL_LANES, is_row);
  uint32_t valid = __ballot_sync(PQ_ALL_LANES, cell.type != PQ_CELL_NULL);
  uint32_t truths = __ballot_sync(PQ_ALL_LANES, value.words[0] != 0);
  if (row % 32 != 0) return;
  reinterpret_cast<uint32_t *>(column.validity)[row / 32] = valid;
  if (width == 0) reinterpret_cast<uint32_t *>(column.values)[row / 32] = truths;
  if (rows != valid)
    atomicAdd(&column.found->null_count, static_cast<pq_word>(__popc(rows ^ valid)));
}

/* Grid: one thread a row. It writes where its string ends. */
__global__ void __launch_bounds__(PQ_THREADS) write_offsets(conversion column) {
  __shared__ pq_scan32::TempStorage scratch;
  uint32_t *offsets = reinterpret_cast<uint32_t *>(column.values);
  uint32_t row = pq_thread_number(), size = column.cell(row).size, start = 0, total = 0;
  pq_scan32(scratch).ExclusiveSum(size, start, total);
  if (row == 0) offsets[0] = 0;
  if (row < column.row_count) offsets[row + 1] = column.tile_starts[blockIdx.x] + start + size;
}

/* Grid: any number of blocks, in which STRING_LANES neighbouring threads take each row. */
__global__ void __launch_bounds__(PQ_THREADS) copy_strings(conversion column) {
  const uint32_t *offsets = reinterpret_cast<const uint32_t *>(column.values);
  for (uint32_t row = pq_thread_number() / STRING_LANES; row < column.row_count;
       row += pq_thread_count() / STRING_LANES) {
    pq_cell cell = column.cell(row);
    uint8_t *out = column.bytes + offsets[row];
    for (uint32_t i = threadIdx.x % STRING_LANES; i < cell.size; i += STRING_LANES)
      out[i] = cell.bytes[i];
  }
}

void measure(pq_workspace &space, conversion *columns, const findings *found, pq_record &record) {
  uint32_t tiles = pq_item_blocks(record.row_count);
  bool has_strings = false;
  for (uint32_t k = 0; k < record.column_count; k++) {
    record.columns[k].byte_count = 0;
    if (!pq_arrow_has_bytes(columns[k].type)) continue;
    has_strings = true;
    columns[k].tile_starts = space.take<uint32_t>(tiles + 1);
    space.runner.launch(count_bytes, tiles, columns[k]);
    space.runner.launch(place_tiles, 1, columns[k], tiles);
  }
  found = has_strings ? space.download(found, record.column_count) : nullptr;
  for (uint32_t k = 0; found && k < record.column_count; k++)
    record.columns[k].byte_count = found[k].byte_count;
}

void fill(pq_workspace &space, conversion *columns, const findings *found, pq_record &record) {
  uint32_t tiles = pq_item_blocks(record.row_count);
  for (uint32_t k = 0; k < record.column_count; k++) {
    conversion &column = columns[k];
    column.validity = record.buffer.data + record.columns[k].validity;
    column.values = record.buffer.data + record.columns[k].values;
    column.bytes = record.buffer.data + record.columns[k].bytes;
    space.runner.launch(write_values, tiles, column);
    if (!pq_arrow_has_bytes(column.type)) continue;
    space.runner.launch(write_offsets, tiles, column);
    space.runner.launch(copy_strings, pq_row_blocks(4ULL * STRING_LANES * record.row_count),
                        column);
  }
  found = space.download(found, record.column_count);
  for (uint32_t k = 0; found && k < record.column_count; k++) {
    record.columns[k].null_count = found[k].null_count;
    record.columns[k].misfit = ~found[k].misfit;
  }
}

}  // namespace

void pq_make_record(pq_workspace &space, const pq_device_rows &rows, pq_record &record) {
  conversion *columns = space.take_on_host<conversion>(record.column_count);
  findings *found = space.take<findings>(record.column_count);
  if (!space.ok()) return;
  space.runner.zero(found, record.column_count * sizeof *found);
  for (uint32_t k = 0; k < record.column_count; k++) {
    columns[k].from = rows.on_host[k];
    columns[k].type = record.columns[k].type;
    columns[k].row_count = record.row_count;
    columns[k].found = found + k;
  }
  measure(space, columns, found, record);
  uint64_t size = space.ok() ? pq_record_lay_out(&record) : 0;
  if (size == 0) return;
  space.runner.status = pq_buffer_take(space.call.keeper, &space.runner.gpu->device_memory, size,
                                       &record.buffer, space.runner.error);
  if (space.ok()) fill(space, columns, found, record);
}
