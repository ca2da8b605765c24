/* Leaving out the pages that hold none of the rows already chosen. */
#include "base/memory.h"
#include "job/cached.h"
#include "job/selection.h"

typedef struct page_skipper {
  pq_job *job;
  pq_selection *selection;
  size_t slot_capacity;
  uint32_t page_count; /* kept so far */
  pq_cost cost;        /* of those */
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

static void keep_page(page_skipper *self, const pq_leaf *leaf, const pq_page *page) {
  pq_cost_add_page(&self->cost, leaf, page);
  self->job->plan.pages[self->page_count++] = *page;
}

/* For a leaf that is in the cache, or is to go there. */
static bool keep_leaf(page_skipper *self, pq_leaf *leaf, const pq_selection_part *part,
                      uint32_t *slots) {
  uint32_t first = leaf->first_page;
  leaf->first_page = self->page_count;
  for (uint32_t i = 0; i < leaf->page_count; i++)
    keep_page(self, leaf, &self->job->plan.pages[first + i]);
  for (uint32_t i = 0; i < part->kept; i++) slots[i] = part->positions[i];
  return true;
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
    keep_page(self, leaf, &pages[i]);
  }
  leaf->page_count = self->page_count - leaf->first_page;
  return row == leaf->row_count;
}

pq_status pq_job_skip_pages(pq_job *job, pq_error *error) {
  pq_selection *selection = job->selection;
  page_skipper self = {.job = job, .selection = selection};
  selection->leaf_slots = pq_calloc(job->plan.leaf_count, sizeof *selection->leaf_slots);
  if (!selection->leaf_slots) return pq_no_memory(error);

  for (const pq_selection_part *part = selection->parts;
       part < selection->parts + selection->part_count; part++) {
    size_t unmoved = SIZE_MAX; /* slots that equal the positions, which leaves can share */
    for (uint32_t i = part->first_leaf; i < part->first_leaf + part->leaf_count; i++) {
      selection->leaf_slots[i] = selection->slot_count;
      uint32_t *slots = add_slots(&self, part->kept);
      if (!slots) return pq_no_memory(error);
      pq_leaf *leaf = &job->plan.leaves[i];
      uint32_t row_count = leaf->row_count;
      bool is_whole = job->origins[i].cached || (part->kept > 0 && pq_job_wants_whole(job, i));
      bool is_unmoved = (is_whole ? keep_leaf : skip_leaf_pages)(&self, leaf, part, slots);
      job->origins[i].is_for_cache &= leaf->row_count == row_count;
      if (!is_unmoved) continue;
      if (unmoved != SIZE_MAX) selection->slot_count -= part->kept;
      unmoved = selection->leaf_slots[i] = PQ_MIN(unmoved, selection->leaf_slots[i]);
    }
  }
  job->plan.page_count = self.page_count;
  job->cost = self.cost;
  return PQ_OK;
}
