#include "job/claims.h"

#include "base/memory.h"
#include "codec/codec.h"
#include "decode/counts.h"
#include "format/file.h"

enum {
  LARGE_CLAIM = 64 << 20,
  TRUSTED_GROWTH = 32,  /* so much memory for each stored byte needs no proof */
  HUGE_CLAIM = 1 << 30, /* counts as past a budget, however large that is */
  PROOF_STEP = 4,       /* so much for each byte that has been inflated needs no more */
  FIRST_PROOF = 1 << 20,
  MOST_ROW_VALUES = 1 << 28, /* in one leaf */
  MOST_ROW_GIB = 16,
};

static pq_status past_limit(const pq_job *job) { return job->may_split ? PQ_SPLIT : PQ_TOO_BIG; }

pq_status pq_job_check_size(const pq_job *job, uint64_t size, pq_error *error) {
  if (size <= (uint64_t)MOST_ROW_GIB << 30 || size <= job->host.budget->limit) return PQ_OK;
  return pq_fail(error, past_limit(job),
                 "%s: row group %u: a row is too big: the limit is %d GiB with its pages, or "
                 "host_memory if that is more",
                 job->origins[0].file->path, job->origins[0].row_group, MOST_ROW_GIB);
}

static pq_status check_value_counts(const pq_job *job, pq_error *error) {
  for (uint32_t i = 0; i < job->plan.leaf_count; i++) {
    const pq_leaf *leaf = &job->plan.leaves[i];
    uint64_t count = 0;
    for (uint32_t k = 0; leaf->max_repetition > 0 && k < leaf->page_count; k++) {
      const pq_page *page = &job->plan.pages[leaf->first_page + k];
      if (pq_page_is_data(page)) count += page->take;
    }
    if (count <= MOST_ROW_VALUES) continue;
    pq_error_set(error, "a row is too big: the limit is %d values in a column", MOST_ROW_VALUES);
    pq_origin_prefix(&job->origins[i], -1, error);
    return past_limit(job);
  }
  return PQ_OK;
}

static bool has_doubtful_size(const pq_stored_page *page) {
  return page->codec != PQ_UNCOMPRESSED && page->body_size > (uint64_t)page->size * TRUSTED_GROWTH;
}

static pq_status read_page(const pq_origin *origin, const pq_stored_page *page, pq_account *account,
                           pq_buffer *out, pq_error *error) {
  pq_status status =
      pq_buffer_take(account, &pq_plain_memory, (size_t)page->size + PQ_PADDING, out, error);
  if (status != PQ_OK) return status;
  status = pq_source_read(&origin->file->source, page->offset, page->size, out->data, error);
  if (status == PQ_OK) return pq_page_unpack(origin, page, out->data, NULL, error);
  pq_origin_prefix(origin, page->number, error);
  return status;
}

/* The page must overflow each of a series of buffers, up to a quarter of the size that it claims.
 * Unlike streaming, this works with every codec, and takes no window on a frame's word. */
static pq_status prove_size(const pq_origin *origin, const pq_stored_page *page,
                            const uint8_t *input, pq_account *account, pq_error *error) {
  size_t part = PROOF_STEP;
  while (page->body_size / part > FIRST_PROOF) part *= PROOF_STEP;
  for (; part > 1 && page->body_size >= part; part /= PROOF_STEP) {
    pq_buffer room = {0};
    size_t size = page->body_size / part;
    pq_status status = pq_buffer_take(account, &pq_plain_memory, size, &room, error);
    if (status != PQ_OK) return status;
    status = pq_inflate_start(page, input, room.data, size);
    pq_buffer_give(account, &room);
    if (status == PQ_CORRUPT) return pq_fail_page(origin, page, PQ_FAULT_COMPRESSION, error);
    if (status != PQ_OK) return pq_no_memory(error);
  }
  return PQ_OK;
}

pq_status pq_page_check_size(const pq_origin *origin, const pq_stored_page *page,
                             pq_account *account, pq_error *error) {
  if (page->body_size <= LARGE_CLAIM || !has_doubtful_size(page)) return PQ_OK;
  pq_buffer input = {0};
  pq_status status = read_page(origin, page, account, &input, error);
  if (status == PQ_OK) status = prove_size(origin, page, input.data, account, error);
  pq_buffer_give(account, &input);
  return status;
}

static pq_status prove_counts(pq_job *job, pq_page page, uint8_t *input, pq_error *error) {
  const pq_origin *origin = &job->origins[page.leaf];
  pq_buffer body = {0};
  pq_status status = PQ_OK;
  page.input = input;
  page.body = input + pq_stored_levels_size(&page.stored);
  if (page.stored.codec != PQ_UNCOMPRESSED) {
    status = pq_buffer_take(&job->host, &pq_plain_memory,
                            (size_t)page.stored.body_size + PQ_PADDING, &body, error);
    page.body = body.data;
    if (status == PQ_OK) status = pq_page_unpack(origin, &page.stored, input, page.body, error);
  }
  if (status == PQ_OK) {
    pq_fault fault = pq_check_counts(&page, &job->plan.leaves[page.leaf]);
    if (fault) status = pq_fail_page(origin, &page.stored, fault, error);
  }
  pq_buffer_give(&job->host, &body);
  return status;
}

static pq_status check_page(pq_job *job, const pq_page *page, uint64_t least, pq_error *error) {
  const pq_origin *origin = &job->origins[page->leaf];
  const pq_stored_page *stored = &page->stored;
  pq_cost cost = {0};
  pq_cost_add_page(&cost, &job->plan.leaves[page->leaf], page);
  uint64_t claim = cost.scratch + cost.output;
  if (claim <= PQ_MAX(least, cost.stored * TRUSTED_GROWTH)) return PQ_OK;
  bool doubts_size = has_doubtful_size(stored);
  bool doubts_counts = pq_page_is_data(page) && claim > (uint64_t)stored->body_size * PROOF_STEP;
  if (!doubts_size && !doubts_counts) return PQ_OK;

  pq_buffer input = {0};
  pq_status status = read_page(origin, stored, &job->host, &input, error);
  if (status == PQ_OK && doubts_size)
    status = prove_size(origin, stored, input.data, &job->host, error);
  if (status == PQ_OK && doubts_counts) status = prove_counts(job, *page, input.data, error);
  pq_buffer_give(&job->host, &input);
  return status;
}

pq_status pq_job_check_claims(pq_job *job, pq_error *error) {
  uint64_t claim = job->cost.scratch + job->cost.output;
  if (claim <= LARGE_CLAIM) return PQ_OK;
  pq_status status = check_value_counts(job, error);
  if (status == PQ_OK) status = pq_job_check_size(job, claim, error);
  if (claim <= job->cost.stored * TRUSTED_GROWTH) return status;
  bool passes_budget =
      claim > PQ_MIN(PQ_MIN(job->host.budget->limit, job->gpu.budget->limit), HUGE_CLAIM);
  for (uint32_t i = 0; status == PQ_OK && i < job->plan.page_count; i++) {
    status = pq_crew_stopped(&job->crew)
                 ? pq_fail(error, PQ_STOPPED, "interrupted")
                 : check_page(job, &job->plan.pages[i], passes_budget ? 0 : LARGE_CLAIM, error);
  }
  return status;
}
