/* The FSST pages of decode/fsst.h. Both passes take a window's codes as one stream, eight at a
 * time, so that no branch depends on the length of a symbol or of a value. */
#include "decode/fsst.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"

enum { WORD = 8 };

static inline bool has_escape(const uint8_t *codes) {
  uint64_t word = pq_load64(codes);
  return ((~word - 0x0101010101010101U) & word & 0x8080808080808080U) != 0;
}

pq_fault pq_cpu_read_symbols(const pq_page *page) {
  bool is_sound = pq_fsst_table_is_sound(page->values);
  for (uint32_t code = 0; code <= PQ_FSST_ESCAPE; code++) {
    pq_fsst_set_symbol(is_sound ? page->values.at : NULL, code, page->symbols);
  }
  return is_sound ? PQ_FAULT_NONE : PQ_FAULT_FSST_TABLE;
}

PQ_VECTORISED static bool ever_falls(const uint32_t *starts, size_t count) {
  uint32_t falls = 0;
  for (size_t i = 0; i < count; i++) falls |= starts[i] > starts[i + 1];
  return falls;
}

static bool cuts_an_escape(const uint8_t *codes, const uint32_t *starts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint32_t place = starts[i + 1];
    while (place > starts[i] && codes[place - 1] == PQ_FSST_ESCAPE) place--;
    if ((starts[i + 1] - place) % 2) return true;
  }
  return false;
}

pq_fault pq_cpu_open_codes(pq_page *page) {
  pq_fsst_parts parts;
  uint32_t *starts = page->starts;
  pq_fault fault = pq_fsst_split(page, &parts);
  if (fault) return fault;
  starts[0] = 0;
  if (parts.is_delta) {
    fault = pq_cpu_delta(&parts.offsets, parts.skip, parts.count, 4, starts + parts.first);
    if (fault) return fault;
  } else {
    memcpy(starts + parts.first, parts.offsets.at + parts.skip * 4ULL, parts.count * 4ULL);
  }
  uint32_t end = starts[page->value_take];
  if (end > parts.codes.size || ever_falls(starts, page->value_take)) return PQ_FAULT_FSST_OFFSETS;
  if (cuts_an_escape(parts.codes.at, starts, page->value_take)) return PQ_FAULT_FSST_ESCAPE;
  page->values = (pq_span){parts.codes.at + starts[0], end - starts[0]};
  return PQ_FAULT_NONE;
}

static pq_fault measure(pq_page *page) {
  const uint8_t *lengths = page->symbols->lengths;
  uint64_t total = 0;
  uint32_t seen = 0;
  bool is_literal = false;
  for (size_t at = 0, size = page->values.size; at < size; at += WORD) {
    const uint8_t *codes = page->values.at + at;
    uint32_t sum = 0;
    if (size - at >= WORD && !is_literal && !has_escape(codes)) {
      for (size_t i = 0; i < WORD; i++) sum += lengths[codes[i]];
    } else {
      for (size_t i = 0; i < PQ_MIN(WORD, size - at); i++) {
        uint32_t length = lengths[codes[i]];
        sum += is_literal ? 1 : length;
        is_literal = (codes[i] == PQ_FSST_ESCAPE) > is_literal;
      }
    }
    total += sum;
    seen |= sum;
  }
  page->string_bytes = total;
  return seen < 2 * WORD * PQ_FSST_LONGEST ? PQ_FAULT_NONE : PQ_FAULT_FSST_CODE;
}

static pq_status measure_page(void *context, size_t index, pq_error *error) {
  (void)error;
  pq_job *job = context;
  pq_page *page = &job->plan.pages[index];
  if (!pq_page_has_codes(page) || page->fault || page->value_take == 0) return PQ_OK;
  uint64_t clock = pq_now_ns();
  page->fault = measure(page);
  PQ_ADD(job->work.size_ns, pq_lap_ns(&clock));
  return PQ_OK;
}

pq_status pq_cpu_measure_codes(pq_job *job, pq_error *error) {
  if (!job->plan.has_symbols) return PQ_OK;
  return pq_parallel_for(&job->crew, job->plan.page_count, measure_page, job, error);
}

/* Eight codes without an escape. Stores are the limit, so four places go in one. */
static inline size_t expand_word(const pq_fsst_table *table, const uint8_t *codes, size_t size,
                                 uint8_t *out, uint16_t *places) {
  uint64_t word = pq_load64(codes);
  uint64_t packed[2] = {0, 0};
#pragma GCC unroll 8
  for (size_t i = 0; i < WORD; i++, word >>= 8) {
    memcpy(out + size, &table->symbols[word & 0xFF], WORD);
    size += table->lengths[word & 0xFF];
    packed[i / 4] |= (uint64_t)size << i % 4 * 16;
  }
  memcpy(places, &packed[0], WORD);
  memcpy(places + 4, &packed[1], WORD);
  return size;
}

/* Expand at most PQ_CHUNK codes, storing a whole word for each. places[i] becomes the size of what
 * the first i + 1 give. Returns whether the next byte is a literal. */
static bool expand(const pq_fsst_table *restrict table, const uint8_t *restrict codes, size_t count,
                   bool is_literal, uint8_t *restrict out, uint16_t *restrict places) {
  size_t size = 0;
  for (size_t at = 0; at < count; at += WORD) {
    if (count - at >= WORD && !is_literal && !has_escape(codes + at)) {
      size = expand_word(table, codes + at, size, out, places + at);
      continue;
    }
    for (size_t i = at; i < PQ_MIN(at + WORD, count); i++) {
      uint64_t code = codes[i];
      uint64_t literal = 0 - (uint64_t)is_literal;
      uint64_t symbol = (code & literal) | (table->symbols[code] & ~literal);
      memcpy(out + size, &symbol, WORD);
      size += is_literal + (table->lengths[code] & ~literal);
      places[i] = (uint16_t)size;
      is_literal = (code == PQ_FSST_ESCAPE) > is_literal;
    }
  }
  return is_literal;
}

void pq_cpu_expand_codes(const pq_page *page, const pq_leaf *leaf) {
  uint8_t spare[PQ_CHUNK * WORD]; /* near the end, where a word could reach the next page's bytes */
  uint16_t places[PQ_CHUNK + 1] = {0};
  const uint32_t *code_ends = page->starts + 1;
  uint32_t *ends = leaf->offsets + page->first_entry + 1;
  uint32_t written = page->first_byte;
  uint64_t limit = written + page->string_bytes;
  size_t value = 0;
  size_t value_count = page->value_take;
  bool is_literal = false;

  for (uint32_t done = 0; value < value_count; done += PQ_CHUNK) {
    uint32_t count = PQ_MIN(page->values.size - done, PQ_CHUNK);
    bool has_room = limit - written >= sizeof spare;
    is_literal = expand(page->symbols, page->values.at + done, count, is_literal,
                        has_room ? leaf->bytes + written : spare, places + 1);
    if (!has_room) memcpy(leaf->bytes + written, spare, places[count]);
    uint32_t first = page->starts[0] + done;
    for (; value < value_count && code_ends[value] - first <= count; value++) {
      ends[value] = written + places[code_ends[value] - first];
    }
    written += places[count];
  }
}
