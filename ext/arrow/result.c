/* Rows arrive as chunks, or as cells that are packed into chunks here. They wait in a list, whose
 * first rows become the next batch. */
#include "arrow/result.h"

#include "backend.h"
#include "cpu/exec/builder.h"
#include "cpu/exec/record.h"
#include "exec/transfer.h"

enum {
  BUDGET_SHARE = 16, /* a batch takes about this part of a budget */
  MOST_BATCH_SIZE = 256 << 20,
  MOST_PACKED_ROWS = 16 << 10,
  MOST_PACKED_SIZE = 4 << 20,
  OBSERVED_ROWS = 64 << 10,    /* for a guess */
  MOST_OBSERVED_ROWS = 1 << 20 /* while some column has shown only NULLs */
};

struct pq_result_exporter {
  pq_result_request request;
  pq_context context;
  pq_query_device device; /* has operators only if the batches are on the GPU */
  uint64_t batch_size;

  pq_builder packer;
  const pq_cell *cells; /* the rows that have yet to be packed */
  size_t cell_rows;

  pq_chunk *waiting;
  bool has_read_all;
  uint64_t row_count; /* of the batches so far */
  pq_record_column columns[];
};

/* ---- Reading */

static void pack_row(pq_result_exporter *self) {
  pq_builder *packer = &self->packer;
  for (uint32_t k = 0; k < packer->column_count; k++) {
    pq_cell cell = *self->cells++;
    if (!(packer->columns[k].type_mask & PQ_TYPE_BIT(cell.type)))
      pq_builder_admit(packer, k, PQ_TYPE_BIT(cell.type));
    pq_builder_put(packer, &packer->columns[k], packer->count, cell);
  }
  packer->count++;
  self->cell_rows--;
}

static pq_status pack_cells(pq_result_exporter *self, pq_chunk **out, pq_error *error) {
  pq_builder *packer = &self->packer;
  pq_status status = PQ_OK;
  pq_builder_clear(packer);
  while (status == PQ_OK && !self->has_read_all && !pq_builder_is_full(packer, 1)) {
    if (self->cell_rows > 0) {
      pack_row(self);
      continue;
    }
    status = self->request.next_cells(self->request.context, &self->cells, &self->cell_rows, error);
    self->has_read_all = self->cell_rows == 0;
  }
  if (status == PQ_OK) status = pq_builder_check(packer, error);
  if (status != PQ_OK || packer->count == 0) return status;
  return pq_pack_chunk(&self->context, packer->columns, packer->column_count, NULL, packer->count,
                       out, error);
}

/* *out is the end of the waiting list. */
static pq_status read_rows(pq_result_exporter *self, bool on_host, pq_chunk **out,
                           pq_error *error) {
  if (!self->request.next_chunks) return pack_cells(self, out, error);
  pq_status status = self->request.next_chunks(self->request.context, on_host, out, error);
  self->has_read_all = !*out;
  return status;
}

/* ---- The schema */

static bool wants_rows(const pq_result_exporter *self, uint64_t observed) {
  for (uint32_t k = 0; k < self->request.column_count; k++) {
    const pq_result_column *column = &self->request.columns[k];
    bool is_blank = !column->seen_types && !column->forecast.cell_types;
    if (column->forecast.is_guess && observed < (is_blank ? MOST_OBSERVED_ROWS : OBSERVED_ROWS))
      return true;
  }
  return false;
}

static pq_status observe(pq_result_exporter *self, pq_error *error) {
  uint64_t rows = 0, size = 0;
  pq_status status = PQ_OK;
  pq_chunk **end = &self->waiting;
  while (status == PQ_OK && !self->has_read_all && size < self->context.host.limit / 4 &&
         wants_rows(self, rows)) {
    status = read_rows(self, true, end, error);
    for (; status == PQ_OK && *end; end = &(*end)->next) {
      const pq_chunk *chunk = *end;
      rows += chunk->row_count;
      size += chunk->size;
      for (uint32_t k = 0; k < self->request.column_count; k++) {
        pq_result_column *column = &self->request.columns[k];
        if (column->forecast.is_guess)
          pq_result_column_observe(column, &chunk->columns[k], chunk->row_count);
      }
    }
  }
  return status;
}

pq_status pq_result_exporter_settle(pq_result_exporter *self, pq_arrow_field *fields,
                                    pq_error *error) {
  pq_status status = observe(self, error);
  for (uint32_t k = 0; status == PQ_OK && k < self->request.column_count; k++) {
    fields[k] = pq_result_column_settle(&self->request.columns[k]);
    self->columns[k].type = self->request.columns[k].type;
  }
  return status;
}

/* ---- Batches */

/* Chunks that borrow the first waiting rows: at least one, and about `size` bytes. */
static pq_status borrow_rows(const pq_result_exporter *self, uint64_t size, pq_chunk **out,
                             uint32_t *count, pq_error *error) {
  *count = 0;
  for (const pq_chunk *chunk = self->waiting; chunk; chunk = chunk->next, out = &(*out)->next) {
    uint64_t row_size = pq_chunk_row_size(chunk);
    uint32_t rows = (uint32_t)PQ_MIN(PQ_MAX(size / row_size, 1), chunk->row_count);
    if (*count > 0 && (rows < chunk->row_count || size < row_size)) break;
    *out = pq_chunk_borrow(chunk);
    if (!*out) return pq_no_memory(error);
    *count += rows;
    if (rows < chunk->row_count) {
      pq_chunk_trim(*out, 0, rows);
      break;
    }
    size -= PQ_MIN(size, rows * row_size);
  }
  return PQ_OK;
}

static void drop_rows(pq_result_exporter *self, uint32_t count) {
  self->row_count += count;
  while (count > 0 && count >= self->waiting->row_count) {
    pq_chunk *first = self->waiting;
    count -= first->row_count;
    self->waiting = first->next;
    first->next = NULL;
    pq_chunks_free(first);
  }
  if (count > 0) pq_chunk_trim(self->waiting, count, self->waiting->row_count - count);
}

static pq_status make_on_device(pq_result_exporter *self, pq_chunk **chunks, pq_record *record,
                                pq_error *error) {
  pq_query_device *device = &self->device;
  pq_status status = pq_send_chunks(device, chunks, error);
  if (status != PQ_OK) return status;
  pq_job job;
  pq_device_begin(device, &job);
  pq_backend_call call = pq_device_call(device, &job);
  status = device->operators->make_record(&call, *chunks, record, error);
  pq_device_end(device, &job);
  return status;
}

/* A chunk knows only the mean size of its rows, so some may have more strings than a batch holds.
 */
static pq_status make_record(pq_result_exporter *self, pq_record *record, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint64_t size = self->batch_size; status == PQ_OK && !record->buffer.data; size /= 4) {
    if (record->row_count == 1)
      return pq_fail(error, PQ_TOO_BIG, "a value is too big: it takes 2 GiB or more");
    pq_chunk *chunks = NULL;
    status = borrow_rows(self, size, &chunks, &record->row_count, error);
    if (status == PQ_OK) {
      status = self->device.operators ? make_on_device(self, &chunks, record, error)
                                      : pq_cpu_make_record(&self->context, chunks, record, error);
    }
    pq_chunks_free(chunks);
  }
  return status;
}

static pq_status check_fit(const pq_result_exporter *self, pq_error *error) {
  for (uint32_t k = 0; k < self->request.column_count; k++) {
    uint64_t misfit = self->columns[k].misfit;
    if (misfit == PQ_NO_MISFIT) continue;
    return pq_result_column_refuse(&self->request.columns[k], (uint8_t)misfit,
                                   self->row_count + (misfit >> PQ_MISFIT_SHIFT) + 1, error);
  }
  return PQ_OK;
}

static pq_status make_arrays(const pq_record *record, pq_backing *backing, struct ArrowArray *out,
                             pq_error *error) {
  const uint8_t *data = record->buffer.data;
  pq_status status = pq_tree_make(backing, record->row_count, 1, record->column_count, out, error);
  for (uint32_t k = 0; status == PQ_OK && k < record->column_count; k++) {
    const pq_record_column *column = &record->columns[k];
    struct ArrowArray *array = out->children[k];
    const void *buffers[] = {column->null_count > 0 ? data + column->validity : NULL,
                             data + column->values, data + column->bytes};
    uint32_t count = column->type.kind == PQ_ARROW_NULL ? 0 : 2U + pq_arrow_has_bytes(column->type);
    status = pq_tree_make(backing, record->row_count, count, 0, array, error);
    array->null_count = (int64_t)column->null_count;
    for (uint32_t i = 0; status == PQ_OK && i < count; i++) array->buffers[i] = buffers[i];
  }
  if (status != PQ_OK && out->release) out->release(out);
  if (status != PQ_OK) *out = (struct ArrowArray){0};
  return status;
}

/* The batch takes the record's buffer, which leaves its budget. */
static pq_status hand_over(pq_result_exporter *self, pq_record *record, pq_account *account,
                           struct ArrowArray *out, pq_error *error) {
  pq_backing *backing = pq_backing_create();
  pq_status status = backing ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK && self->device.operators) {
    backing->gpu = self->device.index;
    status = pq_gpu_event_create(backing->gpu, &backing->event, error);
  }
  if (status == PQ_OK) status = make_arrays(record, backing, out, error);
  if (status == PQ_OK) {
    pq_buffer_disown(account, &record->buffer);
    backing->limit = account->budget->limit;
    backing->buffers[0] = record->buffer;
    record->buffer = (pq_buffer){0};
    drop_rows(self, record->row_count);
  }
  pq_backing_release(backing);
  return status;
}

pq_status pq_result_exporter_next(pq_result_exporter *self, struct ArrowArray *out,
                                  pq_error *error) {
  pq_context *context = &self->context;
  bool is_on_gpu = self->device.operators != NULL;
  __atomic_store_n(&context->caller, pthread_self(), __ATOMIC_RELAXED);
  pq_status status = pq_context_check(context, error);
  if (status == PQ_OK && !self->waiting && !self->has_read_all)
    status = read_rows(self, !is_on_gpu, &self->waiting, error);
  if (status != PQ_OK || !self->waiting) return status;

  pq_account *account = is_on_gpu ? &context->on_gpu : &context->on_host;
  pq_record record = {.columns = self->columns, .column_count = self->request.column_count};
  status = make_record(self, &record, error);
  if (status == PQ_OK) status = check_fit(self, error);
  if (status == PQ_OK) status = hand_over(self, &record, account, out, error);
  pq_buffer_give(account, &record.buffer);
  pq_context_settle(context);
  return status;
}

void pq_result_exporter_count(const pq_result_exporter *self, pq_stats *stats) {
  stats->rows_returned = self->row_count;
  pq_work_add(&stats->work, &self->device.work);
}

/* ---- Opening and closing */

static pq_status attach_gpu(pq_result_exporter *self, pq_error *error) {
  pq_gpu_request request = {.index = self->request.settings->gpu,
                            .piece_size = 1, /* it decodes nothing */
                            .host = &self->context.host};
  pq_backend *backend = NULL;
  pq_status status = pq_gpu_backend(&request, &backend, error);
  if (status != PQ_OK) return status;
  pq_device_attach(&self->device, backend->operators, request.index, self->request.gpu_memory);
  backend->close(backend);
  self->batch_size = PQ_MIN(self->batch_size, self->request.gpu_memory / BUDGET_SHARE);
  return PQ_OK;
}

pq_status pq_result_exporter_open(const pq_result_request *request, pq_result_exporter **out,
                                  pq_error *error) {
  const pq_settings *settings = request->settings;
  uint32_t width = request->column_count;
  pq_result_exporter *self = *out = pq_calloc(1, sizeof *self + width * sizeof *self->columns);
  if (!self) return pq_no_memory(error);
  self->request = *request;
  pq_context_init(&self->context, settings->host_memory, settings->gpu_memory, settings->threads,
                  &request->watch);
  self->device.context = &self->context;
  pthread_mutex_init(&self->device.lock, NULL);
  self->batch_size = PQ_MIN(settings->host_memory / BUDGET_SHARE, MOST_BATCH_SIZE);
  pq_status status = request->gpu_memory > 0 ? attach_gpu(self, error) : PQ_OK;
  if (status != PQ_OK || request->next_chunks) return status;
  size_t size = PQ_MIN(self->batch_size, MOST_PACKED_SIZE);
  size_t rows = PQ_MIN(size / ((size_t)width * PQ_BUILDER_CELL_SIZE) + 1, MOST_PACKED_ROWS);
  return pq_builder_open(&self->packer, &self->context, width, (uint32_t)rows, size, error);
}

void pq_result_exporter_close(pq_result_exporter *self) {
  if (!self) return;
  pq_chunks_free(self->waiting);
  pq_builder_close(&self->packer);
  pq_context_settle(&self->context);
  pthread_mutex_destroy(&self->device.lock);
  pq_free(self);
}
