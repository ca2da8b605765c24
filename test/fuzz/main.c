/* One libFuzzer program for all targets: `fuzzer --target=NAME [OPTION...] [FOLDER...]`.
 * With no target it lists them. */
#include <sqlite3.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define TARGET(name) \
  { #name, fuzz_##name }
static const struct {
  const char *name;
  fuzz_target *run;
} targets[] = {
    TARGET(footer),        TARGET(page_header), TARGET(page_index),    TARGET(bloom),
    TARGET(arrow_schema),  TARGET(levels),      TARGET(plain),         TARGET(dictionary),
    TARGET(rle),           TARGET(delta),       TARGET(delta_lengths), TARGET(delta_strings),
    TARGET(stream_split),  TARGET(alp),         TARGET(fsst),          TARGET(variant),
    TARGET(file),          TARGET(snappy),      TARGET(zstd),          TARGET(lz4),
    TARGET(options),       TARGET(settings),    TARGET(paths),         TARGET(locator),
    TARGET(statement),     TARGET(syntax),      TARGET(plan),          TARGET(url_parts),
    TARGET(regex_literal), TARGET(json_path),   TARGET(http_head),     TARGET(s3_xml),
    TARGET(key_pattern),   TARGET(aws_profile),
};

static fuzz_target *chosen;
static unsigned long long accepted;

static void report(void) { fprintf(stderr, "stat::accepted: %llu\n", accepted); }

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  static const char flag[] = "--target=";
  const char *first = *count > 1 ? (*arguments)[1] : "";
  const char *name = strncmp(first, flag, strlen(flag)) == 0 ? first + strlen(flag) : "";
  for (size_t i = 0; i < PQ_COUNT(targets); i++) {
    if (!*name) puts(targets[i].name);
    if (strcmp(name, targets[i].name) == 0) chosen = targets[i].run;
  }
  if (!*name) exit(0);
  REQUIRE(chosen);
  REQUIRE(setenv("PARQUET_GPU_LIBCURL", "/dev/null", 1) == 0); /* no input makes a request */
  REQUIRE(setenv("PARQUET_GPU_POOL", "off", 1) == 0 && atexit(report) == 0);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  accepted += chosen((pq_bytes){data, size});
  return 0;
}

pq_bytes fuzz_take(pq_bytes *input, size_t size) {
  pq_bytes front = {input->data, PQ_MIN(size, input->size)};
  *input = (pq_bytes){input->data + front.size, input->size - front.size};
  return front;
}

uint32_t fuzz_take_number(pq_bytes *input, size_t size) {
  pq_bytes bytes = fuzz_take(input, size);
  uint32_t number = 0;
  memcpy(&number, bytes.data, bytes.size);
  return number;
}

void *fuzz_copy(pq_bytes bytes, size_t padding) {
  void *copy = calloc(PQ_MAX(bytes.size + padding, 1), 1);
  REQUIRE(copy);
  return memcpy(copy, bytes.data, bytes.size);
}

char *fuzz_take_text(pq_bytes *input) {
  char *text = fuzz_copy(fuzz_take(input, strnlen((const char *)input->data, input->size)), 1);
  fuzz_take(input, 1);
  return text;
}

void fuzz_touch(const void *bytes, size_t size) {
  static uint8_t sink[4096];
  for (size_t done = 0; done < size; done += sizeof sink) {
    memcpy(sink, (const uint8_t *)bytes + done, PQ_MIN(size - done, sizeof sink));
    __asm__ volatile("" : : "r"(sink) : "memory"); /* so that the copy is made */
  }
}

const char *fuzz_store(pq_bytes bytes) {
  static int descriptor = -1;
  static char path[32];
  if (descriptor < 0) {
    descriptor = memfd_create("fuzz", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  }
  REQUIRE(pwrite(descriptor, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
  REQUIRE(ftruncate(descriptor, (off_t)bytes.size) == 0);
  return path;
}

bool fuzz_succeeded(pq_status status, const pq_error *error) {
  REQUIRE(status == PQ_OK || error->message[0]);
  REQUIRE(status != PQ_SPLIT && status != PQ_FOR_HOST);
  return status == PQ_OK;
}

sqlite3 *fuzz_sqlite(void) {
  static sqlite3 *connection;
  if (!connection) REQUIRE(sqlite3_open(":memory:", &connection) == SQLITE_OK);
  return connection;
}
