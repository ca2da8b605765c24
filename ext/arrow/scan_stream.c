/* The stream of a scan. The scan starts at the first get_next, so that asking for the schema reads
 * only a footer. */
#include "arrow/scan_stream.h"

#include "arrow/export.h"
#include "base/memory.h"
#include "base/turns.h"
#include "scan/runtime.h"
#include "scan/scan.h"
#include "scan/survey.h"

typedef struct reader {
  pq_stream base;
  pq_exporter exporter;
  pq_settings settings;
  pq_shard_step *step; /* may be NULL */
  pq_table *table;
  pq_scan *scan;
  pq_records *records; /* those being handed out */
  bool has_started, has_ended;
  unsigned fork_count; /* when it started */
  pq_stats stats; /* rows_returned is kept up to date; the rest is set once the scan is closed */
  char json[PQ_STATS_JSON_SIZE];
} reader;

static void read_stats(reader *self) {
  uint64_t returned = self->stats.rows_returned;
  if (self->scan) pq_scan_stats(self->scan, &self->stats);
  self->stats.rows_returned = returned;
}

static void end_scan(reader *self) {
  read_stats(self);
  pq_turns_abstain(true);
  pq_scan_close(self->scan);
  pq_turns_abstain(false);
  self->scan = NULL;
  self->has_ended = true;
}

static void close_reader(pq_stream *base) {
  reader *self = (reader *)base;
  pq_records_free(self->records);
  end_scan(self);
  if (self->has_started) pq_runtime_linger();
  pq_runtime_release();
  pq_arena_free(&self->exporter.arena);
  pq_table_close(self->table);
  pq_settings_free(&self->settings);
  pq_free(self);
}

static pq_status start_scan(reader *self, pq_error *error) {
  uint32_t count = self->exporter.root.child_count;
  uint32_t *columns = pq_calloc(count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < count; i++) columns[i] = i;
  pq_scan_request request = {.table = self->table,
                             .settings = self->settings,
                             .columns = columns,
                             .column_count = count,
                             .sink = &self->exporter.sink};
  if (self->step) {
    request.first_file = self->step->first_file;
    request.end_file = self->step->end_file;
  }
  pq_status status = pq_scan_open(&request, &self->scan, error);
  pq_free(columns);
  self->has_started = true;
  self->fork_count = pq_fork_count();
  return status;
}

static pq_status next_records(reader *self, pq_error *error) {
  pq_batch *batch = NULL;
  pq_records_free(self->records);
  self->records = NULL;
  pq_turns_abstain(true);
  pq_status status = self->has_started ? PQ_OK : start_scan(self, error);
  if (status == PQ_OK) status = pq_scan_next_batch(self->scan, &batch, error);
  pq_turns_abstain(false);
  if (batch) {
    self->records = pq_records_take(batch);
  } else {
    end_scan(self);
  }
  return status;
}

static pq_status next(pq_stream *base, struct ArrowArray *out, pq_error *error) {
  reader *self = (reader *)base;
  bool has_record = self->records && self->records->next < self->records->count &&
                    self->fork_count == pq_fork_count();
  pq_status status = self->has_ended || has_record ? PQ_OK : next_records(self, error);
  if (self->records) *out = self->records->items[self->records->next++];
  self->stats.rows_returned += (uint64_t)out->length;
  return status;
}

static pq_status schema(pq_stream *base, const pq_arrow_field **out, pq_error *error) {
  (void)error;
  *out = &((reader *)base)->exporter.root;
  return PQ_OK;
}

static const char *stats(pq_stream *base) {
  reader *self = (reader *)base;
  read_stats(self);
  pq_stats_to_json(self->has_started ? &self->stats : NULL, self->json);
  return self->json;
}

static pq_status choose_device(reader *self, pq_error *error) {
  pq_options *options = &self->table->options;
  pq_gpu_info gpu;
  pq_status status =
      pq_stream_choose_device(options->has_device ? options->device : self->settings.device,
                              self->settings.gpu, &gpu, error);
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", self->table->path);
  self->base.is_on_gpu = !gpu.error[0];
  options->has_device = true;
  options->device = self->base.is_on_gpu ? PQ_DEVICE_GPU : PQ_DEVICE_CPU;
  return status;
}

static pq_status set_up(reader *self, const char *path, const char *text, bool wants_gpu,
                        pq_error *error) {
  pq_options options = {0};
  self->base = (pq_stream){.schema = schema, .next = next, .stats = stats, .close = close_reader};
  pq_status status = pq_settings_init(&self->settings, error);
  if (status == PQ_OK && self->step)
    status = pq_shard_step_start(self->step, &self->settings, error);
  if (status == PQ_OK && text) status = pq_options_parse(text, &options, error);
  if (status == PQ_OK) {
    status = pq_table_open(path, &options, &self->settings, &(pq_watch){0}, &self->table, error);
  }
  pq_options_free(&options);
  if (status == PQ_OK) status = pq_exporter_describe(&self->exporter, self->table, error);
  if (status == PQ_OK && self->step && self->step->kind == PQ_STEP_PLAN)
    status = pq_shard_step_plan_scan(self->step, self->table, error);
  if (status == PQ_OK && wants_gpu) status = choose_device(self, error);
  self->exporter.sink = pq_export_sink(self->base.is_on_gpu);
  return status;
}

int pq_scan_stream_open(const char *path, const char *options, pq_shard_step *step, bool wants_gpu,
                        pq_stream **out, char *message, size_t message_size) {
  pq_error error = {0};
  pq_status status = PQ_OK;
  reader *self = NULL;
  if (!path || !out) {
    status = pq_fail(&error, PQ_INVALID, "the %s is NULL", path ? "stream" : "path");
  } else if ((self = pq_calloc(1, sizeof *self)) == NULL) {
    status = pq_no_memory(&error);
  } else {
    self->step = step;
    pq_runtime_hold();
    pq_turns_abstain(true);
    status = set_up(self, path, options, wants_gpu, &error);
    pq_turns_abstain(false);
    if (status != PQ_OK) close_reader(&self->base);
  }
  if (out) *out = status == PQ_OK ? &self->base : NULL;
  return pq_stream_report(status, &error, message, message_size);
}

int parquet_gpu_arrow_stream(const char *path, const char *options, struct ArrowArrayStream *out,
                             char *error, size_t error_size) {
  pq_stream *self = NULL;
  int result =
      pq_scan_stream_open(path, options, NULL, false, out ? &self : NULL, error, error_size);
  pq_stream_export(self, out);
  return result;
}

int parquet_gpu_arrow_device_stream(const char *path, const char *options,
                                    struct ArrowDeviceArrayStream *out, char *error,
                                    size_t error_size) {
  pq_stream *self = NULL;
  int result =
      pq_scan_stream_open(path, options, NULL, true, out ? &self : NULL, error, error_size);
  pq_stream_export_device(self, out);
  return result;
}
