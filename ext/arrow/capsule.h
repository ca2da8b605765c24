/* What the Python package calls through ctypes. It is exported, but is no public interface.
 * A `void *` result is a new PyCapsule, or NULL with a Python exception set; those calls need the
 * interpreter's lock. */
#ifndef PQ_ARROW_CAPSULE_H
#define PQ_ARROW_CAPSULE_H

#include <stdbool.h>

#include "arrow/scan_stream.h"

typedef struct pq_capsule_source pq_capsule_source;

/* As parquet_gpu_arrow_stream() or its device form. `step` may be NULL. The caller closes *out. */
PARQUET_GPU_API int pq_capsule_open(const char *path, const char *options, pq_shard_step *step,
                                    bool on_device, pq_capsule_source **out, char *error,
                                    size_t error_size);

PARQUET_GPU_API void pq_capsule_free_step(pq_shard_step *step);

/* For the extension's own use: likewise over a stream, which this takes over. */
pq_status pq_capsule_adopt(pq_stream *stream, bool on_device, pq_capsule_source **out,
                           pq_error *error);

/* Hand the stream over, once. It then lives until its consumer or its capsule releases it. */
PARQUET_GPU_API void *pq_capsule_stream(pq_capsule_source *source);

/* The schema of a host stream that has not been handed over. */
PARQUET_GPU_API void *pq_capsule_schema(pq_capsule_source *source);

/* Copy the statistics as snprintf() would, from any thread, before or after the stream's release.
 * Gives 0 if memory ran out. */
PARQUET_GPU_API size_t pq_capsule_stats(pq_capsule_source *source, char *text, size_t size);

/* `source` may be NULL. */
PARQUET_GPU_API void pq_capsule_close(pq_capsule_source *source);

/* See base/ctrl_c.h. */
PARQUET_GPU_API void pq_capsule_listen(void);
PARQUET_GPU_API void pq_capsule_guard(bool is_on);

/* Python mistakes a parquet_gpu.so in the working directory for the package, and then calls this,
 * which tells the user so. */
PARQUET_GPU_API void *PyInit_parquet_gpu(void);

#endif
