#include "scan/prune/cutoff.h"

#include <string.h>

#include "scan/prune/summary.h"

/* Below 0 if the value comes before the cutoff. */
static int compare(const pq_cutoff *self, const pq_top_hint *top, const pq_literal *value) {
  int order = pq_literal_compare(value, &self->value);
  return top->is_descending ? -order : order;
}

/* A bound that enough of the rows reach or come before; else NULL. NULLs come first going up. */
static pq_bound *find_reached(const pq_top_hint *top, pq_summary *summary, uint64_t row_count) {
  if (!summary->has_bounds) return NULL;
  pq_bound *first = top->is_descending ? &summary->max : &summary->min;
  if (top->count == 1 && first->exactness == PQ_EXACT) return first;
  if (top->is_descending) return summary->value_count >= top->count ? &summary->min : NULL;
  return row_count >= top->count ? &summary->max : NULL;
}

static void tighten(pq_cutoff *self, const pq_top_hint *top, const pq_footer_rows *rows) {
  pq_summary summary;
  pq_summarize(rows, top->column, top->collation, &summary);
  pq_bound *bound = find_reached(top, &summary, rows->info->row_count);
  if (!bound) return;
  pq_literal value = pq_literal_collated(top->collation, &bound->value);
  if (value.size > sizeof self->bytes ||
      (self->value.type != PQ_VALUE_NULL && compare(self, top, &value) >= 0)) {
    return;
  }
  if (value.bytes) value.bytes = memcpy(self->bytes, value.bytes, value.size);
  self->value = value;
  self->rowid = pq_rowid(rows->input->index, rows->info->first_row);
}

static bool comes_after(const pq_cutoff *self, const pq_top_hint *top, const pq_footer_rows *rows) {
  pq_summary summary;
  pq_summarize(rows, top->column, top->collation, &summary);
  if (top->is_descending && summary.value_count == 0) return true;
  bool may_have_null = summary.value_count != (int64_t)rows->info->row_count;
  if (!summary.has_bounds || (!top->is_descending && may_have_null)) return false;
  pq_bound *first = top->is_descending ? &summary.max : &summary.min;
  pq_literal value = pq_literal_collated(top->collation, &first->value);
  int order = compare(self, top, &value);
  return order > 0 || (order == 0 && top->has_stored_ties &&
                       pq_rowid(rows->input->index, rows->info->first_row) > self->rowid);
}

uint32_t pq_cutoff_apply(pq_cutoff *self, const pq_pruner *pruner, const pq_input *input,
                         uint8_t *prospects) {
  const pq_top_hint *top = &pruner->projection->filter->top;
  const pq_file *file = input->file;
  pq_footer_rows rows = {pruner->projection, input, NULL};
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    rows.info = &file->row_groups[i];
    if (prospects[i] >= PQ_PROSPECT_SOME && pq_prune_keeps_all(pruner, input, rows.info))
      tighten(self, top, &rows);
  }
  uint32_t count = 0;
  for (uint32_t i = 0; self->value.type != PQ_VALUE_NULL && i < file->row_group_count; i++) {
    rows.info = &file->row_groups[i];
    if (prospects[i] < PQ_PROSPECT_SOME || !comes_after(self, top, &rows)) continue;
    prospects[i] = PQ_PROSPECT_SETTLED;
    count++;
  }
  return count;
}
