#include "scan/prune/prune.h"

#include "base/memory.h"
#include "format/page_index.h"
#include "scan/constant.h"
#include "scan/prune/quirks.h"
#include "scan/prune/zone.h"

static bool is_inside(const pq_condition *condition, uint32_t place) {
  return (place & 1) != condition->starts_inside;
}

static uint32_t place_of_rowid(const pq_condition *condition, int64_t first, uint64_t row) {
  pq_literal rowid = {.type = PQ_VALUE_INTEGER, .integer = first + (int64_t)row};
  return pq_condition_place(condition, &rowid);
}

static bool is_on_rowids(const pq_condition *condition) {
  return condition->column == PQ_COLUMN_ROWID && condition->needle_size == 0 &&
         !pq_condition_converts(condition, PQ_VALUE_INTEGER);
}

/* Find the end of the run of rows, from `row` on, whose rowids lie between the same two edges. */
static uint64_t end_of_run(const pq_condition *condition, int64_t first, uint64_t row,
                           uint64_t count) {
  uint32_t place = place_of_rowid(condition, first, row);
  if (place_of_rowid(condition, first, count - 1) == place) return count;
  uint64_t end = count - 1;
  while (end - row > 1) {
    uint64_t middle = row + (end - row) / 2;
    *(place_of_rowid(condition, first, middle) == place ? &row : &end) = middle;
  }
  return end;
}

static bool some_rowid_holds(const pq_condition *condition, int64_t first, uint64_t count) {
  if (!is_on_rowids(condition)) return true;
  for (uint64_t row = 0; row < count; row = end_of_run(condition, first, row, count)) {
    if (is_inside(condition, place_of_rowid(condition, first, row))) return true;
  }
  return false;
}

bool pq_rowids_all_hold(const pq_condition *condition, int64_t first, uint64_t count) {
  uint32_t place = place_of_rowid(condition, first, 0);
  return is_on_rowids(condition) && is_inside(condition, place) &&
         place == place_of_rowid(condition, first, count - 1);
}

bool pq_prunes_exactly(const pq_filter *filter) {
  for (uint32_t i = 0; i < filter->condition_count; i++) {
    const pq_condition *condition = &filter->conditions[i];
    if (!is_on_rowids(condition) && condition->column != PQ_COLUMN_FILE) return false;
  }
  return true;
}

bool pq_constant_holds(const pq_condition *condition, const pq_vector *constant) {
  pq_value cell;
  pq_error ignored;
  return pq_value_read(&constant->rule, &constant->array, 0, &cell, &ignored) != PQ_OK ||
         pq_condition_holds(condition, &cell);
}

/* ---- Files */

static pq_status try_path(const pq_table *table, const pq_condition *condition, const char *path,
                          uint32_t index, bool *holds, pq_error *error) {
  pq_status status = PQ_OK;
  if (condition->column == PQ_COLUMN_ROWID) {
    *holds = some_rowid_holds(condition, pq_rowid(index, 0), PQ_MAX_FILE_ROWS);
  } else if (condition->column == PQ_COLUMN_FILE) {
    pq_value cell = {.type = PQ_VALUE_TEXT, .bytes = (const uint8_t *)path, .size = strlen(path)};
    *holds = pq_condition_holds(condition, &cell);
  } else if (table->columns[condition->column].is_partition) {
    pq_arena arena = {0};
    pq_vector constant = {0};
    status = pq_constant_from_path(table, condition->column, path, &arena, &constant, error);
    if (status == PQ_OK && constant.is_constant) *holds = pq_constant_holds(condition, &constant);
    pq_arena_free(&arena);
  }
  return status;
}

pq_status pq_prune_files(pq_file_set *set, const pq_table *table, const pq_filter *filter,
                         pq_error *error) {
  uint32_t count = pq_file_set_left(set, set->first);
  if (filter->condition_count == 0 || count == 0) return PQ_OK;
  uint32_t *left = set->left = pq_calloc(set->count, sizeof *left);
  pq_status status = left ? PQ_OK : pq_no_memory(error);
  for (uint32_t kept = 0; status == PQ_OK && count-- > 0;) {
    uint32_t index = set->first + count * set->step;
    bool holds = true;
    for (uint32_t i = 0; status == PQ_OK && holds && i < filter->condition_count; i++) {
      status = try_path(table, &filter->conditions[i], set->snapshot->paths.items[index], index,
                        &holds, error);
    }
    left[index] = kept += holds;
    set->pruned_count += !holds;
  }
  return status;
}

/* ---- Row groups */

void pq_pruner_open(pq_pruner *pruner, const pq_projection *projection, const pq_filter *filter) {
  *pruner = (pq_pruner){.projection = projection};
  pthread_mutex_init(&pruner->lock, NULL);
  if (!filter) return;
  pruner->filter.conditions = filter->conditions;
  pruner->filter.condition_count = filter->condition_count;
}

void pq_pruner_close(pq_pruner *pruner) {
  pq_filter_free(&pruner->filter);
  pthread_mutex_destroy(&pruner->lock);
}

/* A condition, and what the footer says of the chunk that it tests. */
typedef struct clue {
  pq_zone_test test;
  const pq_column_chunk_info *chunk;
  pq_zone zone;
} clue;

/* Returns false if the file has no chunk for the condition's column, or the footer says nothing
 * useful of it. */
static bool find_clue(const pq_pruner *pruner, const pq_condition *condition, const pq_input *input,
                      const pq_row_group_info *info, clue *out) {
  const pq_projection *projection = pruner->projection;
  uint32_t place = pq_projection_find(projection, condition->column);
  const pq_node *node = place < projection->column_count ? input->nodes[place] : NULL;
  const pq_route *route = node && input->routes ? input->routes->columns[place] : NULL;
  if (route) node = pq_route_is_cut_text(route) ? route->place.node : NULL;
  if (!node || !node->is_leaf || node->repetition_level > 0 || condition->needle_size > 0)
    return false;
  const pq_table *table = projection->table;
  out->chunk = &info->chunks[node->first_leaf];
  if (out->chunk->problem || out->chunk->value_count != info->row_count) return false;
  pq_statistics statistics = pq_statistics_parse(out->chunk->statistics);
  out->test =
      (pq_zone_test){condition,
                     input->file,
                     node,
                     route ? route->rule : input->rules[place],
                     pq_quirks_of(input->file, node, out->chunk, statistics.max.data != NULL),
                     table->columns[condition->column].is_url_decoded,
                     route != NULL};
  out->zone = pq_zone_judge(&out->test, &statistics, info->row_count, false);
  return true;
}

static bool wants_bloom(const clue *self) {
  return self->chunk->bloom_filter_offset > 0 && !(self->test.quirks & PQ_QUIRK_BLOOM) &&
         !self->test.ends_at_nul && pq_zone_can_probe(&self->test, &self->zone);
}

static bool wants_index(const clue *self) {
  return self->chunk->column_index_offset > 0 && self->zone.has_other;
}

pq_prospect pq_prune_by_footer(const pq_pruner *pruner, const pq_input *input,
                               const pq_row_group_info *info) {
  const pq_projection *projection = pruner->projection;
  pq_prospect prospect = PQ_PROSPECT_SOME;
  for (uint32_t i = 0; i < pruner->filter.condition_count; i++) {
    const pq_condition *condition = &pruner->filter.conditions[i];
    uint32_t place = pq_projection_find(projection, condition->column);
    clue found;
    if (place == projection->column_count) {
      if (!some_rowid_holds(condition, pq_rowid(input->index, info->first_row), info->row_count))
        return PQ_PROSPECT_NONE;
    } else if (!input->nodes[place]) {
      if (!pq_constant_holds(condition, &input->constants[place])) return PQ_PROSPECT_NONE;
    } else if (find_clue(pruner, condition, input, info, &found)) {
      if (!found.zone.has_null && !found.zone.has_value) return PQ_PROSPECT_NONE;
      if (wants_index(&found) || wants_bloom(&found)) prospect = PQ_PROSPECT_INDEXED;
    }
  }
  return prospect;
}

static bool holds_throughout(const pq_pruner *pruner, const pq_condition *condition,
                             const pq_input *input, const pq_row_group_info *info) {
  if (condition->needle_size > 0) return false;
  if (condition->column == PQ_COLUMN_FILE) return true; /* or the file would have been pruned */
  if (condition->column == PQ_COLUMN_ROWID)
    return pq_rowids_all_hold(condition, pq_rowid(input->index, info->first_row), info->row_count);
  uint32_t place = pq_projection_find(pruner->projection, condition->column);
  if (!input->nodes[place]) {
    pq_value cell;
    pq_error ignored;
    const pq_vector *constant = &input->constants[place];
    return pq_value_read(&constant->rule, &constant->array, 0, &cell, &ignored) == PQ_OK;
  }
  clue found;
  return find_clue(pruner, condition, input, info, &found) && !found.zone.has_other;
}

bool pq_prune_keeps_all(const pq_pruner *pruner, const pq_input *input,
                        const pq_row_group_info *info) {
  for (uint32_t i = 0; i < pruner->filter.condition_count; i++) {
    if (!holds_throughout(pruner, &pruner->filter.conditions[i], input, info)) return false;
  }
  return true;
}

/* ---- Rows */

static pq_status narrow(pq_row_group *group, pq_spans *rows, bool fits, pq_error *error) {
  fits = fits && pq_spans_intersect(&group->rows, rows);
  pq_spans_free(rows);
  return fits ? PQ_OK : pq_no_memory(error);
}

static pq_status apply_rowids(const pq_condition *condition, pq_row_group *group, pq_error *error) {
  int64_t first = pq_rowid(group->input->index, group->info->first_row);
  uint64_t count = group->info->row_count;
  pq_spans rows = {0};
  bool fits = true;
  for (uint64_t row = 0, end = 0; fits && row < count; row = end) {
    end = end_of_run(condition, first, row, count);
    if (is_inside(condition, place_of_rowid(condition, first, row)))
      fits = pq_spans_add(&rows, row, end);
  }
  return narrow(group, &rows, fits, error);
}

static pq_status apply_bloom(pq_pruner *pruner, uint32_t condition, const clue *self,
                             pq_row_group *group, pq_error *error) {
  pq_bloom bloom;
  if (!pq_bloom_open(self->test.file, self->chunk, &bloom)) return PQ_OK;
  const pq_predicate *predicate = NULL;
  pq_status status = PQ_OK;
  if (pq_zone_string_type(&self->test.rule) == PQ_VALUE_NULL) {
    pthread_mutex_lock(&pruner->lock);
    status = pq_filter_predicate(&pruner->filter, condition, &self->test.rule, &predicate, error);
    pthread_mutex_unlock(&pruner->lock);
  }
  if (status == PQ_OK && !pq_zone_probe(&self->test, &self->zone, predicate, &bloom))
    group->rows.count = 0;
  return status;
}

static pq_status apply_index(const clue *self, pq_row_group *group, pq_error *error) {
  pq_page_index index;
  pq_status status =
      pq_page_index_open(self->test.file, self->chunk, group->info->row_count, &index, error);
  if (status == PQ_OK && index.pages_left > 0) {
    pq_spans rows = {0};
    bool fits = true;
    for (pq_indexed_page page; fits && pq_page_index_next(&index, &page);) {
      pq_zone zone = pq_zone_judge(&self->test, &page.statistics, page.row_count, true);
      if (zone.has_null || zone.has_value)
        fits = pq_spans_add(&rows, page.first_row, page.first_row + page.row_count);
    }
    status = narrow(group, &rows, fits, error);
  }
  pq_page_index_close(&index);
  return status;
}

void pq_prune_list_indexes(const pq_pruner *pruner, const pq_row_group *group,
                           pq_byte_ranges *ranges) {
  for (uint32_t i = 0; i < pruner->filter.condition_count; i++) {
    clue found;
    if (!find_clue(pruner, &pruner->filter.conditions[i], group->input, group->info, &found))
      continue;
    const pq_column_chunk_info *chunk = found.chunk;
    if (wants_bloom(&found)) {
      (void)pq_byte_ranges_add(ranges, chunk->bloom_filter_offset,
                               pq_bloom_extent(found.test.file, group->info, chunk));
    }
    if (wants_index(&found)) {
      (void)pq_byte_ranges_add(ranges, chunk->column_index_offset, chunk->column_index_size);
      (void)pq_byte_ranges_add(ranges, chunk->offset_index_offset, chunk->offset_index_size);
    }
  }
}

pq_status pq_prune_rows(pq_pruner *pruner, pq_row_group *group, pq_error *error) {
  const pq_filter *filter = &pruner->filter;
  pq_status status = PQ_OK;
  bool has_read = false;
  for (uint32_t i = 0; status == PQ_OK && group->rows.count > 0 && i < filter->condition_count;
       i++) {
    const pq_condition *condition = &filter->conditions[i];
    clue found;
    if (is_on_rowids(condition)) {
      status = apply_rowids(condition, group, error);
    } else if (group->is_indexed &&
               find_clue(pruner, condition, group->input, group->info, &found)) {
      has_read = true;
      if (wants_bloom(&found)) status = apply_bloom(pruner, i, &found, group, error);
      if (status == PQ_OK && group->rows.count > 0 && wants_index(&found))
        status = apply_index(&found, group, error);
    }
  }
  /* If the file has been written to meanwhile, the indexes that were read cannot be trusted. */
  const pq_file *file = group->input->file;
  if (status != PQ_OK || !has_read || pq_source_check(&file->source, error) == PQ_OK) return status;
  pq_error_prefix(error, "%s: ", file->path);
  return PQ_IO;
}
