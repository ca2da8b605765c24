/* Times the decoding of many one-column tables into arrays, in one process.
 *
 *   decode_cases auto|gpu|cpu RUNS
 *
 * Each line of input is `WHOLE URL STEP PATH`. With WHOLE 1 the table is one job, whose arrays stay
 * on the device; with URL 1 its column, a, is percent-decoded. The answer is one line: a message,
 * or JSON with each run, and the checksum of one more run over every STEPth row of a row group. */
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "scan/batch/batcher.h"
#include "scan/runtime.h"
#include "scan/survey.h"
#include "timed_run.h"

enum { MOST_RUNS = 1000 };
#define WHOLE_BUDGET ((uint64_t)16 << 30)

typedef struct checker {
  pq_sink sink;
  uint64_t step; /* 0 for no checksum */
  uint64_t checksum;
} checker;

static bool is_whole;

/* The linker's --wrap sends the pipeline's calls of pq_batcher_fill() through fill_as_asked(). */
__typeof__(pq_batcher_fill) fill_batch __asm__("__real_pq_batcher_fill");
__typeof__(pq_batcher_fill) fill_as_asked __asm__("__wrap_pq_batcher_fill");

pq_status fill_as_asked(pq_batcher *batcher, const pq_batch_size *size,
                        const pq_column_chunk_tools *tools, pq_batch *batch, pq_error *error) {
  if (!is_whole) return fill_batch(batcher, size, tools, batch, error);
  pq_batch_size all = {.target = {WHOLE_BUDGET, WHOLE_BUDGET}, .stretch = 1, .budget = 1};
  pq_status status;
  uint32_t before;
  do { /* one call takes only a few files */
    before = batch->segment_count;
    status = fill_batch(batcher, &all, tools, batch, error);
  } while (status == PQ_OK && batch->segment_count > before);
  return status;
}

/* Extend `crc` by one row's values in one leaf, but for nulls. */
static uint32_t add_row(uint32_t crc, const pq_job *job, uint32_t index, uint32_t row) {
  const pq_leaf *leaf = &job->plan.leaves[index];
  const pq_array *array = &job->arrays[index];
  uint32_t first = row;
  uint32_t end = row + 1;
  for (uint32_t i = 0; i < leaf->max_definition; i++) {
    if (!job->plan.levels[leaf->first_level + i].is_repeated) continue;
    const uint32_t *offsets = array->levels[i];
    first = offsets[first];
    end = offsets[end];
  }
  for (size_t slot = first; slot < end; slot++) {
    if (!pq_bit_is_set(array->validity, slot)) continue;
    uint32_t size = leaf->width;
    const uint8_t *bytes = size ? array->values + slot * size : pq_array_string(array, slot, &size);
    crc = libdeflate_crc32(crc, bytes, size);
  }
  return crc;
}

/* Each CRC starts from its row's number, so their sum depends on where the values are, and not on
 * how the batches were cut or in which order they come. */
static pq_status take(pq_sink *sink, pq_batch *batch, pq_error *error) {
  (void)error;
  checker *self = (checker *)sink;
  const pq_job *job = &batch->jobs[PQ_JOB_WHOLE];
  uint32_t leaves = job->plan.leaf_count / batch->segment_count;
  for (uint32_t leaf = 0; self->step && leaf < job->plan.leaf_count; leaf++) {
    const pq_segment *segment = &batch->segments[leaf / leaves];
    for (uint64_t row = (self->step - segment->first_row % self->step) % self->step;
         row < segment->row_count; row += self->step) {
      PQ_ADD(self->checksum,
             add_row((uint32_t)(segment->first_row + row), job, leaf, (uint32_t)row));
    }
  }
  return PQ_OK;
}

static pq_status decode(const char *path, bool is_url, pq_settings settings, checker *check,
                        pq_stats *stats, pq_error *error) {
  check->sink = (pq_sink){.takes_leaves = true,
                          .stays_on_gpu = is_whole && !check->step,
                          .wants_all = true,
                          .take = take};
  if (is_whole) settings.host_memory = settings.gpu_memory = WHOLE_BUDGET;
  pq_options options = {0};
  pq_table *table = NULL;
  pq_scan *scan = NULL;
  pq_status status = pq_options_parse(is_url ? "url_decode=a" : "", &options, error);
  if (status == PQ_OK) {
    static const pq_settings one_thread = {.threads = 1};
    status = pq_table_open(path, &options, &one_thread, &(pq_watch){0}, &table, error);
  } else {
    pq_options_free(&options);
  }
  const uint32_t column = 0;
  pq_scan_request request = {.table = table,
                             .settings = settings,
                             .columns = &column,
                             .column_count = 1,
                             .length_limit = INT32_MAX,
                             .sink = &check->sink};
  if (status == PQ_OK) status = pq_scan_open(&request, &scan, error);
  for (bool has_more = true; status == PQ_OK && has_more;) {
    pq_batch *batch = NULL;
    status = pq_scan_next_batch(scan, &batch, error);
    has_more = batch != NULL;
  }
  if (status == PQ_OK) pq_scan_stats(scan, stats);
  pq_scan_close(scan);
  pq_table_close(table);
  return status;
}

static pq_status answer(char *line, const pq_settings *settings, size_t runs, pq_error *error) {
  static pq_stats stats[MOST_RUNS + 1];
  static double seconds[MOST_RUNS + 1];
  line[strcspn(line, "\n")] = '\0';
  is_whole = strtoul(line, &line, 10) != 0;
  bool is_url = strtoul(line, &line, 10) != 0;
  uint64_t step = strtoull(line, &line, 10);
  if (step == 0 || *line++ != ' ') return pq_fail(error, PQ_INVALID, "give WHOLE URL STEP PATH");

  checker check = {0};
  for (size_t i = 0; i <= runs; i++) {
    check.step = i == runs ? step : 0;
    uint64_t clock = pq_now_ns();
    pq_status status = decode(line, is_url, *settings, &check, &stats[i], error);
    if (status != PQ_OK) return status;
    seconds[i] = (double)pq_lap_ns(&clock) / 1e9;
  }
  printf("{\"checksum\":%" PRIu64 ",\"runs\":[", check.checksum);
  for (size_t i = 0; i < runs; i++) {
    printf("%s", i ? "," : "");
    print_run(seconds[i], &stats[i]);
  }
  printf("]}\n");
  return PQ_OK;
}

int main(int count, char **arguments) {
  static const char *const devices[] = {
      [PQ_DEVICE_AUTO] = "auto", [PQ_DEVICE_GPU] = "gpu", [PQ_DEVICE_CPU] = "cpu"};
  size_t runs = count == 3 ? strtoul(arguments[2], NULL, 10) : 0;
  size_t device = 0;
  while (runs > 0 && device < PQ_COUNT(devices) && strcmp(arguments[1], devices[device]) != 0) {
    device++;
  }
  if (runs == 0 || runs > MOST_RUNS || device == PQ_COUNT(devices)) {
    (void)fputs("usage: decode_cases auto|gpu|cpu RUNS\n", stderr);
    return 2;
  }
  pq_settings settings;
  pq_error error;
  if (pq_settings_init(&settings, &error) != PQ_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    return 1;
  }
  settings.device = (pq_device)device;
  pq_runtime_hold();
  for (char line[8192]; fgets(line, sizeof line, stdin); (void)fflush(stdout)) {
    if (answer(line, &settings, runs, &error) != PQ_OK) puts(error.message);
  }
  pq_runtime_release();
  return 0;
}
