/* Gathering rows and their strings into a chunk. Each string starts at a multiple of 8, so that it
 * can be written in whole words. */
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"

namespace {

constexpr uint32_t STRING_LANES = 8; /* threads that copy one string */

struct packing {
  const pq_column_source *sources;
  uint32_t column_count, copy_count;
  pq_row_list chosen;
  uint64_t *starts; /* for each row, the place of its first string; NULL if there are none */

  __device__ pq_cell cell(const pq_column_source &source, uint32_t index) const {
    if (source.kind == pq_column_source::LISTED) return pq_column_at(&source.from, chosen[index]);
    pq_word best = source.planes[size_t{index} * copy_count];
    return best ? pq_column_at(&source.from, best - 1) : pq_cell_null();
  }
};

__device__ uint64_t padded_size(pq_cell cell) { return (cell.size + uint64_t{7}) / 8 * 8; }

/* Grid: one thread a row. Their strings get places by a scan, and one atomic for the block. */
__global__ void __launch_bounds__(PQ_THREADS) place_strings(packing all, pq_word *byte_count) {
  __shared__ pq_scan64::TempStorage scratch;
  __shared__ uint64_t block_start;
  uint32_t index = pq_thread_number();
  uint64_t start = 0, size = 0;
  for (uint32_t k = 0; index < all.chosen.count && k < all.column_count; k++) {
    if (all.sources[k].from.sizes) start += padded_size(all.cell(all.sources[k], index));
  }
  pq_scan64(scratch).ExclusiveSum(start, start, size);
  if (threadIdx.x == 0) block_start = atomicAdd(byte_count, pq_word{size});
  __syncthreads();
  if (index < all.chosen.count) all.starts[index] = block_start + start;
}

/* Grid: any number of blocks, whose threads take the rows in turn. */
__global__ void __launch_bounds__(PQ_THREADS, 4) write_columns(packing all) {
  size_t plane_size = size_t{all.chosen.count} * all.copy_count;
  for (uint32_t index = pq_thread_number(); index < all.chosen.count; index += pq_thread_count()) {
    uint64_t place = all.starts ? all.starts[index] : 0;
    for (uint32_t k = 0; k < all.column_count; k++) {
      const pq_column_source &source = all.sources[k];
      uint32_t width = source.to.width;
      uint64_t *words = source.to.words + size_t{index} * width;
      if (source.kind == pq_column_source::PLANES) {
        for (uint32_t i = 0; i < width; i++)
          words[i] = source.planes[i * plane_size + size_t{index} * all.copy_count];
      } else if (width > 1) {
        for (uint32_t i = 0; i < width; i++)
          words[i] = source.from.words[size_t{all.chosen[index]} * width + i];
      } else {
        pq_cell cell = all.cell(source, index);
        if (pq_cell_has_bytes(cell)) cell.integer = static_cast<int64_t>(source.to.base + place);
        place += padded_size(cell);
        pq_column_set(&source.to, index, cell);
      }
    }
  }
}

/* Grid: any number of blocks, in which STRING_LANES neighbouring threads take each row. */
__global__ void __launch_bounds__(PQ_THREADS) copy_strings(packing all, uint64_t *out) {
  for (uint32_t index = pq_thread_number() / STRING_LANES; index < all.chosen.count;
       index += pq_thread_count() / STRING_LANES) {
    uint64_t *words = out + all.starts[index] / 8;
    for (uint32_t k = 0; k < all.column_count; k++) {
      if (!all.sources[k].from.sizes) continue;
      pq_cell cell = all.cell(all.sources[k], index);
      for (uint32_t i = threadIdx.x % STRING_LANES * 8; i < cell.size; i += STRING_LANES * 8)
        words[i / 8] = pq_load_at_most(cell.bytes + i, cell.size - i);
      words += padded_size(cell) / 8;
    }
  }
}

}  // namespace

pq_chunk *pq_pack_columns(pq_workspace &space, pq_column_source *sources, uint32_t column_count,
                          pq_row_list chosen, uint32_t copy_count) {
  pq_column *like = space.take_on_host<pq_column>(column_count);
  if (!space.ok() || chosen.count == 0) return nullptr;
  bool has_strings = false;
  for (uint32_t k = 0; k < column_count; k++) {
    like[k] = sources[k].from;
    if (sources[k].kind == pq_column_source::BEST) like[k].type_mask |= PQ_TYPE_BIT(PQ_CELL_NULL);
    has_strings |= like[k].sizes != nullptr;
  }
  packing all = {nullptr, column_count, copy_count, chosen, nullptr};
  uint64_t byte_count = 0;
  if (has_strings) {
    all.sources = space.upload(sources, column_count);
    all.starts = space.take<uint64_t>(chosen.count);
    pq_word *total = space.take<pq_word>(1);
    space.runner.zero(total, sizeof *total);
    space.runner.launch(place_strings, pq_item_blocks(chosen.count), all, total);
    if (const pq_word *found = space.download(total, 1)) byte_count = *found;
  }

  pq_chunk *chunk = pq_chunk_create(like, column_count, chosen.count);
  if (chunk) chunk->byte_count = byte_count;
  if (!space.place(chunk)) return nullptr;
  for (uint32_t k = 0; k < column_count; k++) sources[k].to = chunk->columns[k];
  all.sources = space.upload(sources, column_count);
  space.runner.launch(write_columns, pq_row_blocks(4ULL * chosen.count), all);
  if (byte_count > 0) {
    space.runner.launch(copy_strings, pq_row_blocks(4ULL * STRING_LANES * chosen.count), all,
                        reinterpret_cast<uint64_t *>(chunk->bytes));
  }
  space.wait();
  return chunk;
}

pq_chunk *pq_pack_rows(pq_workspace &space, const pq_column *columns, uint32_t column_count,
                       pq_row_list chosen) {
  pq_column_source *sources = space.take_on_host<pq_column_source>(column_count);
  for (uint32_t k = 0; sources && k < column_count; k++) sources[k].from = columns[k];
  return pq_pack_columns(space, sources, column_count, chosen);
}
