/* The public C interface of parquet_gpu. To give every new connection the extension:
 *
 *   sqlite3_auto_extension((void (*)(void))sqlite3_parquetgpu_init); */
#ifndef PARQUET_GPU_H
#define PARQUET_GPU_H

#define PARQUET_GPU_VERSION "0.1.0"
#define PARQUET_GPU_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct sqlite3;
struct sqlite3_api_routines;

/* The SQLite entry point, for sqlite3_load_extension() or sqlite3_auto_extension() to call.
 * It starts no thread and does not touch the GPU. A second call keeps the connection's settings. */
PARQUET_GPU_API int sqlite3_parquetgpu_init(struct sqlite3 *db, char **error,
                                            const struct sqlite3_api_routines *api);

#ifdef __cplusplus
}
#endif
#endif
