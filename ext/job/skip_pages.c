/* Leaving out the pages that hold none of the rows already chosen. */
#include "base/memory.h"
#include "job/selection.h"

typedef struct page_skipper {
  pq_job *job;
  pq_selection *selection;
  size_t slot_capacity;
  uint32_t page_count; /* kept so far */
} page_skipper;

static uint32_t *add_slots(page_skipper *self, uint32_t count) {
  pq_selection *selection = self->selection;
  if (!pq_grow(&selection->slots, &self->slot_capacity, selection->slot_count + count + 1,
               sizeof(uint32_t))) {
    return NULL;
  }
  selection->slot_count += count;
  return selection->slots + selection->slot_count - count;
}

/* Write where each row lies once the pages without any are gone. True if none before one is. */
static bool skip_leaf_pages(page_skipper *self, pq_leaf *leaf, const pq_selection_part *part,
                            uint32_t *slots) {
  pq_page *pages = self->job->plan.pages;
  uint32_t first = leaf->first_page;
  uint32_t end = first + leaf->page_count;
  uint32_t row = 0;
  uint32_t next = 0;
  leaf->first_page = self->page_count;
  leaf->has_dictionary &= part->kept > 0;
  leaf->row_count = 0;
  for (uint32_t i = first; i < end && next < part->kept; i++) {
    if (pq_page_is_data(&pages[i])) {
      uint32_t dropped = row - leaf->row_count;
      row += pages[i].take;
      if (part->positions[next] >= row) continue;
      for (; next < part->kept && part->positions[next] < row; next++) {
        slots[next] = part->positions[next] - dropped;
      }
      leaf->row_count += pages[i].take;
    }
    pages[self->page_count++] = pages[i];
    pq_cost_add_page(&self->job->cost, leaf, &pages[i]);
  }
  leaf->page_count = self->page_count - leaf->first_page;
  return row == leaf->row_count;
}

pq_status pq_job_skip_pages(pq_job *job, pq_error *error) {
  pq_selection *selection = job->selection;
  page_skipper self = {.job = job, .selection = selection};
  selection->leaf_slots = pq_calloc(job->plan.leaf_count, sizeof *selection->leaf_slots);
  if (!selection->leaf_slots) return pq_no_memory(error);
  job->cost = (pq_cost){0};

  for (const pq_selection_part *part = selection->parts;
       part < selection->parts + selection->part_count; part++) {
    size_t unmoved = SIZE_MAX; /* slots that equal the positions, which leaves can share */
    for (uint32_t i = part->first_leaf; i < part->first_leaf + part->leaf_count; i++) {
      selection->leaf_slots[i] = selection->slot_count;
      uint32_t *slots = add_slots(&self, part->kept);
      if (!slots) return pq_no_memory(error);
      if (!skip_leaf_pages(&self, &job->plan.leaves[i], part, slots)) continue;
      if (unmoved != SIZE_MAX) selection->slot_count -= part->kept;
      unmoved = selection->leaf_slots[i] = PQ_MIN(unmoved, selection->leaf_slots[i]);
    }
  }
  job->plan.page_count = self.page_count;
  return PQ_OK;
}
