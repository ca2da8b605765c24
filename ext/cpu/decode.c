/* The CPU back end. Worker threads take a piece at a time: each reads, inflates and sizes its
 * pages while they are in its cache, and after the layout fills them. */
#include "backend.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cpu/stages.h"
#include "decode/rebase.h"

typedef struct decoder {
  pq_job *job;
  uint8_t **inputs; /* for each piece: its place if it is not compressed, and so must stay */
} decoder;

static pq_status size_page(pq_job *job, pq_page *page, uint64_t *clock, pq_error *error) {
  const pq_leaf *leaf = &job->plan.leaves[page->leaf];
  uint8_t *body = page->stored.codec == PQ_UNCOMPRESSED ? NULL : page->body;
  pq_status status =
      pq_page_unpack(&job->origins[page->leaf], &page->stored, page->input, body, error);
  PQ_ADD(job->work.decompress_ns, pq_lap_ns(clock));
  if (status != PQ_OK) return status;

  page->fault = pq_cpu_size_levels(&job->plan, page);
  if (!page->fault && (page->starts || page->symbols))
    page->fault = pq_cpu_size_strings(page, leaf);
  PQ_ADD(job->work.size_ns, pq_lap_ns(clock));
  return PQ_OK;
}

static pq_status size_piece(void *context, size_t index, pq_error *error) {
  const decoder *self = context;
  pq_job *job = self->job;
  const pq_piece *piece = &job->pieces[index];
  uint64_t clock = pq_now_ns();
  uint8_t *input = self->inputs[index];
  pq_buffer passing = {0};
  pq_status status = PQ_OK;

  if (!input) {
    status =
        pq_buffer_take(&job->host, &pq_plain_memory, piece->size + PQ_PADDING, &passing, error);
    input = passing.data;
  }
  if (status == PQ_OK) status = pq_job_read(job, piece, 0, piece->size, input, error);
  if (status == PQ_OK) pq_job_place_piece(job, piece, input);
  PQ_ADD(job->work.read_ns, pq_lap_ns(&clock));
  for (uint32_t i = 0; status == PQ_OK && i < piece->page_count; i++) {
    status = size_page(job, &job->plan.pages[piece->first_page + i], &clock, error);
  }
  pq_buffer_give(&job->host, &passing);
  return status;
}

static pq_status fill_piece(void *context, size_t index, pq_error *error) {
  (void)error;
  pq_job *job = context;
  const pq_piece *piece = &job->pieces[index];
  uint64_t clock = pq_now_ns();
  for (uint32_t i = piece->first_page; i < piece->first_page + piece->page_count; i++) {
    pq_page *page = &job->plan.pages[i];
    const pq_leaf *leaf = &job->plan.leaves[page->leaf];
    if (leaf->offsets && i == leaf->first_page) leaf->offsets[0] = 0;
    if (page->starts) pq_cpu_fill_strings(page, leaf);
    if (!pq_page_is_data(page)) continue;
    page->fault = pq_cpu_fill_values(&job->plan, page);
    if (leaf->rebase && !page->fault)
      pq_rebase_values(leaf->rebase, pq_page_output(page, leaf), 0, page->value_take, 1);
    pq_cpu_fill_levels(&job->plan, page);
    pq_cpu_spread(&job->plan, page);
  }
  PQ_ADD(job->work.fill_ns, pq_lap_ns(&clock));
  return PQ_OK;
}

static uint64_t staying_size(const pq_job *job, const pq_piece *piece) {
  bool stays = job->plan.pages[piece->first_page].stored.codec == PQ_UNCOMPRESSED;
  return stays ? pq_round_up(piece->size + PQ_PADDING, 16) : 0;
}

static pq_status take_scratch(decoder *self, pq_buffer *scratch, pq_error *error) {
  pq_job *job = self->job;
  uint64_t size = job->cost.scratch;
  for (uint32_t i = 0; i < job->piece_count; i++) size += staying_size(job, &job->pieces[i]);
  self->inputs = pq_calloc(job->piece_count, sizeof *self->inputs);
  if (!self->inputs) return pq_no_memory(error);
  pq_status status = pq_buffer_take(&job->host, &pq_plain_memory, size, scratch, error);
  if (status != PQ_OK) return status;

  pq_job_place(job, scratch->data);
  uint8_t *next = scratch->data + job->cost.scratch;
  for (uint32_t i = 0; i < job->piece_count; i++) {
    size = staying_size(job, &job->pieces[i]);
    if (size > 0) self->inputs[i] = next;
    next += size;
  }
  return PQ_OK;
}

static pq_status fill(pq_job *job, pq_error *error) {
  pq_status status = pq_job_take(job, &job->host, &pq_plain_memory, job->output_size,
                                 job->cost.output, &job->output, error);
  if (status != PQ_OK) return status;
  memset(job->output.data, 0, job->bitmaps_size);
  pq_job_lay_out(job, job->output.data);
  status = pq_parallel_for(&job->crew, job->piece_count, fill_piece, job, error);
  return status == PQ_OK ? pq_job_check(job, error) : status;
}

static pq_status decode(pq_backend *backend, pq_job *job, pq_error *error) {
  (void)backend;
  decoder self = {.job = job};
  pq_buffer scratch = {0};
  pq_status status = pq_job_seal(job, &pq_plain_memory, error);

  if (status == PQ_OK) status = take_scratch(&self, &scratch, error);
  if (status == PQ_OK) {
    status = pq_parallel_for(&job->crew, job->piece_count, size_piece, &self, error);
  }
  if (status == PQ_OK) status = pq_cpu_measure_codes(job, error);
  if (status == PQ_OK) status = pq_job_measure(job, PQ_CPU_TILE, error);
  if (status == PQ_OK) status = fill(job, error);
  if (status == PQ_OK && job->plan.tile_count > 0) status = pq_cpu_decode_urls(job, error);
  if (status == PQ_OK) {
    pq_job_publish(job, job->output.data);
    job->work.host_pages = job->plan.page_count;
  }
  pq_buffer_give(&job->host, &scratch);
  pq_free((void *)self.inputs);
  return status == PQ_OK && job->selection ? pq_cpu_select(job, error) : status;
}

static pq_status gather(pq_backend *backend, pq_job *job, pq_error *error) {
  (void)backend;
  return pq_cpu_select(job, error);
}

static pq_need need(const pq_backend *backend, const pq_cost *cost) {
  (void)backend;
  return (pq_need){.host = cost->stored + cost->scratch + cost->output};
}

static void close_nothing(pq_backend *backend) { (void)backend; }

pq_backend *pq_cpu_backend(void) {
  static pq_backend backend = {
      .need = need, .decode = decode, .gather = gather, .close = close_nothing};
  return &backend;
}
