/* FSST, a draft encoding of BYTE_ARRAY values.
 *
 * A chunk's symbol table has a byte for the number of symbols, one for the number of each length
 * from 1 to 8, and the symbols, shortest first. A data page has a byte for the encoding of its
 * offsets, the number of values and the size of the offsets (32 bits each), where each value's
 * codes end, and the codes. A code is a symbol's position, or 255 before a literal byte.
 *
 * No value ends between a 255 and its literal, so a window's codes can be read as one stream, in
 * which a byte is a literal if an odd number of 255s come just before it. */
#ifndef PQ_DECODE_FSST_H
#define PQ_DECODE_FSST_H

#include "decode/page.h"

enum {
  PQ_FSST_ESCAPE = 255,
  PQ_FSST_LONGEST = 8,
  PQ_FSST_NO_SYMBOL = 255, /* a length so large that it shows in any sum of sixteen */
  PQ_FSST_TILE = 4096,     /* bytes of codes, on the GPU */
};

/* By code. Symbols are padded with zeros, and the escape is an empty one. */
typedef struct pq_fsst_table {
  uint64_t symbols[256];
  uint8_t lengths[256];
} pq_fsst_table;

typedef struct pq_fsst_tile {
  uint32_t first_value; /* the first of the page's `starts` that is in the tile or after it */
  uint8_t opening;      /* whether its first byte is a literal */
  uint8_t fault;
} pq_fsst_tile;

/* The most tiles that a page needs. They start at multiples of 16, and the last holds the end. */
PQ_SHARED uint32_t pq_fsst_most_tiles(const pq_stored_page *stored) {
  return (stored->body_size + 15) / PQ_FSST_TILE + 1;
}

PQ_SHARED bool pq_fsst_table_is_sound(pq_span body) {
  uint32_t count = 0;
  uint32_t size = 1 + PQ_FSST_LONGEST;
  if (body.size < size) return false;
  for (uint32_t length = 1; length <= PQ_FSST_LONGEST; length++) {
    count += body.at[length];
    size += body.at[length] * length;
  }
  return count == body.at[0] && size == body.size;
}

/* Set one code's entry from a sound table. With no `body` there are no symbols. */
PQ_SHARED void pq_fsst_set_symbol(const uint8_t *body, uint32_t code, pq_fsst_table *out) {
  out->symbols[code] = 0;
  out->lengths[code] = code == PQ_FSST_ESCAPE ? 0 : PQ_FSST_NO_SYMBOL;
  if (!body || code >= body[0]) return;
  uint32_t place = 1 + PQ_FSST_LONGEST;
  uint32_t length = 1;
  uint32_t rank = code;
  for (; rank >= body[length]; length++) {
    rank -= body[length];
    place += body[length] * length;
  }
  place += rank * length;
  out->symbols[code] = pq_load64(body + place) & ~(uint64_t)0 >> (64 - 8 * length);
  out->lengths[code] = (uint8_t)length;
}

/* A data page. Its window needs `count` offsets, after `skip` others, from starts[first] on: the
 * page's first value starts at 0, and any other where the one before it ends. */
typedef struct pq_fsst_parts {
  bool is_delta;
  pq_span offsets, codes;
  uint32_t skip, count, first;
} pq_fsst_parts;

PQ_SHARED pq_fault pq_fsst_split(const pq_page *page, pq_fsst_parts *out) {
  pq_span header;
  out->codes = page->values;
  if (!pq_span_take(&out->codes, 5, &header) || header.at[0] > 1 ||
      !pq_span_take_counted(&out->codes, &out->offsets)) {
    return PQ_FAULT_FSST_HEADER;
  }
  out->is_delta = header.at[0] == 1;
  out->first = page->value_skip == 0;
  out->skip = page->value_skip + out->first - 1;
  out->count = page->value_take + 1 - out->first;

  uint64_t count = pq_load32(header.at + 1);
  uint32_t wanted = page->value_skip + page->value_take;
  bool reaches_end = page->skip + page->take == page->stored.level_count;
  if (count < wanted) return PQ_FAULT_VALUES_SHORT;
  if (reaches_end && count > wanted) return PQ_FAULT_FSST_HEADER;
  return out->is_delta || out->offsets.size == 4 * count ? PQ_FAULT_NONE : PQ_FAULT_FSST_HEADER;
}

#endif
