/* A program that has SQLite compiled in and links libparquet_gpu.a. It prints the rows of the SQL
 * that it is given. It is also valid C++. */
#include <parquet_gpu.h>
#include <sqlite3.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
/* Names that the library uses within itself. They must neither clash with these nor reach them. */
char sqlite3_api = 1, sqlite3_extension_init = 1, pq_malloc = 1, cudaGetDeviceCount = 1;
char ZSTD_decompressDCtx = 1, LZ4_decompress_safe = 1;
#ifdef __cplusplus
}
#endif

static int print_row(void *unused, int count, char **values, char **names) {
  (void)unused, (void)names;
  for (int i = 0; i < count; i++) {
    printf("%s%c", values[i] ? values[i] : "", i + 1 < count ? '|' : '\n');
  }
  return 0;
}

int main(int argc, char **argv) {
  sqlite3 *db = NULL;
  int code = sqlite3_auto_extension((void (*)(void))sqlite3_parquetgpu_init);
  if (code == SQLITE_OK) code = sqlite3_open(":memory:", &db);
  for (int i = 1; code == SQLITE_OK && i < argc; i++) {
    code = sqlite3_exec(db, argv[i], print_row, NULL, NULL);
  }
  if (code != SQLITE_OK) (void)fprintf(stderr, "%s\n", sqlite3_errmsg(db));
  sqlite3_close(db);
  return code != SQLITE_OK;
}
