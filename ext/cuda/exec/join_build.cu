/* Grid: in every kernel here, any number of blocks, whose threads take the rows in turn. */
#include "cuda/exec/join_build.cuh"

#include "cuda/block.cuh"

namespace {

/* Sync: each warp meets once, at the end, so that one lane's atomics serve it. */
__global__ void __launch_bounds__(PQ_THREADS)
    measure_keys(pq_column column, uint32_t row_count, long long *range) {
  long long least = INT64_MAX, most = INT64_MIN;
  for (uint32_t row = pq_thread_number(); row < row_count; row += pq_thread_count()) {
    if (pq_column_type_at(&column, row) != PQ_CELL_INTEGER) continue;
    least = min(least, static_cast<long long>(column.words[row]));
    most = max(most, static_cast<long long>(column.words[row]));
  }
  for (int lane = 16; lane > 0; lane /= 2) {
    least = min(least, __shfl_xor_sync(PQ_ALL_LANES, least, lane));
    most = max(most, __shfl_xor_sync(PQ_ALL_LANES, most, lane));
  }
  if (threadIdx.x % 32 != 0) return;
  atomicMin(&range[0], least);
  atomicMax(&range[1], most);
}

/* A stale load only costs an atomic that was not needed. */
__global__ void __launch_bounds__(PQ_THREADS)
    fill_filter(pq_column column, uint32_t row_count, pq_key_filter filter) {
  for (uint32_t row = pq_thread_number(); row < row_count; row += pq_thread_count()) {
    pq_filter_bits place = pq_key_filter_bits(&filter, pq_column_at(&column, row));
    pq_word *word = reinterpret_cast<pq_word *>(filter.words) + place.word;
    if (place.bits & ~*word) atomicOr(word, pq_word{place.bits});
  }
}

/* Whether the keys were there already. Once an entry is set it changes only to an earlier row with
 * the same keys, so a stale load does no harm. */
__device__ bool insert(const pq_join_index &index, uint32_t row) {
  pq_index_slot slot = pq_slot_of(index, index.keys, row);
  uint32_t own = slot.tag | (row + 1);
  for (;; slot.place = pq_next_place(&index, slot.place)) {
    uint32_t *place = &index.entries[slot.place];
    uint32_t entry = *static_cast<volatile uint32_t *>(place);
    if (entry == 0) entry = atomicCAS(place, 0U, own);
    if (entry == 0) return false;
    if (!pq_entry_matches(&index, entry, slot.tag, index.keys, row)) continue;
    if (own < entry) atomicMin(place, own);
    return true;
  }
}

__global__ void __launch_bounds__(PQ_THREADS)
    insert_rows(pq_join_index index, uint32_t *has_duplicates) {
  bool has_met = false;
  for (uint32_t row = pq_thread_number(); row < index.row_count; row += pq_thread_count()) {
    if (pq_can_match(&index, row)) has_met |= insert(index, row);
  }
  if (has_met) *has_duplicates = 1;
}

/* ---- Groups. An item is a row's leader and then the row, so sorted items list each group. */

struct is_less {
  __device__ bool operator()(uint64_t a, uint64_t b) const { return a < b; }
};

__device__ uint32_t leader_of(uint64_t item) { return static_cast<uint32_t>(item >> 32); }

__global__ void __launch_bounds__(PQ_THREADS) lead_rows(pq_join_index index, uint64_t *items) {
  for (uint32_t row = pq_thread_number(); row < index.row_count; row += pq_thread_count()) {
    uint32_t leader = pq_find_leader(&index, pq_slot_of(index, index.keys, row), index.keys, row);
    if (pq_is_skipped(&index, row)) leader = PQ_MISSING_ROW;
    index.leaders[row] = leader;
    if (!items) continue;
    items[row] = uint64_t{leader} << 32 | row;
    index.groups[row] = {0, 0};
  }
}

__global__ void __launch_bounds__(PQ_THREADS)
    start_groups(pq_join_index index, const uint64_t *items) {
  for (uint32_t i = pq_thread_number(); i < index.row_count; i += pq_thread_count()) {
    uint32_t leader = leader_of(items[i]);
    index.members[i] = static_cast<uint32_t>(items[i]);
    if (leader != PQ_MISSING_ROW && (i == 0 || leader_of(items[i - 1]) != leader))
      index.groups[leader].first = i;
  }
}

__global__ void __launch_bounds__(PQ_THREADS)
    end_groups(pq_join_index index, const uint64_t *items) {
  for (uint32_t i = pq_thread_number(); i < index.row_count; i += pq_thread_count()) {
    uint32_t leader = leader_of(items[i]);
    if (leader != PQ_MISSING_ROW && (i + 1 == index.row_count || leader_of(items[i + 1]) != leader))
      index.groups[leader].count = i + 1 - index.groups[leader].first;
  }
}

}  // namespace

pq_status pq_cuda_measure_keys(const pq_backend_call *call, const pq_column *column,
                               uint32_t row_count, pq_integer_range *out, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    static const long long none[] = {INT64_MAX, INT64_MIN};
    long long *range = space.upload(none, 2);
    space.runner.launch(measure_keys, pq_row_blocks(row_count / 4 + 1), *column, row_count, range);
    if (const long long *found = space.download(range, 2)) *out = {found[0], found[1]};
  });
}

pq_status pq_cuda_fill_filter(const pq_backend_call *call, const pq_column *column,
                              uint32_t row_count, const pq_key_filter *filter, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.start();
    space.runner.zero(filter->words, filter->word_count * sizeof(uint64_t));
    space.runner.launch(fill_filter, pq_row_blocks(row_count), *column, row_count, *filter);
  });
}

pq_status pq_cuda_insert_rows(const pq_backend_call *call, const pq_join_index *index,
                              bool *has_duplicates, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    pq_join_index sent = pq_upload_keys(space, *index);
    sent.matches_null = space.upload(index->matches_null, index->key_count);
    uint32_t *flag = space.take<uint32_t>(1);
    space.runner.zero(flag, sizeof *flag);
    space.runner.zero(sent.entries, sent.size * sizeof(uint32_t));
    space.runner.zero(sent.marks, sent.marks ? sent.row_count : 0);
    space.runner.launch(insert_rows, pq_row_blocks(sent.row_count), sent, flag);
    if (const uint32_t *found = space.download(flag, 1)) *has_duplicates = *found != 0;
  });
}

pq_status pq_cuda_group_rows(const pq_backend_call *call, const pq_join_index *index, uint32_t *,
                             pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    uint32_t blocks = pq_row_blocks(index->row_count);
    uint64_t *items = index->groups ? space.take<uint64_t>(index->row_count) : nullptr;
    space.runner.launch(lead_rows, blocks, pq_upload_keys(space, *index), items);
    if (!items) return;
    space.sort(items, index->row_count, is_less{});
    space.runner.launch(start_groups, blocks, *index, items);
    space.runner.launch(end_groups, blocks, *index, items);
  });
}
