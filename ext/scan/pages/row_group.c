#include "scan/pages/row_group.h"

#include "base/memory.h"
#include "decode/fsst.h"
#include "io/remote/fetch.h"
#include "job/cached.h"

pq_row_group *pq_row_group_create(pq_input *input, uint32_t index) {
  pq_row_group *group = pq_calloc(1, sizeof *group + input->leaf_count * sizeof(pq_column_chunk));
  if (!group) return NULL;
  atomic_init(&group->references, 1);
  group->input = pq_input_retain(input);
  group->info = &input->file->row_groups[index];
  for (uint32_t i = 0; i < input->leaf_count; i++) {
    group->chunks[i].origin = input->leaves[i];
    group->chunks[i].origin.row_group = index;
  }
  return group;
}

pq_row_group *pq_row_group_retain(pq_row_group *group) {
  atomic_fetch_add(&group->references, 1);
  return group;
}

void pq_row_group_release(pq_row_group *group) {
  if (atomic_fetch_sub(&group->references, 1) > 1) return;
  for (uint32_t i = 0; i < group->input->leaf_count; i++) pq_column_chunk_free(&group->chunks[i]);
  pq_spans_free(&group->rows);
  pq_fetch_release(group->fetch);
  pq_input_release(group->input);
  pq_free(group);
}

bool pq_row_group_is_cached(const pq_row_group *group, const pq_leaf_cache *cache) {
  bool is_cached = group->input->leaf_count > 0 && group->info->row_count <= PQ_MAX_SEGMENT_ROWS;
  for (uint32_t i = 0; is_cached && i < group->input->leaf_count; i++)
    is_cached =
        pq_cache_has_leaf(cache, &group->chunks[i].origin, (uint32_t)group->info->row_count);
  return is_cached;
}

/* The largest gap of rows that costs less to decode than to skip. Skipping starts a new segment,
 * which decodes the dictionaries again, and the pages that it shares with the last. */
static uint64_t cheap_gap(const pq_row_group *group) {
  double rows = (double)group->info->row_count;
  double again = 1024;
  double whole = rows;
  for (uint32_t i = 0; i < group->input->leaf_count; i++) {
    const pq_column_chunk *chunk = &group->chunks[i];
    double size = 0;
    for (uint32_t k = 0; k < chunk->page_count; k++) size += chunk->pages[k].stored.body_size;
    whole += size;
    again += size / PQ_MAX(chunk->page_count, 1) / 2;
    if (chunk->has_dictionary) again += chunk->dictionary.body_size;
  }
  return (uint64_t)PQ_MIN(rows, rows * again / whole);
}

uint64_t pq_row_group_settle_rows(pq_row_group *group) {
  const pq_spans *rows = &group->rows;
  if (rows->count > 1 && !group->lacks_pages) pq_spans_join(&group->rows, cheap_gap(group));
  uint64_t skipped = 0;
  for (uint32_t i = 0; i < group->input->leaf_count; i++) {
    const pq_column_chunk *chunk = &group->chunks[i];
    if (chunk->origin.node->repetition_level > 0) continue;
    size_t span = 0;
    for (uint32_t k = 0; k < chunk->page_count; k++) {
      const pq_column_chunk_page *page = &chunk->pages[k];
      while (span < rows->count && rows->items[span].end <= page->first_row) span++;
      skipped +=
          span == rows->count || rows->items[span].first >= page->first_row + page->row_count;
    }
  }
  return skipped;
}

/* So that a footer's wild numbers cannot overflow. */
static uint64_t tamed(uint64_t size) { return PQ_MIN(size, (uint64_t)1 << 36); }

static uint64_t decoded_size(const pq_node *leaf, const pq_row_group_info *info) {
  const pq_column_chunk_info *chunk = &info->chunks[leaf->first_leaf];
  uint64_t values = tamed(PQ_MAX(chunk->value_count, info->row_count));
  uint64_t strings = tamed(chunk->uncompressed_size) * (chunk->has_symbols ? PQ_FSST_LONGEST : 1);
  return leaf->width ? values * PQ_MIN(leaf->width, 64) : values * 4 + strings;
}

pq_cost pq_row_group_estimate(const pq_input *input, const pq_row_group_info *info) {
  pq_cost cost = {0};
  for (uint32_t i = 0; i < input->leaf_count; i++) {
    const pq_node *leaf = input->leaves[i].node;
    const pq_column_chunk_info *chunk = &info->chunks[leaf->first_leaf];
    cost.stored += tamed(chunk->size) + sizeof(pq_column_chunk);
    cost.scratch += tamed(chunk->uncompressed_size);
    cost.output += decoded_size(leaf, info);
  }
  return cost;
}

pq_status pq_segment_cost(const pq_segment *segment, const pq_column_chunk_tools *tools,
                          const pq_leaf_cache *cache, pq_cost *cost, pq_error *error) {
  const pq_row_group_info *info = segment->group->info;
  bool is_cached = segment->group->is_cached && segment->row_count == info->row_count;
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < segment->group->input->leaf_count; i++) {
    pq_column_chunk *chunk = &segment->group->chunks[i];
    pq_origin origin = chunk->origin;
    origin.first_row = segment->first_row;
    if (cache && (is_cached || pq_cache_has_leaf(cache, &origin, segment->row_count))) {
      cost->cached += (uint64_t)((double)decoded_size(origin.node, info) * segment->row_count /
                                 (double)info->row_count);
      continue;
    }
    status = pq_column_chunk_cost(chunk, segment->first_row,
                                  segment->first_row + segment->row_count, tools, cost, error);
  }
  return status;
}
