#include "scan/row_group.h"

#include "base/memory.h"
#include "decode/fsst.h"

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
  pq_input_release(group->input);
  pq_free(group);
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
  if (rows->count > 1) pq_spans_join(&group->rows, cheap_gap(group));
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

pq_cost pq_row_group_estimate(const pq_input *input, const pq_row_group_info *info) {
  const uint64_t most = (uint64_t)1 << 36; /* so that a footer's wild numbers cannot overflow */
  pq_cost cost = {0};
  for (uint32_t i = 0; i < input->leaf_count; i++) {
    const pq_node *leaf = input->leaves[i].node;
    const pq_column_chunk_info *chunk = &info->chunks[leaf->first_leaf];
    uint64_t inflated = PQ_MIN(chunk->uncompressed_size, most);
    uint64_t values = PQ_MIN(PQ_MAX(chunk->value_count, info->row_count), most);
    cost.stored += PQ_MIN(chunk->size, most) + sizeof(pq_column_chunk);
    cost.scratch += inflated;
    uint64_t strings = chunk->has_symbols ? inflated * PQ_FSST_LONGEST : inflated;
    cost.output += leaf->width ? values * PQ_MIN(leaf->width, 64) : values * 4 + strings;
  }
  return cost;
}

pq_status pq_segment_cost(const pq_segment *segment, const pq_column_chunk_tools *tools,
                          pq_cost *cost, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < segment->group->input->leaf_count; i++) {
    status = pq_column_chunk_cost(&segment->group->chunks[i], segment->first_row,
                                  segment->first_row + segment->row_count, tools, cost, error);
  }
  return status;
}
