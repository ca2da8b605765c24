/* Leaving out the pages that hold none of the rows already chosen. */
#include "base/memory.h"
#include "job/sieve.h"

typedef struct thinner {
  pq_job *job;
  pq_sieve *sieve;
  size_t slot_capacity;
  uint32_t page_count; /* kept so far */
} thinner;

static uint32_t *add_slots(thinner *self, uint32_t count) {
  pq_sieve *sieve = self->sieve;
  if (!pq_grow(&sieve->slots, &self->slot_capacity, sieve->slot_count + count + 1,
               sizeof(uint32_t))) {
    return NULL;
  }
  sieve->slot_count += count;
  return sieve->slots + sieve->slot_count - count;
}

/* Write where each row lies once the pages without any are gone. True if none before one is. */
static bool thin_leaf(thinner *self, pq_leaf *leaf, const pq_sieve_part *part, uint32_t *slots) {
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

pq_status pq_job_thin(pq_job *job, pq_error *error) {
  pq_sieve *sieve = job->sieve;
  thinner self = {.job = job, .sieve = sieve};
  sieve->leaf_slots = pq_calloc(job->plan.leaf_count, sizeof *sieve->leaf_slots);
  if (!sieve->leaf_slots) return pq_no_memory(error);
  job->cost = (pq_cost){0};

  for (const pq_sieve_part *part = sieve->parts; part < sieve->parts + sieve->part_count; part++) {
    size_t unmoved = SIZE_MAX; /* slots that equal the positions, which leaves can share */
    for (uint32_t i = part->first_leaf; i < part->first_leaf + part->leaf_count; i++) {
      sieve->leaf_slots[i] = sieve->slot_count;
      uint32_t *slots = add_slots(&self, part->kept);
      if (!slots) return pq_no_memory(error);
      if (!thin_leaf(&self, &job->plan.leaves[i], part, slots)) continue;
      if (unmoved != SIZE_MAX) sieve->slot_count -= part->kept;
      unmoved = sieve->leaf_slots[i] = PQ_MIN(unmoved, sieve->leaf_slots[i]);
    }
  }
  job->plan.page_count = self.page_count;
  return PQ_OK;
}
