/* Repetition and definition levels: to bytes when sizing, then to bitmaps and list offsets. */
#include "base/memory.h"
#include "cpu/cpu.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef struct level_reader {
  pq_hybrid stream;
  bool is_bit_packed;
  uint32_t position; /* if it is */
  uint32_t max;
  uint32_t highest, at_max; /* of the levels read so far */
} level_reader;

static level_reader reader_over(pq_span data, uint32_t encoding, uint32_t max) {
  return (level_reader){.stream = pq_hybrid_over(data, pq_bit_width(max)),
                        .is_bit_packed = encoding == PQ_BIT_PACKED,
                        .max = max};
}

/* The next `count` levels, to `out` unless it is NULL. */
PQ_VECTORISED static bool read_levels(level_reader *reader, uint32_t count, uint8_t *out) {
  uint32_t chunk[PQ_CHUNK];
  uint32_t highest = reader->highest;
  uint32_t at_max = reader->at_max;
  for (uint32_t done = 0; done < count; done += PQ_CHUNK) {
    uint32_t size = PQ_MIN(count - done, PQ_CHUNK);
    if (reader->is_bit_packed) {
      for (uint32_t i = 0; i < size; i++) {
        chunk[i] =
            pq_bit_packed_level(reader->stream.data.at, reader->position++, reader->stream.width);
      }
    } else if (!pq_cpu_hybrid(&reader->stream, size, chunk)) {
      return false;
    }
    for (uint32_t i = 0; i < size; i++) {
      highest = PQ_MAX(highest, chunk[i]);
      at_max += chunk[i] == reader->max;
    }
    if (!out) continue;
    for (size_t i = 0; i < size; i++) out[done + i] = (uint8_t)chunk[i];
  }
  reader->highest = highest;
  reader->at_max = at_max;
  return true;
}

/* Pass whole chunks of a run that starts no row, up to `most` levels. Gives how many. */
static uint32_t pass_long_row(level_reader *reader, uint32_t most) {
  pq_hybrid_run *run = &reader->stream.rest;
  if (run->packed || run->value == 0) return 0;
  uint32_t count = PQ_MIN(run->count, most) / PQ_CHUNK * PQ_CHUNK;
  run->count -= count;
  return count;
}

pq_fault pq_cpu_find_row(const pq_page *page, const pq_leaf *leaf, uint32_t row, uint32_t *level,
                         uint32_t *rows) {
  pq_page_parts parts;
  uint8_t chunk[PQ_CHUNK];
  uint32_t count = page->stored.level_count;
  if (!pq_page_split(page, leaf, &parts)) return PQ_FAULT_LEVELS_SIZE;
  level_reader reader =
      reader_over(parts.repetitions, page->stored.repetition_encoding, leaf->max_repetition);
  reader.max = 0; /* so that at_max counts the rows */
  for (uint32_t done = 0; done < count; done += PQ_CHUNK) {
    uint32_t size = PQ_MIN(count - done, PQ_CHUNK);
    uint32_t seen = reader.at_max;
    if (!read_levels(&reader, size, chunk)) return PQ_FAULT_REPETITIONS_SHORT;
    for (uint32_t i = 0; reader.at_max > row && i < size; i++) {
      if (chunk[i] != 0 || seen++ < row) continue;
      *level = done + i;
      *rows = row;
      return PQ_FAULT_NONE;
    }
    done += pass_long_row(&reader, count - done - size);
  }
  *level = count;
  *rows = reader.at_max;
  return PQ_FAULT_NONE;
}

PQ_VECTORISED static bool count_slots(const pq_page_plan *plan, const pq_page *page) {
  const pq_leaf *leaf = &plan->leaves[page->leaf];
  const uint8_t *repetitions = page->repetitions;
  const uint8_t *definitions = page->definitions;
  uint32_t level = 0;
  uint8_t is_broken = 0;
  for (uint32_t depth = 0; depth <= leaf->max_repetition; depth++) {
    uint8_t here = (uint8_t)depth;
    uint8_t least = (uint8_t)level;
    uint32_t slots = repetitions[0] <= here && definitions[0] >= least;
    is_broken |= repetitions[0] == here && definitions[0] < least;
    for (size_t i = 1; i < page->take; i++) {
      slots += (repetitions[i] <= here) & (definitions[i] >= least);
      is_broken |=
          (repetitions[i] == here) & ((definitions[i] < least) | (definitions[i - 1] < least));
    }
    plan->slots[page->first_depth + depth] = slots;
    level = pq_next_list(plan, leaf, level);
  }
  return !is_broken;
}

pq_fault pq_cpu_size_levels(const pq_page_plan *plan, pq_page *page) {
  const pq_leaf *leaf = &plan->leaves[page->leaf];
  pq_page_parts parts;
  if (!pq_page_split(page, leaf, &parts)) return PQ_FAULT_LEVELS_SIZE;
  page->values = parts.values;
  page->value_skip = page->skip;
  page->value_take = page->take;
  if (!page->definitions) return PQ_FAULT_NONE;

  level_reader reader;
  if (page->repetitions) {
    reader = reader_over(parts.repetitions, page->stored.repetition_encoding, leaf->max_repetition);
    if (!read_levels(&reader, page->skip, NULL) ||
        !read_levels(&reader, page->take, page->repetitions)) {
      return PQ_FAULT_REPETITIONS_SHORT;
    }
    if (reader.highest > reader.max) return PQ_FAULT_REPETITION_RANGE;
  }

  reader = reader_over(parts.definitions, page->stored.definition_encoding, leaf->max_definition);
  if (!page->repetitions && !reader.is_bit_packed &&
      pq_hybrid_is_constant(reader.stream, page->skip + page->take, reader.max)) {
    page->definitions = NULL;
    return PQ_FAULT_NONE;
  }
  if (!read_levels(&reader, page->skip, NULL)) return PQ_FAULT_DEFINITIONS_SHORT;
  page->value_skip = reader.at_max;
  if (!read_levels(&reader, page->take, page->definitions)) return PQ_FAULT_DEFINITIONS_SHORT;
  page->value_take = reader.at_max - page->value_skip;
  if (reader.highest > reader.max) return PQ_FAULT_DEFINITION_RANGE;
  if (!page->repetitions) return PQ_FAULT_NONE;

  page->first_repetition = page->repetitions[0];
  page->last_definition = page->definitions[page->take - 1];
  return count_slots(plan, page) ? PQ_FAULT_NONE : PQ_FAULT_NESTING;
}

/* Atomic, since the pages on either side share the words at the ends. */
static inline void set_bits(uint64_t *word, uint64_t bits) {
  __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

/* A bit for each of `size` levels, up to 64, that is at least `least`. */
static inline uint64_t at_least(const uint8_t *levels, uint32_t size, uint32_t least) {
  uint64_t bits = 0;
#ifdef __SSE2__
  if (size == 64 && least <= UINT8_MAX) {
    for (size_t i = 0; i < 64; i += 16) {
      __m128i some = _mm_loadu_si128((const void *)(levels + i));
      __m128i reach = _mm_cmpeq_epi8(_mm_max_epu8(some, _mm_set1_epi8((char)least)), some);
      bits |= (uint64_t)_mm_movemask_epi8(reach) << i;
    }
    return bits;
  }
#endif
  for (size_t i = 0; i < size; i++) bits |= (uint64_t)(levels[i] >= least) << i;
  return bits;
}

/* Of the page's levels from `first` on, those that start a slot of `depth`. */
static inline uint64_t slot_starts(const pq_page *page, uint32_t first, uint32_t size,
                                   uint32_t depth, uint32_t least) {
  return at_least(page->definitions + first, size, least) &
         ~at_least(page->repetitions + first, size, depth + 1);
}

/* How many of `bits` lie below the lowest of `marks`. */
static inline uint32_t count_before(uint64_t bits, uint64_t marks) {
  return (uint32_t)__builtin_popcountll(bits & ~marks & (marks - 1));
}

static inline uint64_t ones(uint32_t count) { return count ? UINT64_MAX >> (64 - count) : 0; }

/* Mark the slots of one depth that reach `level`. */
PQ_VECTORISED static void fill_bitmap(const pq_page *page, uint32_t depth, uint32_t least,
                                      uint32_t level, uint32_t slot, uint64_t *bitmap) {
  uint64_t word = 0; /* the bits before `slot` in its word */
  for (uint32_t done = 0; done < page->take; done += 64) {
    uint32_t count = PQ_MIN(page->take - done, 64);
    uint64_t bits =
        page->definitions ? at_least(page->definitions + done, count, level) : ones(count);
    if (page->repetitions) {
      uint64_t starts = slot_starts(page, done, count, depth, least), nulls = starts & ~bits;
      count = (uint32_t)__builtin_popcountll(starts);
      for (bits = ones(count); nulls; nulls &= nulls - 1)
        bits ^= 1ULL << count_before(starts, nulls);
    }
    word |= bits << slot % 64;
    if (slot % 64 + count >= 64) {
      set_bits(&bitmap[slot / 64], word);
      word = bits >> 1 >> (63 - slot % 64);
    }
    slot += count;
  }
  if (word) set_bits(&bitmap[slot / 64], word);
}

/* For each slot of `depth`, the number of slots of the next depth that come before it. */
PQ_VECTORISED static void fill_offsets(const pq_page *page, const uint32_t *first_slots,
                                       uint32_t depth, uint32_t least, uint32_t inner_least,
                                       bool is_last, uint32_t *offsets) {
  uint32_t *out = offsets + first_slots[depth];
  uint32_t inner = first_slots[depth + 1];
  for (uint32_t done = 0; done < page->take; done += 64) {
    uint32_t size = PQ_MIN(page->take - done, 64);
    uint64_t starts = slot_starts(page, done, size, depth, least);
    uint64_t inner_starts = slot_starts(page, done, size, depth + 1, inner_least);
    for (; starts; starts &= starts - 1) *out++ = inner + count_before(inner_starts, starts);
    inner += (uint32_t)__builtin_popcountll(inner_starts);
  }
  if (is_last) *out = inner;
}

void pq_cpu_fill_levels(const pq_page_plan *plan, const pq_page *page) {
  const pq_leaf *leaf = &plan->leaves[page->leaf];
  const uint32_t *first_slots =
      page->repetitions ? plan->slots + page->first_depth : &page->first_slot;
  bool is_last = page == plan->pages + leaf->first_page + leaf->page_count - 1;
  uint32_t depth = 0;
  uint32_t least = 0;
  for (uint32_t level = 1; level <= leaf->max_definition; level++) {
    const pq_level *node = &plan->levels[leaf->first_level + level - 1];
    if (node->is_repeated && page->repetitions) {
      fill_offsets(page, first_slots, depth++, least, level, is_last, node->buffer);
      least = level;
    } else if (node->buffer) {
      fill_bitmap(page, depth, least, level, first_slots[depth], node->buffer);
    }
  }
}

/* Last slot first, so that no value is overwritten before it has moved. A level that has no slot
 * writes to the next one, which holds no value that is still needed: that spares a branch. */
static inline __attribute__((always_inline)) void spread(const pq_page *page, uint32_t least,
                                                         uint32_t max, size_t slot, size_t width,
                                                         uint8_t *out) {
  const uint8_t *level = page->definitions + page->take;
  for (size_t value = page->value_take; slot > value;) {
    uint32_t definition = *--level;
    bool is_value = definition == max;
    uint8_t *to = out + (slot - 1) * width;
    value -= is_value;
    slot -= definition >= least;
    if (width <= 8) {
      uint64_t bits = 0;
      memcpy(&bits, out + value * width, width);
      bits &= 0 - (uint64_t)is_value;
      memcpy(to, &bits, width);
    } else if (is_value) {
      memcpy(to, out + value * width, width);
    } else {
      memset(to, 0, width);
    }
  }
}

void pq_cpu_spread(const pq_page_plan *plan, const pq_page *page) {
  const pq_leaf *leaf = &plan->leaves[page->leaf];
  if (page->value_take == page->take || !leaf->values) return;
  uint8_t least = (uint8_t)pq_depth_level(plan, leaf, leaf->max_repetition);
  uint32_t slots = 0;
  for (size_t i = 0; i < page->take; i++) slots += page->definitions[i] >= least;
  uint8_t *out = pq_page_output(page, leaf);
  switch (pq_slot_width(leaf)) {
    case 1:
      spread(page, least, leaf->max_definition, slots, 1, out);
      break;
    case 4:
      spread(page, least, leaf->max_definition, slots, 4, out);
      break;
    case 8:
      spread(page, least, leaf->max_definition, slots, 8, out);
      break;
    default:
      spread(page, least, leaf->max_definition, slots, leaf->width, out);
  }
}
