/* Sorting rows with CUB's merge sort, on an abbreviated key with the full comparison behind it.
 *
 * With a small limit k, most rows are never sorted. The rows are dealt into at least k hands, and
 * each hand finds its best row. At least k rows are no worse than the kth best of those, so any
 * row that is worse is dropped. */
#include "base/memory.h"
#include "cuda/exec/rows.cuh"

namespace {

struct alignas(16) item {
  uint64_t word;
  uint32_t row;
};

/* Apart, so that it is compiled once and not into every step of the sort. */
__device__ __noinline__ bool breaks_tie(const pq_sort_term *terms, uint32_t term_count,
                                        const pq_column *columns, uint32_t a, uint32_t b) {
  pq_ordering ordering = {terms, term_count, PQ_NO_LIMIT};
  return pq_compare_rows(&ordering, columns, a, columns, b) < 0;
}

struct item_order {
  const pq_sort_term *terms;
  const pq_column *columns;
  uint32_t term_count, row_count;

  __device__ item item_of(uint32_t row) const {
    return {pq_sort_word(pq_column_at(&columns[terms->column], row), 0) ^ pq_sort_flip(*terms),
            row};
  }

  /* CUB may also compare the unset items that fill up its last tile. */
  __device__ bool operator()(const item &a, const item &b) const {
    if (a.word != b.word) return a.word < b.word;
    return a.row < row_count && b.row < row_count &&
           breaks_tie(terms, term_count, columns, a.row, b.row);
  }
};

/* Grid: one thread a hand. Hand h has the rows h, h + hand_count and so on. */
__global__ void __launch_bounds__(PQ_THREADS)
    find_best(item_order order, pq_row_list chosen, uint32_t hand_count, item *items) {
  uint32_t hand = pq_thread_number();
  if (hand >= hand_count) return;
  item best = order.item_of(chosen[hand]);
  for (uint32_t i = hand + hand_count; i < chosen.count; i += hand_count) {
    item next = order.item_of(chosen[i]);
    if (order(next, best)) best = next;
  }
  items[hand] = best;
}

/* Grid: any number of blocks, whose threads take the rows in turn; so for the next kernel too. */
__global__ void __launch_bounds__(PQ_THREADS)
    flag_better(item_order order, pq_row_list chosen, const item *bound, uint8_t *flags) {
  item last = *bound;
  for (uint32_t i = pq_thread_number(); i < chosen.count; i += pq_thread_count())
    flags[chosen[i]] = !order(last, order.item_of(chosen[i]));
}

__global__ void __launch_bounds__(PQ_THREADS)
    list_items(const item *items, uint32_t count, uint32_t *rows) {
  for (uint32_t i = pq_thread_number(); i < count; i += pq_thread_count()) rows[i] = items[i].row;
}

/* The best row of each hand, in order. */
const item *sort_hands(pq_workspace &space, item_order order, pq_row_list chosen,
                       uint32_t hand_count) {
  item *items = space.take<item>(hand_count);
  space.runner.launch(find_best, pq_item_blocks(hand_count), order, chosen, hand_count, items);
  space.sort(items, hand_count, order);
  return items;
}

}  // namespace

pq_row_list pq_sort_rows(pq_workspace &space, const pq_device_rows &rows, pq_row_list chosen,
                         const pq_ordering &ordering) {
  constexpr uint32_t USUAL_HANDS = 1 << 15, ROWS_IN_HAND = 16;
  if (!space.ok() || chosen.count <= 1) return chosen;
  item_order order = {space.upload(ordering.terms, ordering.term_count), rows.columns,
                      ordering.term_count, rows.row_count};
  if (ordering.limit < chosen.count / 8) {
    uint32_t limit = static_cast<uint32_t>(ordering.limit);
    uint32_t hand_count = PQ_MAX(2 * limit, PQ_MIN(chosen.count / ROWS_IN_HAND, USUAL_HANDS));
    const item *bests = sort_hands(space, order, chosen, hand_count);
    uint8_t *flags = space.take<uint8_t>(rows.row_count);
    if (!space.ok()) return {};
    space.runner.zero(flags, rows.row_count);
    space.runner.launch(flag_better, pq_row_blocks(chosen.count), order, chosen, bests + limit - 1,
                        flags);
    chosen = pq_compact_rows(space, flags, rows.row_count, 1);
  }
  const item *items = sort_hands(space, order, chosen, chosen.count);
  uint32_t count = static_cast<uint32_t>(PQ_MIN(chosen.count, ordering.limit));
  uint32_t *list = space.take<uint32_t>(count);
  space.runner.launch(list_items, pq_row_blocks(count), items, count, list);
  return {list, 0, count};
}
