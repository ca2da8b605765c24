/* Choosing rows. A task takes one tile, and runs each test over a chunk of it at a time. */
#include "base/memory.h"
#include "cpu/stages.h"

typedef struct row_tile {
  pq_part *part;
  uint32_t index, first, end;
} row_tile;

static row_tile tile_at(const pq_filter_pass *pass, size_t tile) {
  pq_part *part = &PQ_OWNER(pass->parts, pass->part_count, first_tile, (uint32_t)tile);
  uint32_t index = (uint32_t)tile - part->first_tile;
  return (row_tile){part, index, index * PQ_CPU_ROWS,
                    PQ_MIN((index + 1) * PQ_CPU_ROWS, part->row_count)};
}

enum { KEPT = 1, UNSURE = 2 }; /* a row's state: 0, KEPT or both */

/* One range of keys, or all outside it: what nearly every condition comes to. */
typedef struct range {
  uint64_t low, width;
  uint8_t is_inverted;
} range;

static range range_of(const pq_predicate *predicate) {
  const uint64_t *bounds = (const uint64_t *)(const void *)predicate->constants;
  if (predicate->count == 0) return (range){0, 0, predicate->starts_inside};
  if (predicate->count == 1) return (range){0, bounds[0], !predicate->starts_inside};
  return (range){bounds[0], bounds[1] - bounds[0], predicate->starts_inside};
}

static inline __attribute__((always_inline)) uint64_t plain_key(const void *values, size_t row,
                                                                pq_key_kind kind) {
  if (kind == PQ_KEY_INT32)
    return (uint64_t)(int64_t)((const int32_t *)values)[row] ^ PQ_KEY_OF_ZERO;
  uint64_t bits = ((const uint64_t *)values)[row];
  if (kind == PQ_KEY_INT64) return bits ^ PQ_KEY_OF_ZERO;
  bits = bits == PQ_KEY_OF_ZERO ? 0 : bits;
  return bits ^ ((0 - (bits >> 63)) | PQ_KEY_OF_ZERO);
}

/* The keys that plain_key() gets right: from `low` to `low + width`. */
static inline range plain_keys(const pq_keying *keying, pq_key_kind kind) {
  const uint64_t infinity = 0x7FF0000000000000;
  uint64_t low = kind == PQ_KEY_DOUBLE ? PQ_KEY_OF_ZERO - infinity - 1 : keying->low;
  return (range){low, (kind == PQ_KEY_DOUBLE ? PQ_KEY_OF_ZERO + infinity : keying->high) - low, 0};
}

/* False if some value is NaN or out of order, and so needs the slow way. */
static inline __attribute__((always_inline)) bool test_range(const pq_test *test, size_t first,
                                                             size_t count, pq_key_kind kind,
                                                             uint8_t *restrict passes) {
  range plain = plain_keys(&test->predicate.keying, kind);
  const void *values = test->column.values;
  range wanted = range_of(&test->predicate);
  uint64_t is_odd = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t key = plain_key(values, first + i, kind);
    is_odd |= key - plain.low > plain.width;
    passes[i] = (uint8_t)(key - wanted.low < wanted.width) ^ wanted.is_inverted;
  }
  return !is_odd;
}

/* A few bounds are each compared with all the keys. Many are searched, with no branch to guess. */
static inline __attribute__((always_inline)) bool test_set(const pq_test *test, size_t first,
                                                           size_t count, pq_key_kind kind,
                                                           uint8_t *restrict passes) {
  enum { FEW_BOUNDS = 16 };
  range plain = plain_keys(&test->predicate.keying, kind);
  const void *values = test->column.values;
  const uint64_t *bounds = (const uint64_t *)(const void *)test->predicate.constants;
  uint64_t keys[PQ_CHUNK], reached[PQ_CHUNK], is_odd = 0;
  for (size_t i = 0; i < count; i++) {
    keys[i] = plain_key(values, first + i, kind);
    is_odd |= keys[i] - plain.low > plain.width;
    reached[i] = 0;
  }
  size_t left = test->predicate.count;
  if (left <= FEW_BOUNDS) {
    for (size_t k = 0; k < left; k++) {
      for (size_t i = 0; i < count; i++) reached[i] += bounds[k] <= keys[i];
    }
  } else {
    for (; left > 1; left -= left / 2) {
      for (size_t i = 0; i < count; i++)
        reached[i] += (0 - (uint64_t)(bounds[reached[i] + left / 2] <= keys[i])) & left / 2;
    }
    for (size_t i = 0; i < count; i++) reached[i] += bounds[reached[i]] <= keys[i];
  }
  uint8_t starts_inside = test->predicate.starts_inside;
  for (size_t i = 0; i < count; i++) passes[i] = (reached[i] & 1) ^ starts_inside;
  return !is_odd;
}

static inline __attribute__((always_inline)) bool test_keys(const pq_test *test, size_t first,
                                                            size_t count, pq_key_kind kind,
                                                            uint8_t *restrict passes) {
  return test->predicate.count > 2 ? test_set(test, first, count, kind, passes)
                                   : test_range(test, first, count, kind, passes);
}

PQ_VECTORISED static bool test_quickly(const pq_test *test, size_t first, size_t count,
                                       uint8_t *restrict passes) {
  const uint8_t *by_entry = test->passes;
  const uint32_t *entries = (const uint32_t *)(const void *)test->column.values;
  if (by_entry && entries) {
    for (size_t i = 0; i < count; i++) passes[i] = by_entry[entries[first + i]];
  } else if (by_entry) {
    memcpy(passes, by_entry + first, count);
  }
  if (by_entry) return true;
  switch (test->predicate.keying.kind) {
    case PQ_KEY_INT32:
      return test_keys(test, first, count, PQ_KEY_INT32, passes);
    case PQ_KEY_INT64:
      return test_keys(test, first, count, PQ_KEY_INT64, passes);
    case PQ_KEY_DOUBLE:
      return test_keys(test, first, count, PQ_KEY_DOUBLE, passes);
    default:
      return false;
  }
}

PQ_VECTORISED static void apply(const pq_test *test, uint32_t first, uint32_t count,
                                uint8_t *restrict states) {
  uint8_t passes[PQ_CHUNK];
  if (test_quickly(test, first, count, passes)) {
    for (uint32_t i = 0; test->column.validity && i < count; i++) {
      passes[i] = pq_view_has(&test->column, first + i) ? passes[i] : test->predicate.keeps_null;
    }
    for (size_t i = 0; i < count; i++) states[i] &= (uint8_t)(0 - passes[i]);
    return;
  }
  for (uint32_t i = 0; i < count; i++) {
    bool is_unsure = false;
    if (states[i] && !pq_row_passes(test, first + i, &is_unsure)) states[i] = 0;
    if (is_unsure) states[i] |= UNSURE;
  }
}

/* The best rank of the kept rows in a run with no nulls. False as test_range() is. */
static inline __attribute__((always_inline)) bool rank_run(const pq_top *top, size_t first,
                                                           size_t count, pq_key_kind kind,
                                                           const uint8_t *states, uint64_t *out) {
  range plain = plain_keys(&top->keying, kind);
  const void *values = top->column.values;
  uint64_t flip = top->is_descending ? 0 : UINT64_MAX, best = 0, is_odd = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t key = plain_key(values, first + i, kind);
    uint64_t rank = (key ^ flip) & (0 - (uint64_t)(states[i] == KEPT));
    is_odd |= key - plain.low > plain.width;
    best = PQ_MAX(best, rank);
  }
  if (!is_odd) *out = best;
  return !is_odd;
}

PQ_VECTORISED static bool rank_quickly(const pq_top *top, size_t first, size_t count,
                                       const uint8_t *states, uint64_t *best) {
  if (top->column.validity) return false;
  switch (top->keying.kind) {
    case PQ_KEY_INT32:
      return rank_run(top, first, count, PQ_KEY_INT32, states, best);
    case PQ_KEY_INT64:
      return rank_run(top, first, count, PQ_KEY_INT64, states, best);
    case PQ_KEY_DOUBLE:
      return rank_run(top, first, count, PQ_KEY_DOUBLE, states, best);
    default:
      return false;
  }
}

/* A group with a row that has no rank is not passed over when trimming, which `is_unsure` tells. */
static void note_bests(pq_part *part, uint32_t first, uint32_t count, const uint8_t *states) {
  const pq_top top = part->top;
  uint32_t size = 1U << top.group_shift;
  for (uint32_t group = 0; group < count; group += size) {
    uint64_t best = 0;
    uint32_t end = PQ_MIN(group + size, count);
    bool is_ranked = rank_quickly(&top, first + group, end - group, states + group, &best);
    for (uint32_t i = group; !is_ranked && i < end; i++) {
      uint64_t rank = 0;
      if (states[i] != KEPT) continue;
      if (pq_row_rank(&top, first + i, &rank)) {
        best = PQ_MAX(best, rank);
      } else {
        __atomic_store_n(&part->is_unsure, true, __ATOMIC_RELAXED);
      }
    }
    top.bests[(first + group) >> top.group_shift] = best;
  }
}

PQ_VECTORISED static pq_status test_rows(void *context, size_t index, pq_error *error) {
  (void)error;
  const pq_filter_pass *pass = context;
  row_tile tile = tile_at(pass, index);
  pq_part *part = tile.part;
  uint32_t kept = 0;
  uint64_t seen = 0;
  for (uint32_t first = tile.first; first < tile.end; first += PQ_CHUNK) {
    uint32_t count = PQ_MIN(tile.end - first, PQ_CHUNK);
    uint8_t states[PQ_CHUNK] = {0};
    memset(states, KEPT, count);
    for (uint32_t i = 0; i < part->test_count; i++) {
      apply(&pass->tests[part->first_test + i], first, count, states);
    }
    if (part->top.count > 0) note_bests(part, first, count, states);
    for (uint32_t i = 0; i < count; i += 32) {
      uint32_t word = 0;
      for (uint32_t k = 0; k < 32; k += 8) {
        uint64_t eight = pq_load64(states + i + k);
        seen |= eight;
        word |= pq_low_bits(eight) << k;
      }
      part->kept_bits[(first + i) / 32] = word;
      kept += (uint32_t)__builtin_popcount(word);
    }
  }
  if (seen & UNSURE * 0x0101010101010101U)
    __atomic_store_n(&part->is_unsure, true, __ATOMIC_RELAXED);
  part->tile_starts[tile.index] = kept;
  return PQ_OK;
}

/* The highest rank that enough groups reach, found bit by bit. */
PQ_VECTORISED static void find_threshold(pq_part *part) {
  pq_top *top = &part->top;
  size_t groups = ((part->row_count - 1) >> top->group_shift) + 1;
  for (int bit = 63; bit >= 0; bit--) {
    uint64_t tried = top->threshold | (uint64_t)1 << bit;
    uint64_t reach = 0;
    for (size_t i = 0; i < groups; i++) reach += top->bests[i] >= tried;
    if (reach >= top->count) top->threshold = tried;
  }
  top->threshold = pq_lowest_tied_rank(top, top->threshold);
}

PQ_VECTORISED static pq_status trim_rows(void *context, size_t index, pq_error *error) {
  (void)error;
  row_tile tile = tile_at(context, index);
  pq_part *part = tile.part;
  const pq_top top = part->top;
  if (top.threshold == 0) return PQ_OK;
  uint32_t kept = 0;
  for (uint32_t first = tile.first; first < tile.end; first += 32) {
    uint32_t *word = &part->kept_bits[first / 32];
    if (!part->is_unsure && top.bests[first >> top.group_shift] < top.threshold) *word = 0;
    for (uint32_t rows = *word; rows; rows &= rows - 1) {
      uint64_t rank = 0;
      uint32_t bit = (uint32_t)__builtin_ctz(rows);
      if (pq_row_rank(&top, first + bit, &rank) && rank < top.threshold) *word ^= 1U << bit;
    }
    kept += (uint32_t)__builtin_popcount(*word);
  }
  part->tile_starts[tile.index] = kept;
  return PQ_OK;
}

static pq_status list_rows(void *context, size_t index, pq_error *error) {
  (void)error;
  row_tile tile = tile_at(context, index);
  uint32_t *out = tile.part->positions + tile.part->tile_starts[tile.index];
  for (uint32_t first = tile.first; first < tile.end; first += 32) {
    for (uint32_t rows = tile.part->kept_bits[first / 32]; rows; rows &= rows - 1) {
      *out++ = first + (uint32_t)__builtin_ctz(rows);
    }
  }
  return PQ_OK;
}

pq_status pq_cpu_choose_rows(const pq_crew *crew, pq_filter_pass *pass, pq_error *error) {
  pq_status status = pq_parallel_for(crew, pass->string_tiles, pq_cpu_test_strings, pass, error);
  if (status == PQ_OK) status = pq_parallel_for(crew, pass->row_tiles, test_rows, pass, error);
  if (status == PQ_OK && pass->has_top) {
    for (uint32_t i = 0; i < pass->part_count; i++) {
      if (pass->parts[i].top.count > 0) find_threshold(&pass->parts[i]);
    }
    status = pq_parallel_for(crew, pass->row_tiles, trim_rows, pass, error);
  }
  if (status != PQ_OK) return status;
  for (pq_part *part = pass->parts; part < pass->parts + pass->part_count; part++) {
    part->kept = (uint32_t)pq_cpu_lengths_to_starts(part->tile_starts, part->tile_count);
  }
  return pq_parallel_for(crew, pass->row_tiles, list_rows, pass, error);
}
