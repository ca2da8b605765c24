/* The probe side. Each piece, run or chunk has launches of its own, and a call waits only once.
 * Grid: unless a kernel says otherwise, any number of blocks, whose threads take the items in turn.
 */
#include "cuda/exec/join.cuh"

#include "cuda/block.cuh"
#include "cuda/exec/join_build.cuh"

namespace {

/* The pairing of one piece, whose rows count from 0. */
pq_pairing pairing_of(const pq_probe_lot &lot, const pq_probe_piece &piece) {
  pq_pairing own = lot.pairing;
  own.leaders += piece.first_row;
  if (own.ends) own.ends += piece.first_row;
  if (own.firsts) own.firsts += piece.first_row;
  return own;
}

/* The arrays of one run, whose pairs count from 0. */
pq_pair_window window_of(pq_pair_window window, const pq_pair_run &run) {
  window.pair_count = run.count;
  window.probe_rows += run.place;
  window.build_rows += run.place;
  if (window.kept) window.kept += run.place;
  return window;
}

__device__ void mark(uint8_t *marks, uint32_t row) {
  if (!marks[row]) marks[row] = 1;
}

/* ---- Matching and counting */

__global__ void __launch_bounds__(PQ_THREADS)
    match_rows(pq_join_index index, const pq_column *keys, uint32_t row_count, pq_pairing pairing) {
  for (uint32_t row = pq_thread_number(); row < row_count; row += pq_thread_count()) {
    uint32_t leader = pq_find_leader(&index, pq_slot_of(index, keys, row), keys, row);
    pairing.leaders[row] = leader;
    if (index.marks_groups && leader != PQ_MISSING_ROW) mark(index.marks, leader);
    if (pairing.firsts) pairing.firsts[row] = PQ_MISSING_ROW;
  }
}

/* Grid: each block has `span` rows, a multiple of PQ_THREADS. Its ends count from its own first
 * row, and totals[block] gets the last of them. Sync: a barrier ends each tile. */
__global__ void __launch_bounds__(PQ_THREADS)
    count_spans(pq_join_index index, pq_pairing pairing, uint32_t row_count, uint32_t span,
                uint64_t *totals) {
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t total = 0;
  for (uint32_t tile = 0; tile < span; tile += PQ_THREADS) {
    uint32_t row = blockIdx.x * span + tile + threadIdx.x;
    uint64_t count = row < row_count ? pq_pair_count(&index, &pairing, row) : 0, start = 0, sum = 0;
    pq_scan64(scratch).ExclusiveSum(count, start, sum);
    if (row < row_count) pairing.ends[row] = total + start + count;
    total += sum;
    __syncthreads();
  }
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

/* Grid: as before. Each block adds the totals of the blocks before it to its ends.
 * Sync: in the one scan. */
__global__ void __launch_bounds__(PQ_THREADS)
    join_spans(uint64_t *ends, uint32_t row_count, uint32_t span, const uint64_t *totals,
               uint64_t *pair_count) {
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t own = 0, before = 0;
  for (uint32_t i = threadIdx.x; i < blockIdx.x; i += PQ_THREADS) own += totals[i];
  pq_scan64(scratch).ExclusiveSum(own, own, before);
  uint32_t end = min((blockIdx.x + 1) * span, row_count);
  for (uint32_t row = blockIdx.x * span + threadIdx.x; row < end; row += PQ_THREADS)
    ends[row] += before;
  if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) *pair_count = before + totals[blockIdx.x];
}

void count_pieces(pq_workspace &space, const pq_join_index &index, pq_probe_lot &lot) {
  uint64_t *totals = space.take<uint64_t>(pq_row_blocks(lot.row_count));
  uint64_t *counts = space.take<uint64_t>(lot.piece_count);
  for (uint32_t i = 0; space.ok() && i < lot.piece_count; i++) {
    pq_pairing pairing = pairing_of(lot, lot.pieces[i]);
    uint32_t rows = lot.pieces[i].row_count, blocks = pq_row_blocks(rows);
    uint32_t span = pq_item_blocks((rows + blocks - 1) / blocks) * PQ_THREADS;
    space.runner.launch(count_spans, blocks, index, pairing, rows, span, totals);
    space.runner.launch(join_spans, blocks, pairing.ends, rows, span, totals, counts + i);
  }
  const uint64_t *found = space.download(counts, lot.piece_count);
  for (uint32_t i = 0; found && i < lot.piece_count; i++) lot.pieces[i].pair_count = found[i];
}

pq_status match(const pq_backend_call *call, const pq_join_index *index, pq_probe_lot *lot,
                pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    size_t width = index->key_count, count = (lot->piece_count + 1) * width;
    pq_column *keys = space.take_on_host<pq_column>(count);
    if (!keys) return;
    memcpy(keys, index->keys, width * sizeof *keys);
    for (uint32_t i = 0; i < lot->piece_count; i++)
      memcpy(keys + (i + 1) * width, lot->pieces[i].columns, width * sizeof *keys);
    pq_join_index sent = *index;
    sent.keys = space.upload(keys, count);
    for (uint32_t i = 0; space.ok() && i < lot->piece_count; i++) {
      const pq_probe_piece &piece = lot->pieces[i];
      space.runner.launch(match_rows, pq_row_blocks(piece.row_count), sent,
                          sent.keys + (i + 1) * width, piece.row_count, pairing_of(*lot, piece));
    }
    if (lot->pairing.ends) count_pieces(space, *index, *lot);
  });
}

pq_status count(const pq_backend_call *call, const pq_join_index *index, pq_probe_lot *lot,
                pq_error *error) {
  return pq_in_workspace(call, error,
                         [=](pq_workspace &space) { count_pieces(space, *index, *lot); });
}

/* ---- Pairs */

/* Each pair searches for its own row, so a row with very many pairs holds up no thread. */
__global__ void __launch_bounds__(PQ_THREADS)
    list_run(pq_join_index index, pq_pairing pairing, uint32_t row_count, uint64_t first,
             pq_pair_window run) {
  for (uint32_t i = pq_thread_number(); i < run.pair_count; i += pq_thread_count()) {
    uint32_t row = pq_pair_probe_row(pairing.ends, row_count, first + i);
    uint32_t pair = static_cast<uint32_t>(first + i - (row > 0 ? pairing.ends[row - 1] : 0));
    run.probe_rows[i] = row;
    run.build_rows[i] = pq_pair_build_row(&index, &pairing, row, pair);
    if (run.kept) run.kept[i] = PQ_MISSING_ROW;
  }
}

pq_status list_pairs(const pq_backend_call *call, const pq_join_index *index,
                     const pq_probe_lot *lot, const pq_pair_window *window, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.start();
    for (const pq_pair_run *run = window->runs; run < window->runs + window->run_count; run++) {
      space.runner.launch(list_run, pq_row_blocks(run->count), *index,
                          pairing_of(*lot, *run->piece), run->piece->row_count, run->first,
                          window_of(*window, *run));
    }
  });
}

/* The matches are in order, so only the first of a probe row's can be its first. */
__global__ void __launch_bounds__(PQ_THREADS)
    accept_matches(const uint64_t *rows, const uint64_t *places, uint32_t match_count,
                   pq_pair_window window, uint32_t *firsts, uint8_t *marks) {
  for (uint32_t i = pq_thread_number(); i < match_count; i += pq_thread_count()) {
    uint32_t build_row = window.build_rows[places[i]];
    if (window.kept) window.kept[places[i]] = 0;
    if (marks) mark(marks, build_row);
    if (firsts && (i == 0 || rows[i] != rows[i - 1])) atomicMin(&firsts[rows[i]], build_row);
  }
}

__global__ void __launch_bounds__(PQ_THREADS)
    keep_outer_pairs(pq_pair_window run, const uint32_t *firsts) {
  for (uint32_t i = pq_thread_number(); i < run.pair_count; i += pq_thread_count()) {
    if (run.build_rows[i] == PQ_MISSING_ROW && firsts[run.probe_rows[i]] == PQ_MISSING_ROW)
      run.kept[i] = 0;
  }
}

pq_status accept_pairs(const pq_backend_call *call, const pq_join_index *index,
                       const pq_probe_lot *lot, const pq_pair_window *window,
                       const pq_chunk *matches, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.start();
    for (const pq_chunk *chunk = matches; chunk; chunk = chunk->next) {
      space.runner.launch(accept_matches, pq_row_blocks(chunk->row_count), chunk->columns[0].words,
                          chunk->columns[1].words, chunk->row_count, *window, lot->pairing.firsts,
                          index->marks);
    }
    if (lot->pairing.outer != PQ_OUTER_ALWAYS) return;
    for (const pq_pair_run *run = window->runs; run < window->runs + window->run_count; run++) {
      space.runner.launch(keep_outer_pairs, pq_row_blocks(run->count), window_of(*window, *run),
                          pairing_of(*lot, *run->piece).firsts);
    }
  });
}

__global__ void __launch_bounds__(PQ_THREADS)
    copy_marks(pq_join_index index, pq_row_list rows, bool wanted, uint32_t *out) {
  for (uint32_t i = pq_thread_number(); i < rows.count; i += pq_thread_count())
    out[i] = pq_is_marked(&index, rows[i]) == wanted ? 0 : PQ_MISSING_ROW;
}

pq_status read_marks(const pq_backend_call *call, const pq_join_index *index, uint32_t first,
                     uint32_t row_count, bool wanted, uint32_t *out, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.start();
    space.runner.launch(copy_marks, pq_row_blocks(row_count), *index,
                        pq_row_list{nullptr, first, row_count}, wanted, out);
  });
}

}  // namespace

const pq_join_methods pq_cuda_joins = {pq_cuda_measure_keys,
                                       pq_cuda_fill_filter,
                                       pq_cuda_insert_rows,
                                       pq_cuda_group_rows,
                                       match,
                                       count,
                                       list_pairs,
                                       accept_pairs,
                                       read_marks};
