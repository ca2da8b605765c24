#include "arrow/stream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "value/utf8.h"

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
    case PQ_STOPPED:
      return ECANCELED;
    default: /* a code below 0 is SQLite's */
      return error->system_code < 0 ? EINVAL : error->system_code ? error->system_code : EIO;
  }
}

int pq_stream_report(pq_status status, const pq_error *error, char *message, size_t message_size) {
  if (message) (void)snprintf(message, message_size, "%s", status == PQ_OK ? "" : error->message);
  return errno_of(status, error);
}

pq_status pq_stream_choose_device(pq_device device, int index, pq_gpu_info *out, pq_error *error) {
  *out = (pq_gpu_info){.error = "device=cpu"};
  if (device == PQ_DEVICE_AUTO) pq_gpu_verify(index);
  if (device != PQ_DEVICE_CPU) pq_gpu_describe(index, out);
  if (device != PQ_DEVICE_GPU || !out->error[0]) return PQ_OK;
  return pq_fail(error, PQ_GPU, "device=gpu, but no GPU can be used: %s", out->error);
}

static int get_next(pq_stream *self, struct ArrowArray *out) {
  *out = (struct ArrowArray){0};
  if (self->failure == PQ_OK) self->failure = self->next(self, out, &self->error);
  return errno_of(self->failure, &self->error);
}

static int get_schema(pq_stream *self, struct ArrowSchema *out) {
  const pq_arrow_field *root = NULL;
  pq_status status = self->schema(self, &root, &self->error);
  *out = (struct ArrowSchema){0};
  if (status != PQ_OK) self->failure = status;
  if (status == PQ_OK) status = pq_field_export(root, out, &self->error);
  return errno_of(status, &self->error);
}

/* Arrow asks for UTF-8, which a path or a column's name need not be. */
static const char *get_last_error(pq_stream *self) {
  const char *text = self->error.message;
  pq_utf8_mend((const uint8_t *)text, strlen(text) + 1, (uint8_t *)self->message);
  return *text ? self->message : NULL;
}

static void close_source(pq_stream *self) { self->close(self); }

static const char *get_stats(pq_stream *self) { return self->stats(self); }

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
  close_source(stream->private_data);
  stream->release = NULL;
}

void pq_stream_export(pq_stream *self, struct ArrowArrayStream *out) {
  if (!out) return;
  *out = (struct ArrowArrayStream){host_schema, host_next, host_error, self ? host_release : NULL,
                                   self};
}

const char *parquet_gpu_arrow_stats(struct ArrowArrayStream *stream) {
  return stream && stream->release == host_release ? get_stats(stream->private_data) : NULL;
}

/* ---- The device stream */

static int device_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *out) {
  return get_schema(stream->private_data, out);
}

static int device_next(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *out) {
  *out = (struct ArrowDeviceArray){.device_id = -1, .device_type = stream->device_type};
  int result = get_next(stream->private_data, &out->array);
  pq_backing *backing = out->array.release ? pq_tree_backing(&out->array) : NULL;
  if (backing && backing->event) {
    out->device_id = backing->gpu;
    out->sync_event = (void *)&backing->event;
  }
  return result;
}

static const char *device_error(struct ArrowDeviceArrayStream *stream) {
  return get_last_error(stream->private_data);
}

static void device_release(struct ArrowDeviceArrayStream *stream) {
  close_source(stream->private_data);
  stream->release = NULL;
}

void pq_stream_export_device(pq_stream *self, struct ArrowDeviceArrayStream *out) {
  if (!out) return;
  ArrowDeviceType type = self && self->is_on_gpu ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU;
  *out = (struct ArrowDeviceArrayStream){
      type, device_schema, device_next, device_error, self ? device_release : NULL, self};
}

const char *parquet_gpu_arrow_device_stats(struct ArrowDeviceArrayStream *stream) {
  return stream && stream->release == device_release ? get_stats(stream->private_data) : NULL;
}
