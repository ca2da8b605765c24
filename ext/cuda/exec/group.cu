/* Finding each row's group. The hash table holds only the number of a row that has each key, the
 * group's leader. So one atomic swap is all of an insertion, and no thread waits for another. */
#include "cuda/exec/rows.cuh"

namespace {

/* An entry is a leader plus 1, or 0. Bits that row numbers do not need hold some of the hash, which
 * spares most comparisons with other keys. */
struct hash_table {
  const pq_column *keys;
  uint32_t key_count;
  uint32_t *entries;
  uint32_t size, row_mask;
  uint64_t seed;
};

__device__ bool have_same_keys(const hash_table &table, uint32_t a, uint32_t b) {
  for (uint32_t k = 0; k < table.key_count; k++) {
    if (!pq_cell_equal(pq_column_at(&table.keys[k], a), pq_column_at(&table.keys[k], b)))
      return false;
  }
  return true;
}

__device__ uint32_t find_leader(const hash_table &table, uint32_t row) {
  uint64_t hash = table.seed;
  for (uint32_t k = 0; k < table.key_count; k++)
    hash = pq_cell_hash(hash, pq_column_at(&table.keys[k], row));
  uint32_t tag = static_cast<uint32_t>(hash >> 32) & ~table.row_mask;
  for (uint32_t place = __umulhi(static_cast<uint32_t>(hash), table.size);;
       place = place + 1 < table.size ? place + 1 : 0) {
    /* An entry never changes once it is set, so a stale load can only be a 0. */
    uint32_t entry = table.entries[place];
    if (entry == 0) entry = *static_cast<volatile uint32_t *>(&table.entries[place]);
    if (entry == 0) entry = atomicCAS(&table.entries[place], 0U, tag | (row + 1));
    if (entry == 0) return row;
    entry ^= tag;
    if (entry <= table.row_mask && have_same_keys(table, row, entry - 1)) return entry - 1;
  }
}

/* Grid: any number of blocks, whose threads take the rows in turn; so for the next kernel too. */
__global__ void __launch_bounds__(PQ_THREADS)
    find_leaders(pq_device_rows rows, hash_table table, uint32_t *leaders, uint8_t *leads) {
  for (uint32_t row = pq_thread_number(); row < rows.row_count; row += pq_thread_count()) {
    bool is_kept = rows.keeps(row);
    if (is_kept) leaders[row] = find_leader(table, row);
    leads[row] = is_kept && leaders[row] == row;
  }
}

__device__ bool is_better_spelt(const hash_table &table, uint32_t row, uint32_t other) {
  int order = 0;
  for (uint32_t k = 0; order == 0 && k < table.key_count; k++) {
    order = pq_spelling_rank(pq_column_at(&table.keys[k], row)) -
            pq_spelling_rank(pq_column_at(&table.keys[k], other));
  }
  return order < 0;
}

/* Turn each row's leader into that leader's place among the leaders. Where equal keys can differ,
 * as 1 and 1.0 do, `firsts` is given, and each group's becomes a row with the lowest rank. */
__global__ void __launch_bounds__(PQ_THREADS)
    number_rows(pq_device_rows rows, hash_table table, const uint32_t *places, uint32_t *groups,
                uint32_t *firsts) {
  for (uint32_t row = pq_thread_number(); row < rows.row_count; row += pq_thread_count()) {
    if (!rows.keeps(row)) continue;
    uint32_t group = groups[row] = places[groups[row]];
    if (!firsts) continue;
    for (uint32_t seen = firsts[group]; is_better_spelt(table, row, seen);) {
      uint32_t found = atomicCAS(&firsts[group], seen, row);
      if (found == seen) break;
      seen = found;
    }
  }
}

}  // namespace

pq_group_numbers pq_find_groups(pq_workspace &space, const pq_device_rows &rows,
                                const uint32_t *keys, uint32_t key_count) {
  if (key_count == 0) return {nullptr, {nullptr, 0, 1}};
  pq_column *columns = space.take_on_host<pq_column>(key_count);
  if (!space.ok()) return {};
  uint32_t types = 0;
  for (uint32_t k = 0; k < key_count; k++) types |= (columns[k] = rows.on_host[keys[k]]).type_mask;
  uint32_t count = rows.row_count;
  hash_table table = {space.upload(columns, key_count),   key_count,
                      space.take<uint32_t>(2ULL * count), 2 * count,
                      UINT32_MAX >> __builtin_clz(count), space.call.context->seed};
  uint32_t *groups = space.take<uint32_t>(count);
  uint8_t *leads = space.take<uint8_t>(count);
  space.runner.zero(table.entries, sizeof(uint32_t) * table.size);
  space.runner.launch(find_leaders, pq_row_blocks(count), rows, table, groups, leads);

  uint32_t *places = table.entries; /* which have done their work */
  pq_row_list firsts = pq_compact_rows(space, leads, count, 1, places);
  bool has_spellings = (types & PQ_TYPE_BIT(PQ_CELL_REAL)) != 0;
  space.runner.launch(number_rows, pq_row_blocks(count), rows, table, places, groups,
                      has_spellings ? const_cast<uint32_t *>(firsts.rows) : nullptr);
  return {groups, firsts};
}
