#include "scan/pages/page_ranges.h"

enum {
  MOST_SPANS = 32,           /* each decodes the dictionaries again */
  SMALLEST_CHUNK = 32 << 10, /* less is not worth looking into */
};

/* Only outside lists can a page's header confirm what the index says of its rows. */
static bool may_take_part(const pq_row_group *group, uint32_t leaf) {
  const pq_column_chunk_info *info = pq_row_group_chunk(group, leaf);
  return group->is_indexed && !info->problem && info->offset_index_offset > 0 &&
         info->size >= SMALLEST_CHUNK && group->chunks[leaf].origin.node->repetition_level == 0;
}

void pq_page_ranges_list_indexes(const pq_row_group *group, pq_byte_ranges *ranges) {
  for (uint32_t i = 0; i < group->input->leaf_count; i++) {
    const pq_column_chunk_info *info = pq_row_group_chunk(group, i);
    if (may_take_part(group, i))
      (void)pq_byte_ranges_add(ranges, info->offset_index_offset, info->offset_index_size);
  }
}

static bool has_few_rows(const pq_row_group *group) {
  uint64_t count = 0;
  for (size_t i = 0; i < group->rows.count; i++)
    count += group->rows.items[i].end - group->rows.items[i].first;
  return group->rows.count <= MOST_SPANS && count <= group->info->row_count / 2;
}

static void mark_wanted(pq_column_chunk *chunk, const pq_spans *rows) {
  size_t span = 0;
  for (pq_page_location *page = chunk->locations; page < chunk->locations + chunk->location_count;
       page++) {
    while (span < rows->count && rows->items[span].end <= page->first_row) span++;
    page->is_wanted =
        span < rows->count && rows->items[span].first < page->first_row + page->row_count;
  }
}

void pq_page_ranges_choose(pq_row_group *group) {
  if (!has_few_rows(group)) return;
  for (uint32_t i = 0; i < group->input->leaf_count; i++) {
    pq_column_chunk *chunk = &group->chunks[i];
    if (!may_take_part(group, i)) continue;
    chunk->locations = pq_offset_index_read(group->input->file, pq_row_group_chunk(group, i),
                                            group->info->row_count, &chunk->location_count);
    if (!chunk->locations) continue;
    mark_wanted(chunk, &group->rows);
    group->lacks_pages = true;
  }
}

/* What comes before the first data page is a dictionary or a symbol table. */
bool pq_page_ranges_add(const pq_row_group *group, uint32_t leaf, pq_byte_ranges *ranges) {
  const pq_column_chunk_info *info = pq_row_group_chunk(group, leaf);
  const pq_column_chunk *chunk = &group->chunks[leaf];
  const pq_page_location *pages = chunk->locations;
  bool fits = pq_byte_ranges_add(ranges, info->offset,
                                 pages ? pages[0].offset - info->offset : info->size + info->slack);
  for (uint32_t i = 0; fits && pages && i < chunk->location_count; i++)
    fits = !pages[i].is_wanted || pq_byte_ranges_add(ranges, pages[i].offset, pages[i].size);
  return fits;
}
