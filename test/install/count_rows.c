/* A program with no SQLite. It counts the rows of a path through the Arrow stream. */
#include <inttypes.h>
#include <parquet_gpu.h>
#include <stdio.h>

int main(int argc, char **argv) {
  struct ArrowArrayStream stream;
  char error[512] = "usage: count_rows PATH [OPTIONS]";
  if (argc < 2 || parquet_gpu_arrow_stream(argv[1], argv[2], &stream, error, sizeof error) != 0) {
    (void)fprintf(stderr, "%s\n", error);
    return 1;
  }
  struct ArrowArray batch;
  int64_t rows = 0;
  int code = 0;
  while ((code = stream.get_next(&stream, &batch)) == 0 && batch.release) {
    rows += batch.length;
    batch.release(&batch);
  }
  if (code == 0) {
    printf("%" PRId64 "\n", rows);
  } else {
    (void)fprintf(stderr, "%s\n", stream.get_last_error(&stream));
  }
  stream.release(&stream);
  return code != 0;
}
