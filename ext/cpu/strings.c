/* Values that have lengths: PLAIN, DELTA_LENGTH_BYTE_ARRAY and DELTA_BYTE_ARRAY. */
#include "base/memory.h"
#include "cpu/cpu.h"

static pq_fault fault_at(pq_span rest) {
  return rest.size < 4 ? PQ_FAULT_VALUES_SHORT : PQ_FAULT_STRING_LENGTH;
}

static pq_fault size_plain(pq_page *page) {
  pq_span rest = page->values;
  pq_span string;
  for (uint32_t i = 0; i < page->value_skip; i++) {
    if (!pq_span_take_counted(&rest, &string)) return fault_at(page->values);
    page->values = rest;
  }
  uint32_t total = 0;
  uint32_t *starts = page->starts;
  for (uint32_t i = 0; i < page->value_take; i++) {
    pq_span before = rest;
    pq_prefetch_after(rest.at, 512); /* each length waits for the one before it */
    pq_prefetch_after(rest.at, 512 + 64);
    if (!pq_span_take_counted(&rest, &string)) return fault_at(before);
    starts[i] = total;
    total += string.size;
  }
  starts[page->value_take] = total;
  page->string_bytes = total;
  return PQ_FAULT_NONE;
}

uint64_t pq_cpu_lengths_to_starts(uint32_t *lengths, uint32_t count) {
  uint64_t total = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t length = lengths[i];
    lengths[i] = (uint32_t)total;
    total += length;
  }
  lengths[count] = (uint32_t)total;
  return total;
}

static pq_fault size_delta(pq_page *page, const pq_leaf *leaf) {
  uint32_t count = page->value_skip + page->value_take;
  pq_fault fault = PQ_FAULT_NONE;
  if (page->prefixes) fault = pq_cpu_delta(&page->values, 0, count, 4, page->prefixes);
  if (!fault) fault = pq_cpu_delta(&page->values, 0, count, 4, page->suffix_starts);
  if (fault) return fault;
  if (pq_cpu_lengths_to_starts(page->suffix_starts, count) > page->values.size) {
    return PQ_FAULT_STRING_LENGTH;
  }
  for (uint32_t i = 0; i < count; i++) {
    uint32_t length = 0;
    pq_fault found = pq_delta_string_length(page, leaf, i, &length);
    fault = PQ_MAX(fault, found);
    if (i >= page->value_skip) page->starts[i - page->value_skip] = length;
  }
  page->string_bytes = pq_cpu_lengths_to_starts(page->starts, page->value_take);
  return fault;
}

pq_fault pq_cpu_size_strings(pq_page *page, const pq_leaf *leaf) {
  if (page->stored.type == PQ_SYMBOL_TABLE_PAGE) return pq_cpu_read_symbols(page);
  if (page->value_take == 0) return PQ_FAULT_NONE;
  if (pq_page_has_codes(page)) return pq_cpu_open_codes(page);
  return page->stored.encoding == PQ_PLAIN ? size_plain(page) : size_delta(page, leaf);
}

/* A copy of a fixed size is a few vector moves. What it writes too far, the next string covers. */
PQ_VECTORISED static void copy_plain(const pq_page *page, uint8_t *out) {
  const uint32_t *starts = page->starts;
  const uint8_t *in = page->values.at + 4;
  for (uint32_t i = 0; i < page->value_take; i++, in += 4) {
    uint32_t start = starts[i];
    uint32_t length = starts[i + 1] - start;
    if (length <= PQ_PADDING && start + PQ_PADDING <= page->string_bytes) {
      memcpy(out + start, in + start, PQ_PADDING);
    } else {
      memcpy(out + start, in + start, length);
    }
  }
}

static void copy_prefixed(const pq_page *page, uint8_t *out) {
  const uint32_t *prefixes = page->prefixes;
  const uint32_t *suffixes = page->suffix_starts;
  const uint8_t *in = page->values.at;

  /* The first prefix lies in the suffixes of strings that were skipped. */
  uint32_t missing = prefixes[page->value_skip];
  for (uint32_t i = page->value_skip; missing > 0;) {
    if (prefixes[--i] >= missing) continue;
    memcpy(out + prefixes[i], in + suffixes[i], missing - prefixes[i]);
    missing = prefixes[i];
  }
  for (uint32_t k = 0; k < page->value_take; k++) {
    uint32_t i = page->value_skip + k;
    uint8_t *string = out + page->starts[k];
    if (k > 0) memcpy(string, out + page->starts[k - 1], prefixes[i]);
    memcpy(string + prefixes[i], in + suffixes[i], suffixes[i + 1] - suffixes[i]);
  }
}

void pq_cpu_fill_strings(const pq_page *page, const pq_leaf *leaf) {
  if (page->value_take == 0) return;
  if (pq_page_has_codes(page)) {
    pq_cpu_expand_codes(page, leaf);
    return;
  }
  uint8_t *out = pq_page_string_output(page, leaf);
  if (page->stored.encoding == PQ_PLAIN) {
    copy_plain(page, out);
  } else if (page->prefixes) {
    copy_prefixed(page, out);
  } else {
    memcpy(out, page->values.at + page->suffix_starts[page->value_skip], page->string_bytes);
  }
  if (!leaf->offsets) return;
  uint32_t *ends = leaf->offsets + page->first_entry + 1;
  uint32_t first = page->first_byte;
  for (size_t i = 0, count = page->value_take; i < count; i++) {
    ends[i] = first + page->starts[i + 1];
  }
}
