/* A radix sort on abbreviated keys. Rows that tie in a word are sorted again by their next word, or
 * by the next term. */
#include "cpu/exec/sort.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
  FEW_ITEMS = 24,
  RADIX_BITS = 9,
  MOST_LEVELS = 48, /* of ties within ties, which bounds the stack */
};

typedef struct item {
  uint64_t word;
  uint32_t row;
} item;

typedef struct sorter {
  const pq_ordering *ordering;
  const pq_column *columns;
  item *items, *spare;
} sorter;

/* Where the words that a range of items is being sorted by come from. */
typedef struct level {
  uint32_t term, depth, number;
} level;

static void insert_each(item *items, size_t count) {
  for (size_t i = 1; i < count; i++) {
    item moved = items[i];
    size_t place = i;
    for (; place > 0 && items[place - 1].word > moved.word; place--)
      items[place] = items[place - 1];
    items[place] = moved;
  }
}

/* By the highest bits of the words' range, and then each bucket likewise. Equal words keep their
 * order, so rows that tie in every other term often come sorted by the last, their rowid. */
static void sort_words(const sorter *self, size_t first, size_t count) {
  item *items = self->items + first;
  if (count <= FEW_ITEMS) {
    insert_each(items, count);
    return;
  }
  uint64_t least = items[0].word, most = least;
  bool is_sorted = true;
  for (size_t i = 1; i < count; i++) {
    is_sorted &= items[i].word >= most;
    least = PQ_MIN(least, items[i].word);
    most = PQ_MAX(most, items[i].word);
  }
  if (is_sorted) return;
  int bits = PQ_MIN(64 - __builtin_clzll(count), RADIX_BITS);
  int shift = PQ_MAX(64 - __builtin_clzll(most - least) - bits, 0);
  uint32_t ends[1 << RADIX_BITS];
  uint32_t bucket_count = (uint32_t)((most - least) >> shift) + 1, largest = 0;
  memset(ends, 0, bucket_count * sizeof *ends);
  for (size_t i = 0; i < count; i++) ends[(items[i].word - least) >> shift]++;
  for (uint32_t i = 0, start = 0; i < bucket_count; i++) {
    uint32_t size = ends[i];
    largest = PQ_MAX(largest, size);
    ends[i] = start;
    start += size;
  }
  for (size_t i = 0; i < count; i++)
    self->spare[ends[(items[i].word - least) >> shift]++] = items[i];
  memcpy(items, self->spare, count * sizeof *items);
  if (shift == 0) return;
  if (largest <= FEW_ITEMS) {
    insert_each(items, count);
    return;
  }
  for (uint32_t i = 0, start = 0; i < bucket_count; start = ends[i++]) {
    if (first + start >= self->ordering->limit) break;
    if (ends[i] - start > 1) sort_words(self, first + start, ends[i] - start);
  }
}

static int compare_items(const void *left, const void *right, void *context) {
  const sorter *self = context;
  return pq_compare_rows(self->ordering, self->columns, ((const item *)left)->row, self->columns,
                         ((const item *)right)->row);
}

static void sort_range(sorter *self, size_t first, size_t count, level at) {
  item *items = self->items + first;
  if (at.term == self->ordering->term_count) return;
  if (at.number == MOST_LEVELS) {
    qsort_r(items, count, sizeof *items, compare_items, self);
    return;
  }
  pq_sort_term term = self->ordering->terms[at.term];
  const pq_column column = self->columns[term.column];
  uint64_t flip = pq_sort_flip(term);
  for (size_t i = 0; i < count; i++)
    items[i].word = pq_sort_word(pq_column_at(&column, items[i].row), at.depth) ^ flip;
  sort_words(self, first, count);

  for (size_t start = 0, end = 0; start < count && first + start < self->ordering->limit;
       start = end) {
    uint64_t word = items[start].word;
    for (end = start + 1; end < count && items[end].word == word;) end++;
    if (end - start == 1) continue;
    bool goes_on = (word ^ flip) & 1;
    sort_range(self, first + start, end - start,
               (level){at.term + !goes_on, goes_on ? at.depth + 1 : 0, at.number + 1});
  }
}

const uint32_t *pq_cpu_sort(const pq_ordering *ordering, const pq_column *columns, uint32_t count,
                            void *scratch) {
  sorter self = {ordering, columns, scratch, (item *)scratch + count};
  for (uint32_t i = 0; i < count; i++) self.items[i].row = i;
  sort_range(&self, 0, count, (level){0});
  uint8_t *order = (uint8_t *)self.spare;
  for (size_t i = 0; i < count; i++)
    memcpy(order + i * sizeof(uint32_t), &self.items[i].row, sizeof(uint32_t));
  return (const uint32_t *)(void *)order;
}
