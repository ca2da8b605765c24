/* Arrow's C stream and C device stream, over any source of record batches. */
#ifndef PQ_ARROW_STREAM_H
#define PQ_ARROW_STREAM_H

#include "arrow/field.h"
#include "arrow/tree.h"
#include "backend.h"
#include "catalog/settings.h"

/* Each kind of source starts with this, and sets the first five. */
typedef struct pq_stream {
  /* A struct of the columns, which lasts as long as the source. */
  pq_status (*schema)(struct pq_stream *self, const pq_arrow_field **out, pq_error *error);

  /* *out stays zeros at the end and after a failure. This is not called again after the latter. */
  pq_status (*next)(struct pq_stream *self, struct ArrowArray *out, pq_error *error);
  const char *(*stats)(struct pq_stream *self); /* JSON; NULL if memory is short */
  void (*close)(struct pq_stream *self);
  bool is_on_gpu;

  pq_status failure; /* once get_next has failed, it gives this every time */
  pq_error error;
  char message[3 * sizeof((pq_error *)0)->message]; /* the error's, as UTF-8 */
} pq_stream;

/* *out takes over the source. With NULL it becomes a released stream. `out` may be NULL too. */
void pq_stream_export(pq_stream *self, struct ArrowArrayStream *out);
void pq_stream_export_device(pq_stream *self, struct ArrowDeviceArrayStream *out);

/* What a call that opens a stream gives: an errno value, and the message if `message` is not NULL.
 */
int pq_stream_report(pq_status status, const pq_error *error, char *message, size_t message_size);

/* A device stream has one device type, so device=auto is decided here for the whole stream.
 * out->error is empty if that is the GPU. */
pq_status pq_stream_choose_device(pq_device device, int index, pq_gpu_info *out, pq_error *error);

#endif
