/* The flat descriptors that decoders work from, on the host or on the GPU.
 *
 * A batch is decoded in two passes. Sizing inflates each page, decodes its levels and measures its
 * strings. The host then lays out the arrays, and filling writes each page's part of them. Every
 * pointer here is an address for the back end at work. */
#ifndef PQ_DECODE_PAGE_H
#define PQ_DECODE_PAGE_H

#include "decode/bytes.h"
#include "decode/fault.h"
#include "decode/types.h"

/* What a page's header says, checked. Sizes and counts are below 2^31. */
typedef struct pq_stored_page {
  uint64_t offset;                           /* in the file, of the bytes after the header */
  uint32_t size;                             /* of those bytes */
  uint32_t repetition_size, definition_size; /* V2: levels, which come first, not compressed */
  uint32_t body_size;                        /* of the rest, once inflated */
  uint32_t level_count;                      /* values and nulls; a dictionary's entries */
  uint32_t number;                           /* in its chunk, from 0 */
  uint32_t crc;
  bool has_crc;
  uint8_t type, encoding, repetition_encoding, definition_encoding;
  uint8_t codec; /* of this page's body */
} pq_stored_page;

typedef struct pq_page {
  pq_stored_page stored;
  uint32_t leaf;
  uint32_t skip, take;  /* the window of levels that the batch wants; all, unless rows are cut */
  uint32_t first_depth; /* its place in pq_page_plan.slots */

  /* Set before sizing. */
  const uint8_t *input;                  /* the stored bytes */
  uint8_t *body;                         /* the inflated body */
  uint8_t *repetitions, *definitions;    /* room for a byte for each level in the window */
  uint32_t *starts;                      /* strings: room for take + 1 */
  uint32_t *suffix_starts;               /* delta strings: room for skip + take + 1 */
  uint32_t *prefixes, *shorter_prefixes; /* DELTA_BYTE_ARRAY: likewise */
  bool is_inflated;                      /* by the host, on its way to the GPU */

  /* FSST, also set before sizing. There `starts` and `values` come to be those of the codes. */
  uint32_t first_code_tile;
  struct pq_fsst_table *symbols; /* room, which the table's page fills for the leaf's others */
  struct pq_fsst_tile *code_tiles;
  uint32_t *code_tile_starts; /* in the page's output; room for one more than the tiles */

  /* Set by sizing. */
  uint32_t fault;                  /* a pq_fault; filling may set it too */
  uint32_t value_skip, value_take; /* the values, not null, before the window and in it */
  pq_span values;                  /* for strings: their bytes, from the window's on if PLAIN */
  uint64_t string_bytes;           /* string i of the window is starts[i] up to starts[i + 1] */
  uint8_t first_repetition, last_definition; /* of the window, under lists */

  /* Set by the layout. */
  uint32_t first_slot;
  uint32_t first_entry, first_byte; /* strings */
  uint32_t first_tile;              /* strings, on the GPU: the first block that copies them */
} pq_page;

/* An optional or repeated node above a leaf, or the leaf itself. */
typedef struct pq_level {
  void *buffer; /* as in pq_array.levels */
  bool is_repeated;
  uint32_t slot_count;  /* of the node's own depth; set by the layout */
  uint32_t valid_count; /* the bits set in a bitmap, if the job counts nulls on the GPU */
} pq_level;

/* One leaf column of a run of rows. */
typedef struct pq_leaf {
  uint32_t first_page, page_count; /* any dictionary comes first, then any symbol table */
  uint32_t first_level;            /* its place in pq_page_plan.levels, which has max_definition */
  uint32_t row_count;
  uint32_t width; /* of a value; 0 for BYTE_ARRAY */
  uint8_t physical, max_repetition, max_definition;
  bool has_dictionary;
  uint8_t rebase;     /* a pq_rebase, applied to the values of each page that has been filled */
  uint8_t url_decode; /* a pq_url_mode, for a BYTE_ARRAY */
  bool keeps_encoded; /* with it: the strings as stored are wanted too */

  /* Set by the layout; as in pq_array. */
  uint8_t *values;
  uint32_t *offsets;
  uint8_t *bytes;
  uint32_t entry_count, byte_count;
  uint32_t *decoded_offsets;
  uint8_t *decoded_bytes;

  /* Work on filled strings is shared out in tiles of their bytes. The last holds their end. */
  uint32_t first_tile, tile_count;
  uint32_t *tile_starts; /* room for tile_count + 1 */
} pq_leaf;

typedef struct pq_page_plan {
  pq_page *pages;
  pq_leaf *leaves;
  pq_level *levels;
  /* For each page under lists, and each depth from 0 to max_repetition: after sizing, how many
   * slots it starts there; after the layout, the first of them. */
  uint32_t *slots;
  uint32_t page_count, leaf_count, level_count, slot_count, tile_count;
  uint32_t code_tile_count; /* of FSST pages */
  bool has_symbols;         /* some page is a symbol table */
} pq_page_plan;

/* Which of `count` descriptors, `stride` bytes apart, is the last whose first tile is not after
 * `tile`. One that has no tiles shares its first with the next, and so is never found. */
PQ_SHARED uint32_t pq_find_owner(const uint32_t *first, size_t stride, uint32_t count,
                                 uint32_t tile) {
  uint32_t low = 0;
  while (count - low > 1) {
    uint32_t middle = low + (count - low) / 2;
    if (first[middle * (stride / sizeof *first)] <= tile) {
      low = middle;
    } else {
      count = middle;
    }
  }
  return low;
}

#define PQ_OWNER_INDEX(items, count, field, tile) \
  pq_find_owner(&(items)->field, sizeof *(items), count, tile)
#define PQ_OWNER(items, count, field, tile) (items)[PQ_OWNER_INDEX(items, count, field, tile)]

PQ_SHARED uint32_t pq_stored_levels_size(const pq_stored_page *stored) {
  return stored->repetition_size + stored->definition_size;
}

PQ_SHARED bool pq_page_is_dictionary(const pq_page *page) {
  return page->stored.type == PQ_DICTIONARY_PAGE;
}

PQ_SHARED bool pq_page_is_data(const pq_page *page) {
  return page->stored.type == PQ_DATA_PAGE || page->stored.type == PQ_DATA_PAGE_V2;
}

PQ_SHARED bool pq_page_has_codes(const pq_page *page) { return page->stored.encoding == PQ_FSST; }

/* Whether the page itself holds values that have lengths. */
PQ_SHARED bool pq_page_has_strings(const pq_page *page, const pq_leaf *leaf) {
  if (page->stored.type == PQ_SYMBOL_TABLE_PAGE) return false;
  return page->stored.encoding == PQ_DELTA_BYTE_ARRAY ||
         (leaf->physical == PQ_BYTE_ARRAY && page->stored.encoding != PQ_RLE_DICTIONARY);
}

/* The bytes that a slot takes in leaf->values. */
PQ_SHARED uint32_t pq_slot_width(const pq_leaf *leaf) { return leaf->width ? leaf->width : 4; }

/* Where the page's values go. They are written side by side, then spread out over the nulls. */
PQ_SHARED uint8_t *pq_page_output(const pq_page *page, const pq_leaf *leaf) {
  return leaf->values + (size_t)page->first_slot * pq_slot_width(leaf);
}

PQ_SHARED uint8_t *pq_page_string_output(const pq_page *page, const pq_leaf *leaf) {
  return leaf->physical == PQ_BYTE_ARRAY ? leaf->bytes + page->first_byte
                                         : pq_page_output(page, leaf);
}

/* The definition level of the first repeated node below level `above`; past the leaf's if none.
 * A level whose definition reaches it has a slot at that node's depth. */
PQ_SHARED uint32_t pq_next_list(const pq_page_plan *plan, const pq_leaf *leaf, uint32_t above) {
  const pq_level *levels = plan->levels + leaf->first_level;
  while (above < leaf->max_definition && !levels[above].is_repeated) above++;
  return above + 1;
}

/* The least definition level that has a slot at `depth`. */
PQ_SHARED uint32_t pq_depth_level(const pq_page_plan *plan, const pq_leaf *leaf, uint32_t depth) {
  uint32_t level = 0;
  for (; depth > 0; depth--) level = pq_next_list(plan, leaf, level);
  return level;
}

/* The three parts of a data page. */
typedef struct pq_page_parts {
  pq_span repetitions, definitions, values;
} pq_page_parts;

PQ_SHARED bool pq_take_v1_levels(pq_span *body, uint32_t encoding, uint32_t count, uint32_t max,
                                 pq_span *out) {
  if (max == 0) return pq_span_take(body, 0, out);
  if (encoding == PQ_RLE) return pq_span_take_counted(body, out);
  return pq_span_take(body, ((uint64_t)count * pq_bit_width(max) + 7) / 8, out);
}

PQ_SHARED bool pq_page_split(const pq_page *page, const pq_leaf *leaf, pq_page_parts *out) {
  const pq_stored_page *stored = &page->stored;
  out->values.at = page->body;
  out->values.size = stored->body_size;
  if (stored->type == PQ_DATA_PAGE) {
    return pq_take_v1_levels(&out->values, stored->repetition_encoding, stored->level_count,
                             leaf->max_repetition, &out->repetitions) &&
           pq_take_v1_levels(&out->values, stored->definition_encoding, stored->level_count,
                             leaf->max_definition, &out->definitions);
  }
  pq_span levels = {page->input, stored->size};
  return pq_span_take(&levels, stored->repetition_size, &out->repetitions) &&
         pq_span_take(&levels, stored->definition_size, &out->definitions);
}

/* Level `index` in the old BIT_PACKED encoding, which fills each byte from its high bit. */
PQ_SHARED uint32_t pq_bit_packed_level(const uint8_t *data, uint32_t index, uint32_t width) {
  uint64_t bit = (uint64_t)index * width;
  uint32_t pair = (uint32_t)data[bit >> 3] << 8 | data[(bit >> 3) + 1];
  return pair >> (16 - width - (bit & 7)) & ((1U << width) - 1);
}

/* Whether a page of fixed-width values, in PLAIN or BYTE_STREAM_SPLIT, holds those wanted. */
PQ_SHARED pq_fault pq_check_fixed_size(const pq_page *page, const pq_leaf *leaf) {
  uint64_t count = (uint64_t)page->value_skip + page->value_take;
  uint64_t size = leaf->physical == PQ_BOOLEAN ? (count + 7) / 8 : count * leaf->width;
  if (size > page->values.size) return PQ_FAULT_VALUES_SHORT;
  if (page->stored.encoding == PQ_PLAIN) return PQ_FAULT_NONE;
  /* The size says where each stream starts, so bytes to spare would shift them. */
  bool reaches_end = page->skip + page->take == page->stored.level_count;
  bool fits = reaches_end ? size == page->values.size : page->values.size % leaf->width == 0;
  return fits ? PQ_FAULT_NONE : PQ_FAULT_STREAM_SIZE;
}

#endif
