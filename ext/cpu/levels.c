/* Repetition and definition levels: to bytes when sizing, then to bitmaps and list offsets. */
#include "base/memory.h"
#include "cpu/cpu.h"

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
  }
  *level = count;
  *rows = reader.at_max;
  return PQ_FAULT_NONE;
}

PQ_VECTORISED static bool count_slots(const pq_plan *plan, const pq_page *page) {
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

pq_fault pq_cpu_size_levels(const pq_plan *plan, pq_page *page) {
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
static inline void set_bits(uint64_t *bitmap, uint32_t slot, uint64_t bits) {
  uint32_t shift = slot % 64;
  __atomic_fetch_or(&bitmap[slot / 64], bits << shift, __ATOMIC_RELAXED);
  if (shift) __atomic_fetch_or(&bitmap[slot / 64 + 1], bits >> (64 - shift), __ATOMIC_RELAXED);
}

/* A bit for each of 64 bytes that are 0 or 1. */
static inline uint64_t gather_bits(const uint8_t flags[64]) {
  uint64_t bits = 0;
  for (size_t i = 0; i < 8; i++) {
    bits |= (uint64_t)pq_low_bits(pq_load64(flags + 8 * i)) << 8 * i;
  }
  return bits;
}

/* Mark the slots of one depth that reach `level`. */
PQ_VECTORISED static void fill_bitmap(const pq_page *page, uint8_t depth, uint8_t least,
                                      uint8_t level, uint32_t slot, uint64_t *bitmap) {
  for (uint32_t done = 0; done < page->take; done += 64) {
    uint32_t size = PQ_MIN(page->take - done, 64);
    uint32_t count = size;
    uint8_t flags[65] = {0};
    if (!page->definitions) {
      memset(flags, 1, size);
    } else if (!page->repetitions) {
      for (size_t i = 0; i < size; i++) flags[i] = page->definitions[done + i] >= level;
    } else {
      count = 0;
      for (size_t i = done; i < done + size; i++) {
        flags[count] = page->definitions[i] >= level;
        count += (page->repetitions[i] <= depth) & (page->definitions[i] >= least);
      }
      flags[count] = 0;
    }
    set_bits(bitmap, slot, gather_bits(flags));
    slot += count;
  }
}

/* For each slot of `depth`, the number of slots of the next depth that come before it. */
static void fill_offsets(const pq_page *page, const uint32_t *first_slots, uint32_t depth,
                         uint32_t least, uint32_t inner_least, bool is_last, uint32_t *offsets) {
  uint32_t *out = offsets + first_slots[depth];
  uint32_t inner = first_slots[depth + 1];
  uint32_t unwanted = 0;
  for (uint32_t i = 0; i < page->take; i++) {
    uint32_t repetition = page->repetitions[i];
    uint32_t definition = page->definitions[i];
    bool starts = (repetition <= depth) & (definition >= least);
    *(starts ? out : &unwanted) = inner;
    out += starts;
    inner += (repetition <= depth + 1) & (definition >= inner_least);
  }
  if (is_last) *out = inner;
}

void pq_cpu_fill_levels(const pq_plan *plan, const pq_page *page) {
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
      fill_bitmap(page, (uint8_t)depth, (uint8_t)least, (uint8_t)level, first_slots[depth],
                  node->buffer);
    }
  }
}

/* Last slot first, so that no value is overwritten before it has moved. */
static inline __attribute__((always_inline)) void spread(const pq_page *page, uint32_t least,
                                                         uint32_t max, size_t slot, size_t width,
                                                         uint8_t *out) {
  size_t value = page->value_take;
  for (size_t i = page->take; slot > value;) {
    uint32_t definition = page->definitions[--i];
    if (definition < least) continue;
    bool is_value = definition == max;
    value -= is_value;
    slot--;
    if (width <= 8) {
      uint64_t bits = 0;
      memcpy(&bits, out + value * width, width);
      bits &= 0 - (uint64_t)is_value;
      memcpy(out + slot * width, &bits, width);
    } else if (is_value) {
      memcpy(out + slot * width, out + value * width, width);
    } else {
      memset(out + slot * width, 0, width);
    }
  }
}

void pq_cpu_spread(const pq_plan *plan, const pq_page *page) {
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
