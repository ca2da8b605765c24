/* The public C interface of parquet_gpu. To give every new connection the extension:
 *
 *   sqlite3_auto_extension((void (*)(void))sqlite3_parquetgpu_init);
 *
 * The Arrow streams of files need no connection. */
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
struct sqlite3_stmt;

/* The SQLite entry point, for sqlite3_load_extension() or sqlite3_auto_extension() to call.
 * It starts no thread and does not touch the GPU. A second call keeps the connection's settings. */
PARQUET_GPU_API int sqlite3_parquetgpu_init(struct sqlite3 *db, char **error,
                                            const struct sqlite3_api_routines *api);

/* As sqlite3_prepare_v3(), but the statement runs on the query engine where that is faster. Use
 * SQLite's own calls on *out. On a connection that has not loaded the extension it is just
 * sqlite3_prepare_v3(), and until some connection has, it gives SQLITE_MISUSE. */
PARQUET_GPU_API int parquet_gpu_prepare(struct sqlite3 *db, const char *sql, int size,
                                        unsigned flags, struct sqlite3_stmt **out,
                                        const char **tail);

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

/* The value of a parameter. */
typedef struct parquet_gpu_parameter {
  const char *name; /* without its `:`, `@` or `$`; NULL if values are given by their places */
  int type;         /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL */
  int64_t integer;
  double real;
  const void *bytes; /* of a blob, or of a text in UTF-8 */
  size_t size;
} parquet_gpu_parameter;

/* Only `sql` must be set. */
typedef struct parquet_gpu_select {
  const char *sql;
  const char *options; /* for the paths that it names, as in parquet_gpu_query */
  const parquet_gpu_parameter *parameters;
  size_t parameter_count;
} parquet_gpu_select;

/* Run a SELECT, and give its result as the two calls above give a file. *select is copied. `db` has
 * loaded the extension, and the stream uses it as a statement would, until its last batch, a
 * failure or its release. With NULL, the stream opens a connection of its own; some other one must
 * have loaded the extension before. */
PARQUET_GPU_API int parquet_gpu_arrow_query(struct sqlite3 *db, const parquet_gpu_select *select,
                                            struct ArrowArrayStream *out, char *error,
                                            size_t error_size);
PARQUET_GPU_API int parquet_gpu_arrow_device_query(struct sqlite3 *db,
                                                   const parquet_gpu_select *select,
                                                   struct ArrowDeviceArrayStream *out, char *error,
                                                   size_t error_size);

/* The JSON of parquet_gpu_stats() for a stream from one of the calls above that has not been
 * released. It is valid until the next call on the stream; NULL for any other stream. */
PARQUET_GPU_API const char *parquet_gpu_arrow_stats(struct ArrowArrayStream *stream);
PARQUET_GPU_API const char *parquet_gpu_arrow_device_stats(struct ArrowDeviceArrayStream *stream);

#ifdef __cplusplus
}
#endif
#endif
