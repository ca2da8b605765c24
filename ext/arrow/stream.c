/* Arrow's C stream and C device stream over a scan. The scan starts at the first get_next, so that
 * asking for the schema reads only a footer. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arrow/export.h"
#include "base/memory.h"
#include "base/turns.h"
#include "scan/runtime.h"
#include "scan/scan.h"
#include "scan/survey.h"
#include "value/utf8.h"

typedef struct reader {
  pq_exporter exporter;
  pq_settings settings;
  pq_table *table;
  pq_scan *scan;
  pq_records *records; /* those being handed out */
  bool has_started, has_ended;
  unsigned fork_count; /* when it started */
  pq_stats stats;    /* rows_returned is kept up to date; the rest is set once the scan is closed */
  pq_status failure; /* once get_next has failed, it gives this every time */
  pq_error error;
  char message[3 * sizeof((pq_error *)0)->message]; /* the error's, as UTF-8 */
  char json[PQ_STATS_JSON_SIZE];
} reader;

static int errno_of(pq_status status, const pq_error *error) {
  switch (status) {
    case PQ_OK:
      return 0;
    case PQ_NO_MEMORY:
      return ENOMEM;
    case PQ_INVALID:
    case PQ_CORRUPT:
      return EINVAL;
    case PQ_UNSUPPORTED:
      return ENOSYS;
    case PQ_TOO_BIG:
      return EOVERFLOW;
    case PQ_GPU:
      return ENODEV;
    default:
      return error->system_code ? error->system_code : EIO;
  }
}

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

static void close_reader(reader *self) {
  pq_records_free(self->records);
  end_scan(self);
  if (self->has_started) pq_runtime_linger();
  pq_runtime_release();
  pq_arena_free(&self->exporter.arena);
  pq_table_close(self->table);
  pq_settings_free(&self->settings);
  pq_free(self);
}

/* An Arrow device stream has one device type, so device=auto is decided here for the whole
 * stream. */
static pq_status choose_device(reader *self, bool *out, pq_error *error) {
  pq_options *options = &self->table->options;
  pq_device device = options->has_device ? options->device : self->settings.device;
  pq_gpu_info gpu = {0};
  if (device == PQ_DEVICE_AUTO) pq_gpu_verify(self->settings.gpu);
  if (device != PQ_DEVICE_CPU) pq_gpu_describe(self->settings.gpu, &gpu);
  if (device == PQ_DEVICE_GPU && gpu.error[0]) {
    return pq_fail(error, PQ_GPU, "%s: device=gpu, but no GPU can be used: %s", self->table->path,
                   gpu.error);
  }
  *out = device != PQ_DEVICE_CPU && !gpu.error[0];
  options->has_device = true;
  options->device = *out ? PQ_DEVICE_GPU : PQ_DEVICE_CPU;
  return PQ_OK;
}

static pq_status set_up(reader *self, const char *path, const char *text, bool wants_gpu,
                        pq_error *error) {
  pq_options options = {0};
  bool stays_on_gpu = false;
  pq_status status = pq_settings_init(&self->settings, error);
  if (status == PQ_OK && text) status = pq_options_parse(text, &options, error);
  if (status == PQ_OK) {
    status = pq_table_open(path, &options, &self->settings, &(pq_watch){0}, &self->table, error);
  }
  pq_options_free(&options);
  if (status == PQ_OK) status = pq_exporter_describe(&self->exporter, self->table, error);
  if (status == PQ_OK && wants_gpu) status = choose_device(self, &stays_on_gpu, error);
  self->exporter.sink = pq_export_sink(stays_on_gpu);
  return status;
}

/* *out is NULL after a failure. With no `out`, the caller has given no stream. */
static int open_reader(const char *path, const char *options, bool wants_gpu, reader **out,
                       char *message, size_t message_size) {
  pq_error error = {0};
  pq_status status = PQ_OK;
  if (!path || !out) {
    status = pq_fail(&error, PQ_INVALID, "the %s is NULL", path ? "stream" : "path");
  } else if ((*out = pq_calloc(1, sizeof **out)) == NULL) {
    status = pq_no_memory(&error);
  } else {
    pq_runtime_hold();
    pq_turns_abstain(true);
    status = set_up(*out, path, options, wants_gpu, &error);
    pq_turns_abstain(false);
    if (status != PQ_OK) close_reader(*out);
  }
  if (status != PQ_OK && out) *out = NULL;
  if (message) (void)snprintf(message, message_size, "%s", status == PQ_OK ? "" : error.message);
  return errno_of(status, &error);
}

static pq_status start_scan(reader *self) {
  uint32_t count = self->exporter.root.child_count;
  uint32_t *columns = pq_calloc(count, sizeof *columns);
  if (!columns) return pq_no_memory(&self->error);
  for (uint32_t i = 0; i < count; i++) columns[i] = i;
  pq_scan_request request = {.table = self->table,
                             .settings = self->settings,
                             .columns = columns,
                             .column_count = count,
                             .sink = &self->exporter.sink};
  pq_status status = pq_scan_open(&request, &self->scan, &self->error);
  pq_free(columns);
  self->has_started = true;
  self->fork_count = pq_fork_count();
  return status;
}

static pq_status next_records(reader *self) {
  pq_batch *batch = NULL;
  pq_records_free(self->records);
  self->records = NULL;
  pq_turns_abstain(true);
  pq_status status = self->has_started ? PQ_OK : start_scan(self);
  if (status == PQ_OK) status = pq_scan_next_batch(self->scan, &batch, &self->error);
  pq_turns_abstain(false);
  if (batch) {
    self->records = pq_records_take(batch);
  } else {
    end_scan(self);
  }
  return status;
}

static int get_next(reader *self, struct ArrowArray *out) {
  *out = (struct ArrowArray){0};
  bool has_record = self->records && self->records->next < self->records->count &&
                    self->fork_count == pq_fork_count();
  if (!self->has_ended && !has_record) self->failure = next_records(self);
  if (self->records) *out = self->records->items[self->records->next++];
  self->stats.rows_returned += (uint64_t)out->length;
  return errno_of(self->failure, &self->error);
}

static int get_schema(reader *self, struct ArrowSchema *out) {
  return errno_of(pq_field_export(&self->exporter.root, out, &self->error), &self->error);
}

/* Arrow asks for UTF-8, which a path or a column's name need not be. */
static const char *get_last_error(reader *self) {
  const char *text = self->error.message;
  pq_utf8_mend((const uint8_t *)text, strlen(text) + 1, (uint8_t *)self->message);
  return *text ? self->message : NULL;
}

static const char *get_stats(reader *self) {
  read_stats(self);
  pq_stats_to_json(self->has_started ? &self->stats : NULL, self->json);
  return self->json;
}

/* ---- The host stream */

static int host_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
  return get_schema(stream->private_data, out);
}

static int host_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
  return get_next(stream->private_data, out);
}

static const char *host_error(struct ArrowArrayStream *stream) {
  return get_last_error(stream->private_data);
}

static void host_release(struct ArrowArrayStream *stream) {
  close_reader(stream->private_data);
  stream->release = NULL;
}

int parquet_gpu_arrow_stream(const char *path, const char *options, struct ArrowArrayStream *out,
                             char *error, size_t error_size) {
  reader *self = NULL;
  int result = open_reader(path, options, false, out ? &self : NULL, error, error_size);
  if (out)
    *out = (struct ArrowArrayStream){host_schema, host_next, host_error, self ? host_release : NULL,
                                     self};
  return result;
}

const char *parquet_gpu_arrow_stats(struct ArrowArrayStream *stream) {
  return stream && stream->release == host_release ? get_stats(stream->private_data) : NULL;
}

/* ---- The device stream */

static int device_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *out) {
  return get_schema(stream->private_data, out);
}

static int device_next(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *out) {
  reader *self = stream->private_data;
  *out = (struct ArrowDeviceArray){.device_id = -1, .device_type = stream->device_type};
  int result = get_next(self, &out->array);
  if (self->records && self->records->backing->event) {
    out->device_id = self->records->backing->gpu;
    out->sync_event = (void *)&self->records->backing->event;
  }
  return result;
}

static const char *device_error(struct ArrowDeviceArrayStream *stream) {
  return get_last_error(stream->private_data);
}

static void device_release(struct ArrowDeviceArrayStream *stream) {
  close_reader(stream->private_data);
  stream->release = NULL;
}

int parquet_gpu_arrow_device_stream(const char *path, const char *options,
                                    struct ArrowDeviceArrayStream *out, char *error,
                                    size_t error_size) {
  reader *self = NULL;
  int result = open_reader(path, options, true, out ? &self : NULL, error, error_size);
  ArrowDeviceType type =
      self && self->exporter.sink.stays_on_gpu ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU;
  if (out)
    *out = (struct ArrowDeviceArrayStream){
        type, device_schema, device_next, device_error, self ? device_release : NULL, self};
  return result;
}

const char *parquet_gpu_arrow_device_stats(struct ArrowDeviceArrayStream *stream) {
  return stream && stream->release == device_release ? get_stats(stream->private_data) : NULL;
}
