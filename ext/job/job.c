/* Building a job, reading its pages and reporting their faults. */
#include "job/job.h"

#include "base/memory.h"
#include "codec/codec.h"
#include "format/file.h"
#include "io/byte_ranges.h"
#include "job/selection_state.h"

/* Headers lie between pages. Anything longer that does is not worth reading. */
enum { LONGEST_GAP = 16 << 10 };

pq_leaf pq_leaf_for(const pq_origin *origin) {
  const pq_node *node = origin->node;
  const pq_row_group_info *group = &origin->file->row_groups[origin->row_group];
  return (pq_leaf){.rebase = group->chunks[node->first_leaf].rebase,
                   .url_decode = origin->url_decode,
                   .keeps_encoded = origin->keeps_encoded,
                   .width = node->width,
                   .physical = (uint8_t)node->physical,
                   .max_repetition = (uint8_t)node->repetition_level,
                   .max_definition = (uint8_t)node->definition_level};
}

pq_status pq_job_add_leaf(pq_job *job, const pq_origin *origin, uint32_t row_count,
                          pq_error *error) {
  pq_page_plan *plan = &job->plan;
  pq_leaf leaf = pq_leaf_for(origin);
  leaf.first_page = plan->page_count;
  leaf.first_level = plan->level_count;
  leaf.row_count = row_count;
  if (!pq_grow(&plan->leaves, &job->leaf_capacity, plan->leaf_count + 1, sizeof leaf) ||
      !pq_grow(&job->origins, &job->origin_capacity, plan->leaf_count + 1, sizeof *origin) ||
      !pq_grow(&plan->levels, &job->level_capacity, plan->level_count + leaf.max_definition,
               sizeof(pq_level))) {
    return pq_no_memory(error);
  }
  for (const pq_node *node = origin->node; node->parent; node = node->parent) {
    if (node->repetition == PQ_REQUIRED) continue;
    plan->levels[leaf.first_level + node->definition_level - 1] =
        (pq_level){.is_repeated = node->repetition == PQ_REPEATED};
  }
  plan->level_count += leaf.max_definition;
  job->origins[plan->leaf_count] = *origin;
  plan->leaves[plan->leaf_count++] = leaf;
  return PQ_OK;
}

pq_status pq_job_add_page(pq_job *job, const pq_page *page, pq_error *error) {
  pq_page_plan *plan = &job->plan;
  if (!pq_grow(&plan->pages, &job->page_capacity, plan->page_count + 1, sizeof *page)) {
    return pq_no_memory(error);
  }
  pq_leaf *leaf = &plan->leaves[plan->leaf_count - 1];
  pq_page *added = &plan->pages[plan->page_count++];
  *added = *page;
  added->leaf = plan->leaf_count - 1;
  added->first_depth = plan->slot_count;
  if (leaf->max_repetition > 0) plan->slot_count += leaf->max_repetition + 1U;
  leaf->has_dictionary |= pq_page_is_dictionary(page);
  leaf->page_count++;
  pq_cost_add_page(&job->cost, leaf, added);
  return PQ_OK;
}

static const pq_origin *origin_of(const pq_job *job, const pq_page *page) {
  return &job->origins[page->leaf];
}

/* Of a file at a URL, a gap that has not been downloaded would take a request of its own. */
static uint64_t longest_gap(const pq_job *job, const pq_origin *first, const pq_origin *next) {
  uint64_t gap = PQ_MIN(LONGEST_GAP, job->piece_size / 64);
  if (!first->file->source.object) return gap;
  return first->row_group == next->row_group ? PQ_MIN(gap, PQ_FREE_GAP) : 0;
}

static bool continues(const pq_job *job, const pq_piece *piece, const pq_page *page) {
  const pq_page *first = &job->plan.pages[piece->first_page];
  uint64_t end = piece->offset + piece->size;
  return origin_of(job, first)->file == origin_of(job, page)->file &&
         first->stored.codec == page->stored.codec && page->stored.offset >= end &&
         page->stored.offset - end <=
             longest_gap(job, origin_of(job, first), origin_of(job, page)) &&
         page->stored.offset + page->stored.size - piece->offset <= job->piece_size;
}

static void find_pieces(pq_job *job) {
  pq_piece *piece = NULL;
  for (uint32_t i = 0; i < job->plan.page_count; i++) {
    const pq_page *page = &job->plan.pages[i];
    if (!piece || !continues(job, piece, page)) {
      piece = &job->pieces[job->piece_count++];
      *piece = (pq_piece){.first_page = i, .offset = page->stored.offset};
    }
    piece->page_count++;
    piece->size = page->stored.offset + page->stored.size - piece->offset;
  }
}

pq_page_plan pq_job_plan_at(const pq_job *job, uint8_t *copy) {
  pq_page_plan plan = job->plan;
  plan.pages = (pq_page *)(void *)copy;
  plan.leaves = (pq_leaf *)(void *)(plan.pages + plan.page_count);
  plan.levels = (pq_level *)(void *)(plan.leaves + plan.leaf_count);
  plan.slots = (uint32_t *)(void *)(plan.levels + plan.level_count);
  return plan;
}

static void free_unsealed(pq_page_plan *plan) {
  pq_free(plan->pages);
  pq_free(plan->leaves);
  pq_free(plan->levels);
}

pq_status pq_job_seal(pq_job *job, const pq_allocator *allocator, pq_error *error) {
  pq_page_plan *plan = &job->plan;
  job->pieces = pq_calloc(plan->page_count, sizeof *job->pieces);
  job->arrays = pq_calloc(plan->leaf_count, sizeof *job->arrays);
  job->array_levels = pq_calloc(plan->level_count, sizeof *job->array_levels);
  if (!job->pieces || !job->arrays || !job->array_levels) return pq_no_memory(error);
  find_pieces(job);

  job->sealed_size = plan->page_count * sizeof(pq_page) + plan->leaf_count * sizeof(pq_leaf) +
                     plan->level_count * sizeof(pq_level) + plan->slot_count * sizeof(uint32_t);
  pq_status status = pq_buffer_take(&job->host, allocator, job->sealed_size, &job->sealed, error);
  if (status != PQ_OK) return status;
  pq_page_plan sealed = pq_job_plan_at(job, job->sealed.data);
  if (plan->pages) memcpy(sealed.pages, plan->pages, plan->page_count * sizeof(pq_page));
  memcpy(sealed.leaves, plan->leaves, plan->leaf_count * sizeof(pq_leaf));
  if (plan->levels) memcpy(sealed.levels, plan->levels, plan->level_count * sizeof(pq_level));
  memset(sealed.slots, 0, plan->slot_count * sizeof(uint32_t));
  free_unsealed(plan);
  *plan = sealed;
  job->is_sealed = true;
  return PQ_OK;
}

pq_status pq_job_read(const pq_job *job, const pq_piece *piece, uint64_t start, size_t size,
                      uint8_t *out, pq_error *error) {
  const pq_file *file = origin_of(job, &job->plan.pages[piece->first_page])->file;
  pq_status status = pq_source_read(&file->source, piece->offset + start, size, out, error);
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", file->path);
  return status;
}

pq_status pq_page_unpack(const pq_origin *origin, const pq_stored_page *page, const uint8_t *input,
                         uint8_t *body, pq_error *error) {
  if (!pq_checksum_matches(page, input)) {
    return pq_fail_page(origin, page, PQ_FAULT_CHECKSUM, error);
  }
  pq_status status = body ? pq_inflate(page, input, body) : PQ_OK;
  if (status == PQ_CORRUPT) return pq_fail_page(origin, page, PQ_FAULT_COMPRESSION, error);
  return status == PQ_OK ? PQ_OK : pq_no_memory(error);
}

void pq_origin_prefix(const pq_origin *origin, int64_t page_number, pq_error *error) {
  char name[256];
  if (page_number >= 0) pq_error_prefix(error, ", page %lld: ", (long long)page_number);
  pq_error_prefix(error, "%s: column \"%s\", row group %u%s", origin->file->path,
                  pq_node_path(origin->node, name), origin->row_group, page_number < 0 ? ": " : "");
}

pq_status pq_fail_page(const pq_origin *origin, const pq_stored_page *page, pq_fault fault,
                       pq_error *error) {
  static const char *const words[] = {
#define X(name, text) [PQ_FAULT_##name] = (text),
      PQ_FAULTS(X)
#undef X
  };
  pq_error_set(error, "the page is damaged: %s", words[fault]);
  pq_origin_prefix(origin, page->number, error);
  return PQ_CORRUPT;
}

pq_status pq_job_check(const pq_job *job, pq_error *error) {
  for (uint32_t i = 0; i < job->plan.page_count; i++) {
    const pq_page *page = &job->plan.pages[i];
    if (page->fault) return pq_fail_page(origin_of(job, page), &page->stored, page->fault, error);
  }
  return PQ_OK;
}

pq_status pq_job_afford(pq_job *job, pq_account *account, uint64_t size, uint64_t planned) {
  enum { LARGEST_EXCESS = 768 << 20 }; /* in one buffer, however large the budget */
  if (size <= planned) return PQ_OK;
  uint64_t limit = account->budget->limit;
  uint64_t pages = job->cost.stored + job->cost.scratch;
  bool is_little =
      PQ_ADD(job->unplanned[account->budget->pool], size - planned) + size - planned <= limit / 64;
  /* Each half would need its pages whole. Where those alone pass the budget, only a large saving
   * pays for reading and inflating them again. */
  bool is_futile = pages > limit / 4 && size <= pages;
  if (job->may_split && size - planned > PQ_MAX(pages, LARGEST_EXCESS)) return PQ_SPLIT;
  return pq_account_reserve(account, size, is_little || is_futile || !job->may_split) ? PQ_OK
                                                                                      : PQ_SPLIT;
}

pq_status pq_job_take(pq_job *job, pq_account *account, const pq_allocator *allocator, size_t size,
                      uint64_t planned, pq_buffer *out, pq_error *error) {
  pq_status status = pq_job_afford(job, account, size, planned);
  return status == PQ_OK ? pq_buffer_take(account, allocator, size, out, error) : status;
}

static void free_selection(pq_job *job) {
  pq_selection *selection = job->selection;
  if (!selection) return;
  pq_buffer_give(&job->host, &selection->sealed);
  pq_buffer_give(job->stays_on_gpu ? &job->gpu : &job->host, &selection->scratch);
  pq_free(selection->given);
  pq_free(selection->parts);
  pq_free(selection->tests);
  pq_free(selection->slots);
  pq_free(selection->leaf_slots);
  pq_free(selection);
  job->selection = NULL;
}

void pq_job_leave_cache(pq_job *job) {
  for (uint32_t i = 0; job->cached_count > 0 && i < job->plan.leaf_count; i++) {
    pq_origin *origin = &job->origins[i];
    if (origin->cached) pq_cache_unpin(origin->cached->item);
    origin->cached = NULL;
  }
  pq_cache_unpin(job->added);
  job->added = NULL;
}

void pq_job_clear(pq_job *job) {
  free_selection(job);
  pq_job_leave_cache(job);
  if (!job->is_sealed) free_unsealed(&job->plan);
  pq_buffer_give(&job->host, &job->sealed);
  pq_buffer_give(&job->host, &job->output);
  pq_buffer_give(&job->gpu, &job->gpu_output);
  pq_account_settle(&job->host);
  pq_account_settle(&job->gpu);
  pq_free(job->origins);
  pq_free(job->pieces);
  pq_free(job->arrays);
  pq_free((void *)job->array_levels);
  *job = (pq_job){
      .crew = job->crew, .host = job->host, .gpu = job->gpu, .piece_size = job->piece_size};
}
