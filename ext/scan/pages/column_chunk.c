#include "scan/pages/column_chunk.h"

#include "base/memory.h"
#include "cpu/cpu.h"
#include "format/file.h"
#include "job/cached.h"
#include "job/claims.h"

static bool is_flat(const pq_column_chunk *chunk) {
  return chunk->origin.node->repetition_level == 0;
}

/* Look for rows in a page's repetition levels: the start of `row`, and if `rows` is not NULL, how
 * many there are. */
static pq_status search_page(const pq_column_chunk *chunk, const pq_stored_page *stored,
                             uint32_t row, const pq_column_chunk_tools *tools, uint32_t *level,
                             uint32_t *rows, pq_error *error) {
  const pq_origin *origin = &chunk->origin;
  pq_leaf leaf = pq_leaf_for(origin);
  pq_page page = {.stored = *stored};
  if (stored->type == PQ_DATA_PAGE_V2) { /* its levels can be read alone */
    page.stored.size = pq_stored_levels_size(stored);
    page.stored.codec = PQ_UNCOMPRESSED;
    page.stored.has_crc = false;
  }
  bool is_compressed = page.stored.codec != PQ_UNCOMPRESSED;
  size_t size = page.stored.size;
  pq_account account = {.budget = tools->budget};
  pq_buffer buffer = {0};

  pq_status status = pq_page_check_size(origin, &page.stored, &account, error);
  if (status == PQ_OK) {
    status =
        pq_buffer_take(&account, &pq_plain_memory,
                       size + (is_compressed ? stored->body_size : 0) + PQ_PADDING, &buffer, error);
  }
  if (status == PQ_OK) {
    page.input = buffer.data;
    page.body = buffer.data + (is_compressed ? size : 0);
    status = pq_source_read(&origin->file->source, stored->offset, size, buffer.data, error);
    if (status != PQ_OK) pq_origin_prefix(origin, stored->number, error);
  }
  if (status == PQ_OK) {
    status =
        pq_page_unpack(origin, &page.stored, page.input, is_compressed ? page.body : NULL, error);
  }
  if (status == PQ_OK) {
    uint32_t unwanted = 0;
    pq_fault fault = pq_cpu_find_row(&page, &leaf, row, level, &unwanted);
    if (!fault && rows) fault = pq_cpu_find_row(&page, &leaf, UINT32_MAX, &unwanted, rows);
    if (fault) status = pq_fail_page(origin, stored, fault, error);
  }
  pq_buffer_give(&account, &buffer);
  pq_account_settle(&account);
  return status;
}

typedef struct counter {
  pq_column_chunk *chunk;
  const pq_column_chunk_tools *tools;
} counter;

static pq_status count_page(void *context, size_t index, pq_error *error) {
  const counter *self = context;
  pq_column_chunk_page *page = &self->chunk->pages[self->chunk->counted + index];
  PQ_ADD(self->tools->work->counting_passes, 1);
  return search_page(self->chunk, &page->stored, 0, self->tools, &page->first_level,
                     &page->row_count, error);
}

static uint64_t counted_rows(const pq_column_chunk *chunk) {
  if (chunk->counted == 0) return 0;
  const pq_column_chunk_page *last = &chunk->pages[chunk->counted - 1];
  return last->first_row + last->row_count;
}

/* Count the rows in pages, several pages at once, until one holds the start of `row`. */
static pq_status count_through(pq_column_chunk *chunk, uint64_t row,
                               const pq_column_chunk_tools *tools, pq_error *error) {
  counter self = {chunk, tools};
  while (counted_rows(chunk) <= row) {
    uint64_t rows = counted_rows(chunk);
    if (chunk->counted == chunk->page_count) {
      pq_error_set(error, "its pages hold %llu rows where there should be %llu",
                   (unsigned long long)rows, (unsigned long long)chunk->row_count);
      pq_origin_prefix(&chunk->origin, -1, error);
      return PQ_CORRUPT;
    }
    uint32_t left = chunk->page_count - chunk->counted;
    double share = (double)(row - rows) / (double)(chunk->row_count - rows);
    uint32_t count = PQ_MIN(left, (uint32_t)(share * left) + 1);

    /* No more pages at once than an eighth of the budget holds. */
    const pq_stored_page *next = &chunk->pages[chunk->counted].stored;
    pq_crew crew = *tools->crew;
    crew.threads = (unsigned)PQ_MIN(
        crew.threads, tools->budget->limit / 8 / (next->size + next->body_size + 1ULL));
    pq_status status = pq_parallel_for(&crew, count, count_page, &self, error);
    if (status != PQ_OK) return status;
    for (; count > 0; count--) {
      chunk->pages[chunk->counted].first_row = counted_rows(chunk);
      chunk->counted++;
    }
  }
  return PQ_OK;
}

/* Find where a row starts. Unless `exactly`, the level inside a list's page is a guess. */
static pq_status find_row(pq_column_chunk *chunk, uint64_t row, bool exactly,
                          const pq_column_chunk_tools *tools, pq_position *out, pq_error *error) {
  if (row == 0 || row == chunk->row_count || row == chunk->cut_row) {
    *out = row == chunk->cut_row ? chunk->cut : (pq_position){row ? chunk->page_count : 0, 0};
    return PQ_OK;
  }
  pq_status status = count_through(chunk, row, tools, error);
  if (status != PQ_OK) return status;

  uint32_t low = 0;
  for (uint32_t high = chunk->counted; high - low > 1;) {
    uint32_t middle = low + (high - low) / 2;
    *(chunk->pages[middle].first_row <= row ? &low : &high) = middle;
  }
  const pq_column_chunk_page *page = &chunk->pages[low];
  uint64_t within = row - page->first_row;
  uint64_t levels = page->stored.level_count - page->first_level;
  *out = (pq_position){low, page->first_level + (uint32_t)(levels * within / page->row_count)};
  if (!exactly || is_flat(chunk) || within == 0) return PQ_OK;

  PQ_ADD(tools->work->trimming_passes, 1);
  status = search_page(chunk, &page->stored, (uint32_t)within, tools, &out->level, NULL, error);
  if (status == PQ_OK) {
    chunk->cut_row = row;
    chunk->cut = *out;
  }
  return status;
}

static bool any_page_in(const pq_column_chunk *chunk, uint32_t first, uint32_t end,
                        pq_encoding encoding) {
  while (first < end && chunk->pages[first].stored.encoding != encoding) first++;
  return first < end;
}

/* Add a window of a page to the job if there is one, or else add its cost to *cost. */
static pq_status give(const pq_leaf *leaf, const pq_stored_page *stored, uint32_t skip,
                      uint32_t take, pq_job *job, pq_cost *cost, pq_error *error) {
  pq_page page = {.stored = *stored, .skip = skip, .take = take};
  if (job) return pq_job_add_page(job, &page, error);
  pq_cost_add_page(cost, leaf, &page);
  return PQ_OK;
}

/* Call give() for each page that the rows from `first` up to `end` need. */
static pq_status visit(pq_column_chunk *chunk, uint64_t first, uint64_t end,
                       const pq_column_chunk_tools *tools, pq_job *job, pq_cost *cost,
                       pq_error *error) {
  pq_position from;
  pq_position to;
  pq_status status =
      chunk->is_listed ? PQ_OK : pq_column_chunk_list_pages(chunk, tools->skips_checksums, error);
  if (status == PQ_OK) status = find_row(chunk, first, job != NULL, tools, &from, error);
  if (status == PQ_OK) status = find_row(chunk, end, job != NULL, tools, &to, error);
  if (status != PQ_OK) return status;
  uint32_t end_page = to.page + (to.level > 0);
  pq_leaf leaf = pq_leaf_for(&chunk->origin);

  /* Pages after the writer gave up on the dictionary do not need it. */
  if (chunk->has_dictionary && any_page_in(chunk, from.page, end_page, PQ_RLE_DICTIONARY)) {
    status = give(&leaf, &chunk->dictionary, 0, chunk->dictionary.level_count, job, cost, error);
  }
  if (status == PQ_OK && chunk->has_symbols && any_page_in(chunk, from.page, end_page, PQ_FSST)) {
    status = give(&leaf, &chunk->symbols, 0, 0, job, cost, error);
  }
  for (uint32_t i = from.page; status == PQ_OK && i < end_page; i++) {
    const pq_stored_page *stored = &chunk->pages[i].stored;
    uint32_t stop = i == to.page ? to.level : stored->level_count;
    uint32_t skip = i == from.page ? PQ_MIN(from.level, stop) : 0;
    status = give(&leaf, stored, skip, stop - skip, job, cost, error);
  }
  return status;
}

pq_status pq_column_chunk_cost(pq_column_chunk *chunk, uint64_t first, uint64_t end,
                               const pq_column_chunk_tools *tools, pq_cost *cost, pq_error *error) {
  return visit(chunk, first, end, tools, NULL, cost, error);
}

pq_status pq_column_chunk_add_to_job(pq_column_chunk *chunk, uint64_t first, uint64_t end,
                                     const pq_column_chunk_tools *tools, pq_job *job,
                                     pq_error *error) {
  pq_origin origin = chunk->origin;
  origin.first_row = first;
  pq_status status = pq_job_add_leaf(job, &origin, (uint32_t)(end - first), error);
  if (status != PQ_OK || pq_job_find_cached(job)) return status;
  return visit(chunk, first, end, tools, job, NULL, error);
}

void pq_column_chunk_free(pq_column_chunk *chunk) {
  pq_free(chunk->pages);
  pq_free(chunk->locations);
}
