/* From what sizing found in each page to the place of each page in the arrays. */
#include "base/memory.h"
#include "job/claims.h"

enum { ALIGNMENT = 64 }; /* as Arrow recommends */

static pq_page *pages_of(const pq_job *job, const pq_leaf *leaf) {
  return job->plan.pages + leaf->first_page;
}

/* A row may go on from one page to the next, but only into a list that is open. */
static pq_status check_joins(const pq_job *job, uint32_t index, pq_error *error) {
  const pq_leaf *leaf = &job->plan.leaves[index];
  uint32_t last_definition = 0;
  for (uint32_t i = 0; i < leaf->page_count; i++) {
    const pq_page *page = &pages_of(job, leaf)[i];
    if (!pq_page_is_data(page)) continue;
    if (last_definition < pq_depth_level(&job->plan, leaf, page->first_repetition)) {
      return pq_fail_page(&job->origins[index], &page->stored, PQ_FAULT_NESTING, error);
    }
    last_definition = page->last_definition;
  }
  return PQ_OK;
}

/* What a leaf's arrays hold. */
typedef struct totals {
  uint64_t slots[PQ_MAX_LEVEL + 1]; /* at each depth */
  uint64_t values, entries, bytes;
} totals;

/* Give each page its first slot, entry and byte. */
static void add_up(pq_job *job, const pq_leaf *leaf, totals *sum) {
  memset(sum->slots, 0, (leaf->max_repetition + 1U) * sizeof sum->slots[0]);
  sum->values = sum->entries = sum->bytes = 0;
  for (uint32_t i = 0; i < leaf->page_count; i++) {
    pq_page *page = &pages_of(job, leaf)[i];
    if (leaf->physical == PQ_BYTE_ARRAY && pq_page_has_strings(page, leaf)) {
      page->first_entry = (uint32_t)sum->entries;
      page->first_byte = (uint32_t)sum->bytes;
      sum->entries += page->value_take;
      sum->bytes += page->string_bytes;
    }
    if (!pq_page_is_data(page)) continue;
    job->work.sizing_passes++;
    page->first_slot = (uint32_t)sum->slots[leaf->max_repetition];
    sum->values += page->value_take;
    if (leaf->max_repetition == 0) {
      sum->slots[0] += page->take;
      continue;
    }
    for (uint32_t depth = 0; depth <= leaf->max_repetition; depth++) {
      uint32_t *slots = &job->plan.slots[page->first_depth + depth];
      uint32_t count = *slots;
      *slots = (uint32_t)sum->slots[depth];
      sum->slots[depth] += count;
    }
  }
}

static pq_status check_totals(const pq_job *job, uint32_t index, const totals *sum,
                              pq_error *error) {
  const pq_leaf *leaf = &job->plan.leaves[index];
  uint64_t largest = PQ_MAX(sum->entries, sum->bytes);
  for (uint32_t depth = 0; depth <= leaf->max_repetition; depth++) {
    largest = PQ_MAX(largest, sum->slots[depth]);
  }
  for (uint32_t i = 0; i < leaf->page_count; i++) {
    largest = PQ_MAX(largest, pages_of(job, leaf)[i].string_bytes);
  }
  pq_status status = PQ_OK;
  if (sum->slots[0] != leaf->row_count) {
    status = pq_fail(error, PQ_CORRUPT, "its pages hold %llu rows where there should be %u",
                     (unsigned long long)sum->slots[0], leaf->row_count);
  } else if (largest > INT32_MAX) {
    status = pq_fail(error, job->may_split ? PQ_SPLIT : PQ_TOO_BIG,
                     "a value is too big: it takes more than 2 GiB");
  }
  if (status != PQ_OK) pq_origin_prefix(&job->origins[index], -1, error);
  return status;
}

/* Until the output exists, the arrays hold offsets into it, marked so that none looks like NULL. */
enum { IN_BITMAPS = 1, IN_REST = 2, IN_PRIVATE = 3 };

static void *mark(size_t *used, uint64_t size, unsigned region) {
  uintptr_t place = *used | region;
  *used += pq_round_up(size, ALIGNMENT);
  return (void *)place; /* NOLINT(performance-no-int-to-ptr) */
}

static void *resolve(const pq_job *job, uint8_t *output, const void *marked) {
  uintptr_t place = (uintptr_t)marked;
  if (!place) return NULL;
  size_t region = place % ALIGNMENT;
  size_t start = region == IN_PRIVATE ? job->served_size
                 : region == IN_REST  ? job->bitmaps_size
                                      : 0;
  return output + start + (place - region);
}

static void mark_arrays(pq_job *job, uint32_t index, const totals *sum) {
  const pq_leaf *leaf = &job->plan.leaves[index];
  pq_array *array = &job->arrays[index];
  size_t *rest = &job->served_size;
  array->count = (uint32_t)sum->slots[leaf->max_repetition];
  bool has_nulls = sum->values < array->count;

  uint32_t depth = 0;
  for (uint32_t i = leaf->first_level; i < leaf->first_level + leaf->max_definition; i++) {
    if (job->plan.levels[i].is_repeated) {
      job->array_levels[i] = mark(rest, (sum->slots[depth++] + 1) * 4, IN_REST);
    } else if (has_nulls || depth < leaf->max_repetition) {
      /* One spare word, since a run of bits is written as two. */
      job->array_levels[i] = mark(&job->bitmaps_size, sum->slots[depth] / 8 + 16, IN_BITMAPS);
    }
    job->plan.levels[i].slot_count = (uint32_t)sum->slots[depth];
    if (has_nulls) array->validity = job->array_levels[i];
  }
  array->levels = job->array_levels + leaf->first_level;

  if (leaf->physical != PQ_BYTE_ARRAY || leaf->has_dictionary || has_nulls) {
    array->values = mark(rest, (uint64_t)array->count * pq_slot_width(leaf), IN_REST);
  }
}

static void mark_strings(pq_job *job, uint32_t index, const totals *sum, uint32_t tile_size) {
  pq_leaf *leaf = &job->plan.leaves[index];
  pq_array *array = &job->arrays[index];
  uint64_t offsets_size = (sum->entries + 1) * 4;
  array->entry_count = leaf->entry_count = (uint32_t)sum->entries;
  leaf->byte_count = (uint32_t)sum->bytes;
  array->offsets = leaf->offsets = mark(&job->served_size, offsets_size, IN_REST);
  array->bytes = leaf->bytes = mark(&job->served_size, sum->bytes, IN_REST);
  if (!leaf->url_decode) return;

  job->work.url_decode_bytes += sum->bytes;
  leaf->tile_count = leaf->byte_count / tile_size + 1;
  leaf->tile_starts = mark(&job->output_size, (leaf->tile_count + 1ULL) * 4, IN_PRIVATE);
  if (leaf->keeps_encoded) {
    array->decoded_offsets = leaf->decoded_offsets = mark(&job->served_size, offsets_size, IN_REST);
    array->decoded_bytes = leaf->decoded_bytes = mark(&job->served_size, sum->bytes, IN_REST);
  } else {
    leaf->decoded_offsets = leaf->offsets;
    leaf->decoded_bytes = leaf->bytes;
    leaf->offsets = mark(&job->output_size, offsets_size, IN_PRIVATE);
    leaf->bytes = mark(&job->output_size, sum->bytes, IN_PRIVATE);
  }
}

pq_status pq_job_measure(pq_job *job, uint32_t tile_size, pq_error *error) {
  pq_status status = pq_job_check(job, error);
  for (uint32_t i = 0; status == PQ_OK && i < job->plan.leaf_count; i++) {
    pq_leaf *leaf = &job->plan.leaves[i];
    leaf->first_tile = job->plan.tile_count;
    if (job->origins[i].cached) continue;
    totals sum;
    add_up(job, leaf, &sum);
    if (leaf->max_repetition > 0) status = check_joins(job, i, error);
    if (status == PQ_OK) status = check_totals(job, i, &sum, error);
    if (status == PQ_OK) mark_arrays(job, i, &sum);
    if (status == PQ_OK && leaf->physical == PQ_BYTE_ARRAY) mark_strings(job, i, &sum, tile_size);
    job->plan.tile_count += leaf->tile_count;
  }
  job->work.bytes_decoded = job->served_size + job->bitmaps_size;
  job->served_size += job->bitmaps_size + PQ_PADDING;
  job->output_size += job->served_size + PQ_PADDING;
  return status == PQ_OK ? pq_job_check_size(job, job->output_size, error) : status;
}

void pq_job_lay_out(pq_job *job, uint8_t *output) {
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    pq_leaf *leaf = &job->plan.leaves[i];
    leaf->values = resolve(job, output, job->arrays[i].values);
    leaf->offsets = resolve(job, output, leaf->offsets);
    leaf->bytes = resolve(job, output, leaf->bytes);
    leaf->decoded_offsets = resolve(job, output, leaf->decoded_offsets);
    leaf->decoded_bytes = resolve(job, output, leaf->decoded_bytes);
    leaf->tile_starts = resolve(job, output, leaf->tile_starts);
  }
  for (uint32_t i = 0; i < job->plan.level_count; i++) {
    job->plan.levels[i].buffer = resolve(job, output, job->array_levels[i]);
  }
}

void pq_job_publish(pq_job *job, uint8_t *output) {
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    pq_array *array = &job->arrays[i];
    array->validity = resolve(job, output, array->validity);
    array->values = resolve(job, output, array->values);
    array->offsets = resolve(job, output, array->offsets);
    array->bytes = resolve(job, output, array->bytes);
    array->decoded_offsets = resolve(job, output, array->decoded_offsets);
    array->decoded_bytes = resolve(job, output, array->decoded_bytes);
  }
  for (uint32_t i = 0; i < job->plan.level_count; i++) {
    job->array_levels[i] = resolve(job, output, job->array_levels[i]);
  }
}
