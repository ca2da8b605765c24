/* The public C interface of parquet_gpu. To give every new connection the extension:
 *
 *   sqlite3_auto_extension((void (*)(void))sqlite3_parquetgpu_init);
 *
 * The two Arrow calls need no connection. */
#ifndef PARQUET_GPU_H
#define PARQUET_GPU_H

#include <stddef.h>
#include <stdint.h>

#define PARQUET_GPU_VERSION "0.1.0"
#define PARQUET_GPU_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's C interfaces, under the guards that let every project declare them. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format;
  const char *name;
  const char *metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema **children;
  struct ArrowSchema *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void **buffers;
  struct ArrowArray **children;
  struct ArrowArray *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
  int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
  const char *(*get_last_error)(struct ArrowArrayStream *);
  void (*release)(struct ArrowArrayStream *);
  void *private_data;
};
#endif

#ifndef ARROW_C_DEVICE_DATA_INTERFACE
#define ARROW_C_DEVICE_DATA_INTERFACE

typedef int32_t ArrowDeviceType;

/* All of them, since a header included after this one would leave them out. */
#define ARROW_DEVICE_CPU 1
#define ARROW_DEVICE_CUDA 2
#define ARROW_DEVICE_CUDA_HOST 3
#define ARROW_DEVICE_OPENCL 4
#define ARROW_DEVICE_VULKAN 7
#define ARROW_DEVICE_METAL 8
#define ARROW_DEVICE_VPI 9
#define ARROW_DEVICE_ROCM 10
#define ARROW_DEVICE_ROCM_HOST 11
#define ARROW_DEVICE_EXT_DEV 12
#define ARROW_DEVICE_CUDA_MANAGED 13
#define ARROW_DEVICE_ONEAPI 14
#define ARROW_DEVICE_WEBGPU 15
#define ARROW_DEVICE_HEXAGON 16

struct ArrowDeviceArray {
  struct ArrowArray array;
  int64_t device_id;
  ArrowDeviceType device_type;
  void *sync_event;
  int64_t reserved[3];
};
#endif

#ifndef ARROW_C_DEVICE_STREAM_INTERFACE
#define ARROW_C_DEVICE_STREAM_INTERFACE

struct ArrowDeviceArrayStream {
  ArrowDeviceType device_type;
  int (*get_schema)(struct ArrowDeviceArrayStream *, struct ArrowSchema *out);
  int (*get_next)(struct ArrowDeviceArrayStream *, struct ArrowDeviceArray *out);
  const char *(*get_last_error)(struct ArrowDeviceArrayStream *);
  void (*release)(struct ArrowDeviceArrayStream *);
  void *private_data;
};
#endif

struct sqlite3;
struct sqlite3_api_routines;

/* The SQLite entry point, for sqlite3_load_extension() or sqlite3_auto_extension() to call.
 * It starts no thread and does not touch the GPU. A second call keeps the connection's settings. */
PARQUET_GPU_API int sqlite3_parquetgpu_init(struct sqlite3 *db, char **error,
                                            const struct sqlite3_api_routines *api);

/* Read a file, a folder or a glob as record batches in host memory. `options` are those of a table,
 * or NULL; settings come from the environment. Gives 0, or an errno value with out->release NULL
 * and the message in `error`, which may be NULL.
 *
 * The caller releases *out. Each batch owns its buffers: it may outlive the stream, and be released
 * in any order and on any thread. */
PARQUET_GPU_API int parquet_gpu_arrow_stream(const char *path, const char *options,
                                             struct ArrowArrayStream *out, char *error,
                                             size_t error_size);

/* The same, but the batches stay on the GPU, each with a `cudaEvent_t *` as its sync_event. With
 * device=cpu, or device=auto and no GPU, out->device_type is ARROW_DEVICE_CPU instead. */
PARQUET_GPU_API int parquet_gpu_arrow_device_stream(const char *path, const char *options,
                                                    struct ArrowDeviceArrayStream *out, char *error,
                                                    size_t error_size);

/* The JSON of parquet_gpu_stats() for a stream from one of the two calls above that has not been
 * released. It is valid until the next call on the stream; NULL for any other stream. */
PARQUET_GPU_API const char *parquet_gpu_arrow_stats(struct ArrowArrayStream *stream);
PARQUET_GPU_API const char *parquet_gpu_arrow_device_stats(struct ArrowDeviceArrayStream *stream);

#ifdef __cplusplus
}
#endif
#endif
