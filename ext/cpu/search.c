/* Testing each string of a column once. */
#include "base/memory.h"
#include "cpu/stages.h"
#include "expr/order.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef struct search {
  const pq_test *test;
  uint32_t entry;
  uint32_t next; /* no place before this can add to what is known */
} search;

/* Places must come in order. */
static inline void try_place(search *self, uint32_t place) {
  const pq_test *test = self->test;
  const uint32_t *offsets = test->column.offsets;
  if (place < self->next || !pq_needle_is_at(&test->predicate, test->column.bytes + place)) return;
  while (offsets[self->entry + 1] <= place) self->entry++;
  if (place + test->predicate.count > offsets[self->entry + 1]) return;
  test->passes[self->entry] = 1;
  self->next = offsets[self->entry + 1];
}

#ifdef __x86_64__
/* Where bytes equal the needle's at `index`; when case is folded, some others too. */
__attribute__((target("avx2"))) static inline __m256i matches(const uint8_t *at, uint32_t index,
                                                              __m256i wanted, __m256i fold) {
  return _mm256_cmpeq_epi8(_mm256_or_si256(_mm256_loadu_si256((const void *)(at + index)), fold),
                           wanted);
}

/* Try only the places that have four of the needle's bytes. Gives the first place not covered. */
__attribute__((target("avx2"))) static uint32_t skim(search *self, uint32_t place, uint32_t end) {
  const pq_predicate *needle = &self->test->predicate;
  uint32_t last = needle->count - 1;
  uint32_t indices[4] = {0, last / 3, last - last / 3, last};
  __m256i fold = _mm256_set1_epi8(needle->folds_case ? 0x20 : 0);
  __m256i wanted[4];
  for (int i = 0; i < 4; i++) {
    wanted[i] = _mm256_or_si256(_mm256_set1_epi8((char)needle->constants[indices[i]]), fold);
  }
  for (const uint8_t *bytes = self->test->column.bytes; place + 32 <= end; place += 32) {
    __m256i all = matches(bytes + place, 0, wanted[0], fold);
    for (int i = 1; i < 4; i++)
      all = _mm256_and_si256(all, matches(bytes + place, indices[i], wanted[i], fold));
    for (uint32_t hits = (uint32_t)_mm256_movemask_epi8(all); hits; hits &= hits - 1) {
      try_place(self, place + (uint32_t)__builtin_ctz(hits));
    }
  }
  return place;
}
#endif

static inline uint64_t abbreviate(const uint8_t *bytes, uint32_t size) {
  return pq_sort_word(pq_cell_bytes(PQ_CELL_TEXT, bytes, size), 0);
}

/* A few bounds are each compared with every abbreviation, which leaves no branch to guess. Only two
 * strings that both go on past it can differ and have the same. */
static void test_bounds(const pq_test *test, uint32_t first, uint32_t end) {
  enum { FEW_BOUNDS = 8 };
  const pq_predicate predicate = test->predicate;
  const pq_view column = test->column;
  uint8_t *restrict passes = test->passes;
  const uint32_t *offsets = (const uint32_t *)(const void *)predicate.constants;
  uint32_t count = predicate.count <= FEW_BOUNDS ? predicate.count : 0;
  uint64_t bounds[FEW_BOUNDS];
  for (uint32_t k = 0; k < count; k++) {
    uint8_t start[8] = {0};
    uint32_t size = offsets[k + 1] - offsets[k];
    bounds[k] = abbreviate(memcpy(start, predicate.constants + offsets[k], PQ_MIN(size, 8)), size);
  }
  for (uint32_t i = first; i < end; i++) {
    pq_span string = pq_view_string(&column, i);
    uint64_t key = abbreviate(string.at, string.size);
    bool is_inside = predicate.starts_inside, is_tied = false;
    for (uint32_t k = 0; k < count; k++) {
      is_inside ^= key >= bounds[k];
      is_tied |= key == bounds[k];
    }
    bool is_sure = (count == predicate.count) & !(is_tied & (string.size > PQ_BYTES_IN_SORT_WORD));
    passes[i] = is_sure ? is_inside : pq_string_passes(&predicate, string);
  }
}

pq_status pq_cpu_test_strings(void *context, size_t index, pq_error *error) {
  (void)error;
  const pq_filter_pass *pass = context;
  const pq_test *test = &PQ_OWNER(pass->tests, pass->test_count, first_tile, (uint32_t)index);
  const pq_view *column = &test->column;
  uint64_t tile = index - test->first_tile;
  uint32_t first = pq_count_below(column->offsets, column->entry_count, tile * PQ_CPU_TILE);
  uint32_t end = pq_count_below(column->offsets, column->entry_count, (tile + 1) * PQ_CPU_TILE);
  if (test->predicate.kind == PQ_TEST_STRINGS) {
    test_bounds(test, first, end);
    return PQ_OK;
  }

  /* The strings lie side by side, so they are searched as one. */
  uint32_t place = column->offsets[first];
  if (column->offsets[end] - place < test->predicate.count) return PQ_OK;
  uint32_t end_place = column->offsets[end] - test->predicate.count + 1;
  search self = {test, first, 0};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) place = skim(&self, place, end_place);
#endif
  for (; place < end_place; place++) try_place(&self, place);
  return PQ_OK;
}
