/* Values of a fixed width, in each of their encodings. */
#include "base/memory.h"
#include "cpu/cpu.h"
#include "decode/alp.h"

static inline __attribute__((always_inline)) void gather(const uint8_t *dictionary,
                                                         const uint32_t *indices, size_t count,
                                                         size_t width, uint8_t *out) {
#pragma GCC unroll 8
  for (size_t i = 0; i < count; i++) {
    memcpy(out + i * width, dictionary + indices[i] * width, width);
  }
}

void pq_cpu_gather(const uint8_t *from, const uint32_t *indices, size_t count, size_t width,
                   uint8_t *out) {
  if (width == 4) {
    gather(from, indices, count, 4, out);
  } else if (width == 8) {
    gather(from, indices, count, 8, out);
  } else {
    gather(from, indices, count, width, out);
  }
}

static void store_indexed(const pq_page *dictionary, const pq_leaf *leaf, const uint32_t *indices,
                          size_t count, uint8_t *out) {
  if (!dictionary) {
    for (size_t i = 0; i < count; i++) out[i] = (uint8_t)indices[i];
  } else if (leaf->physical == PQ_BYTE_ARRAY) {
    memcpy(out, indices, count * 4);
  } else if (leaf->physical == PQ_BOOLEAN) {
    for (size_t i = 0; i < count; i++)
      out[i] = (uint8_t)pq_unpack32(dictionary->body, indices[i], 1);
  } else {
    pq_cpu_gather(dictionary->body, indices, count, leaf->width, out);
  }
}

/* Dictionary indices, or with no dictionary, booleans. */
PQ_VECTORISED static pq_fault fill_hybrid(const pq_page *page, const pq_leaf *leaf,
                                          const pq_page *dictionary, uint8_t *out) {
  uint32_t chunk[PQ_CHUNK];
  uint32_t limit = dictionary ? dictionary->stored.level_count : 2;
  pq_hybrid stream;
  pq_fault fault = pq_hybrid_of_values(page, &stream);
  if (fault) return fault;
  if (!pq_hybrid_skip(&stream, page->value_skip)) return PQ_FAULT_VALUES_SHORT;

  uint32_t highest = 0;
  for (uint32_t done = 0; done < page->value_take; done += PQ_CHUNK) {
    uint32_t size = PQ_MIN(page->value_take - done, PQ_CHUNK);
    if (!pq_cpu_hybrid(&stream, size, chunk)) return PQ_FAULT_VALUES_SHORT;
    for (uint32_t i = 0; i < size; i++) highest = PQ_MAX(highest, chunk[i]);
    if (highest >= limit) continue;
    store_indexed(dictionary, leaf, chunk, size, out + (size_t)done * pq_slot_width(leaf));
  }
  if (highest < limit) return PQ_FAULT_NONE;
  return dictionary ? PQ_FAULT_INDEX_RANGE : PQ_FAULT_BOOLEAN_RANGE;
}

static void fill_plain(const pq_page *page, const pq_leaf *leaf, uint8_t *restrict out) {
  const uint8_t *in = page->values.at;
  size_t skip = page->value_skip;
  size_t count = page->value_take;
  if (leaf->physical != PQ_BOOLEAN) {
    memcpy(out, in + skip * leaf->width, count * leaf->width);
    return;
  }
  for (size_t i = 0; i < count; i++) out[i] = in[(skip + i) / 8] >> (skip + i) % 8 & 1;
}

static inline __attribute__((always_inline)) void interleave(const pq_page *page, size_t width,
                                                             uint8_t *restrict out) {
  const uint8_t *in = page->values.at + page->value_skip;
  size_t stride = page->values.size / width;
  for (size_t i = 0, count = page->value_take; i < count; i++) {
    for (size_t byte = 0; byte < width; byte++) out[i * width + byte] = in[byte * stride + i];
  }
}

PQ_VECTORISED static void fill_streams(const pq_page *page, uint32_t width, uint8_t *out) {
  if (width == 4) {
    interleave(page, 4, out);
  } else if (width == 8) {
    interleave(page, 8, out);
  } else {
    interleave(page, width, out);
  }
}

static pq_fault fill_alp(const pq_page *page, const pq_leaf *leaf, uint8_t *out) {
  pq_alp alp;
  pq_alp_vector vector;
  pq_fault fault = pq_alp_open(page, leaf, &alp);
  if (fault) return fault;
  uint32_t last = (page->value_skip + page->value_take - 1) >> alp.vector_shift;
  for (uint32_t index = page->value_skip >> alp.vector_shift; index <= last; index++) {
    if (!pq_alp_vector_at(&alp, index, &vector)) return PQ_FAULT_ALP;
    uint32_t place = (index << alp.vector_shift) - page->value_skip;
    for (uint32_t i = 0; i < vector.count; i++) {
      pq_alp_store(&alp, &vector, i, place, page->value_take, out);
    }
    for (uint32_t i = 0; i < vector.exception_count; i++) {
      if (!pq_alp_patch(&alp, &vector, i, place, page->value_take, out)) return PQ_FAULT_ALP;
    }
  }
  return PQ_FAULT_NONE;
}

static void number_entries(const pq_page *page, uint32_t *out) {
  for (uint32_t i = 0, first = page->first_entry, count = page->value_take; i < count; i++) {
    out[i] = first + i;
  }
}

pq_fault pq_cpu_fill_values(const pq_page_plan *plan, const pq_page *page) {
  const pq_leaf *leaf = &plan->leaves[page->leaf];
  if (page->value_take == 0) return PQ_FAULT_NONE;
  if (page->stored.encoding == PQ_RLE_DICTIONARY && !leaf->has_dictionary) {
    return PQ_FAULT_NO_DICTIONARY;
  }
  if (!leaf->values) return PQ_FAULT_NONE;
  uint8_t *out = pq_page_output(page, leaf);
  pq_span data = page->values;
  pq_fault fault = PQ_FAULT_NONE;

  if (pq_page_has_strings(page, leaf)) {
    if (leaf->physical == PQ_BYTE_ARRAY) number_entries(page, (void *)out);
    return PQ_FAULT_NONE;
  }
  switch (page->stored.encoding) {
    case PQ_RLE_DICTIONARY:
      return fill_hybrid(page, leaf, &plan->pages[leaf->first_page], out);
    case PQ_RLE:
      return fill_hybrid(page, leaf, NULL, out);
    case PQ_DELTA_BINARY_PACKED:
      return pq_cpu_delta(&data, page->value_skip, page->value_take, leaf->width, out);
    case PQ_ALP:
      return fill_alp(page, leaf, out);
    case PQ_BYTE_STREAM_SPLIT:
      fault = pq_check_fixed_size(page, leaf);
      if (!fault) fill_streams(page, leaf->width, out);
      return fault;
    default:
      fault = pq_check_fixed_size(page, leaf);
      if (!fault) fill_plain(page, leaf, out);
      return fault;
  }
}
