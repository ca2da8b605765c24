/* The memory that a page needs between sizing and filling. */
#include "base/carver.h"
#include "decode/fsst.h"
#include "job/job.h"

static void place_page(pq_carver *scratch, const pq_leaf *leaf, pq_page *page) {
  const pq_stored_page *stored = &page->stored;
  if (stored->codec != PQ_UNCOMPRESSED)
    page->body = pq_carve(scratch, stored->body_size + PQ_PADDING);
  if (stored->type == PQ_SYMBOL_TABLE_PAGE)
    page->symbols = pq_carve(scratch, sizeof *page->symbols);
  if (pq_page_is_data(page)) {
    if (leaf->max_repetition > 0) page->repetitions = pq_carve(scratch, page->take);
    if (leaf->max_definition > 0) page->definitions = pq_carve(scratch, page->take);
  }
  if (!pq_page_has_strings(page, leaf)) return;
  page->starts = pq_carve(scratch, (page->take + 1ULL) * 4);
  if (stored->encoding == PQ_PLAIN) return;
  if (pq_page_has_codes(page)) {
    uint64_t tiles = pq_fsst_most_tiles(stored);
    page->code_tiles = pq_carve(scratch, tiles * sizeof *page->code_tiles);
    page->code_tile_starts = pq_carve(scratch, (tiles + 1) * 4);
    return;
  }
  uint64_t size = ((uint64_t)page->skip + page->take + 1) * 4;
  page->suffix_starts = pq_carve(scratch, size);
  if (stored->encoding != PQ_DELTA_BYTE_ARRAY) return;
  page->prefixes = pq_carve(scratch, size);
  page->shorter_prefixes = pq_carve(scratch, size);
}

/* Codes expand so far that a window is given only its share of them. */
static uint64_t string_size(const pq_page *page) {
  uint64_t size = page->stored.body_size;
  if (!pq_page_has_codes(page)) return size;
  return (size * page->take / page->stored.level_count + 1) * PQ_FSST_LONGEST;
}

static uint64_t output_size(const pq_leaf *leaf, const pq_page *page) {
  uint64_t count = page->take;
  uint64_t size = 0;
  if (leaf->physical == PQ_BYTE_ARRAY && pq_page_has_strings(page, leaf)) {
    size += string_size(page) + (page->stored.encoding == PQ_PLAIN ? 0 : count * 4);
    if (leaf->url_decode) size += size + size / 1024 + 256;
  }
  if (!pq_page_is_data(page)) return size;
  /* The constant covers the alignment of the leaf's buffers. */
  return size + count * (pq_slot_width(leaf) + 4U * leaf->max_repetition) +
         (count / 8 + 128) * (leaf->max_definition + 2U);
}

void pq_cost_add_page(pq_cost *cost, const pq_leaf *leaf, const pq_page *page) {
  enum { HEADER_SIZE = 128 };
  pq_carver scratch = {0};
  pq_page copy = *page;
  place_page(&scratch, leaf, &copy);
  uint64_t descriptors =
      sizeof *page + sizeof *leaf + leaf->max_definition * (sizeof(pq_level) + 8);
  cost->descriptors += descriptors;
  cost->stored += page->stored.size + PQ_PADDING + HEADER_SIZE + descriptors;
  cost->scratch += scratch.used;
  cost->output += output_size(leaf, page);
  if (page->stored.body_size > PQ_LARGEST_INFLATED && page->stored.codec != PQ_UNCOMPRESSED)
    cost->huge += (uint64_t)page->stored.size + page->stored.body_size;
  if (page->stored.codec == PQ_ZSTD) cost->zstd += page->stored.body_size;
}

void pq_job_place(pq_job *job, uint8_t *scratch) {
  pq_carver from = {scratch, 0};
  pq_fsst_table *symbols = NULL;
  job->plan.code_tile_count = 0;
  for (uint32_t i = 0; i < job->plan.page_count; i++) {
    pq_page *page = &job->plan.pages[i];
    place_page(&from, &job->plan.leaves[page->leaf], page);
    if (page->stored.type == PQ_SYMBOL_TABLE_PAGE) symbols = page->symbols;
    page->first_code_tile = job->plan.code_tile_count;
    if (!pq_page_has_codes(page)) continue;
    page->symbols = symbols;
    job->plan.code_tile_count += pq_fsst_most_tiles(&page->stored);
  }
  job->plan.has_symbols = symbols != NULL;
}

void pq_job_place_piece(pq_job *job, const pq_piece *piece, uint8_t *input) {
  for (uint32_t i = 0; i < piece->page_count; i++) {
    pq_page *page = &job->plan.pages[piece->first_page + i];
    uint8_t *stored = input + (page->stored.offset - piece->offset);
    page->input = stored;
    if (page->stored.codec == PQ_UNCOMPRESSED) {
      page->body = stored + pq_stored_levels_size(&page->stored);
    }
  }
}
