/* Times the decoding of a file into host batches, with no SQLite and no cursor.
 *
 *   decode_file --device gpu --repeats 6 --columns id,note orders.parquet
 *
 * It prints JSON: each run's time, from opening the file to closing the scan, and its statistics.
 * With --sample N one more run, not timed, gives each column's CRC-32 over every Nth row.
 * With --serial one batch is decoded at a time, so that a stage's time is its own. */
#include <getopt.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "scan/batch/batch.h"
#include "scan/batch/batch_run.h"
#include "scan/runtime.h"
#include "scan/scan.h"
#include "scan/survey.h"
#include "timed_run.h"

enum { MAX_COLUMNS = 2000 };

static const char usage[] =
    "usage: decode_file [--device auto|gpu|cpu] [--columns A,B] [--repeats N] [--threads N]\n"
    "                   [--host-memory MIB] [--gpu-memory MIB] [--options TEXT] [--sample N]\n"
    "                   [--serial] FILE\n";

typedef struct decode_job {
  const char *path;
  const char *column_names; /* separated by commas; NULL for all */
  const char *options;      /* the table's */
  pq_settings settings;
  uint64_t repeats;
  uint64_t sample; /* 0 for no checksums */
} decode_job;

typedef struct decode_run {
  double seconds;
  pq_stats stats;
  uint32_t column_count;
  uint32_t columns[MAX_COLUMNS];
  uint32_t checksums[MAX_COLUMNS];
} decode_run;

static bool is_serial;

/* The linker's --wrap sends the pipeline's calls of pq_batch_run() through run_in_turn(). */
__typeof__(pq_batch_run) run_batch __asm__("__real_pq_batch_run");
__typeof__(pq_batch_run) run_in_turn __asm__("__wrap_pq_batch_run");

pq_status run_in_turn(pq_batch *batch, double *underestimate, pq_error *error) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  if (!is_serial) return run_batch(batch, underestimate, error);
  pthread_mutex_lock(&turn);
  pq_status status = run_batch(batch, underestimate, error);
  pthread_mutex_unlock(&turn);
  return status;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pq_status add_column(decode_run *run, uint32_t column, pq_error *error) {
  if (run->column_count == MAX_COLUMNS) return pq_fail(error, PQ_TOO_BIG, "too many columns");
  run->columns[run->column_count++] = column;
  return PQ_OK;
}

static pq_status choose_columns(const pq_table *table, const char *names, decode_run *run,
                                pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t i = 0; !names && status == PQ_OK && i < table->column_count; i++) {
    if (!table->columns[i].hidden) status = add_column(run, i, error);
  }
  while (names && *names && status == PQ_OK) {
    size_t length = strcspn(names, ",");
    uint32_t i = 0;
    while (i < table->column_count && (strlen(table->columns[i].name) != length ||
                                       memcmp(table->columns[i].name, names, length) != 0)) {
      i++;
    }
    status = i < table->column_count
                 ? add_column(run, i, error)
                 : pq_fail(error, PQ_INVALID, "no column is called \"%.*s\"", (int)length, names);
    names += length + (names[length] == ',');
  }
  return status;
}

/* Extend `crc` by the bytes of the values that are not null, from row `first` on. */
static uint32_t add_sample(uint32_t crc, const pq_vector *vector, uint64_t first, uint64_t end,
                           uint64_t step) {
  const pq_array *array = &vector->array;
  for (uint64_t row = first; row < end; row += step) {
    if (!pq_bit_is_set(array->validity, row)) continue;
    uint32_t size = vector->rule.width;
    const uint8_t *bytes = vector->rule.physical == PQ_BYTE_ARRAY
                               ? pq_array_string(array, row, &size)
                               : array->values + row * size;
    crc = libdeflate_crc32(crc, bytes, size);
  }
  return crc;
}

static pq_status drain(pq_scan *scan, uint64_t sample, decode_run *run, pq_error *error) {
  uint64_t done = 0;
  pq_rows rows;
  pq_status status;
  while ((status = pq_scan_next(scan, &rows, error)) == PQ_OK && rows.count > 0) {
    for (uint32_t i = 0; sample && i < run->column_count; i++) {
      run->checksums[i] = add_sample(run->checksums[i], rows.columns[run->columns[i]],
                                     (sample - done % sample) % sample, rows.count, sample);
    }
    done += rows.count;
  }
  pq_scan_stats(scan, &run->stats);
  run->stats.rows_returned = done;
  return status;
}

static pq_status decode(const decode_job *job, uint64_t sample, decode_run *run, pq_error *error) {
  memset(run, 0, sizeof *run);
  double start = now();
  pq_options options = {0};
  pq_table *table = NULL;
  pq_scan *scan = NULL;

  pq_status status = pq_options_parse(job->options, &options, error);
  if (status == PQ_OK) {
    static const pq_settings one_thread = {.threads = 1};
    status = pq_table_open(job->path, &options, &one_thread, &(pq_watch){0}, &table, error);
  } else {
    pq_options_free(&options);
  }
  if (status == PQ_OK) status = choose_columns(table, job->column_names, run, error);
  if (status == PQ_OK) {
    pq_scan_request request = {.table = table,
                               .settings = job->settings,
                               .columns = run->columns,
                               .column_count = run->column_count,
                               .length_limit = INT32_MAX};
    status = pq_scan_open(&request, &scan, error);
  }
  if (status == PQ_OK) status = drain(scan, sample, run, error);
  pq_scan_close(scan);
  pq_table_close(table);
  run->seconds = now() - start;
  return status;
}

static pq_status run_job(const decode_job *job, pq_error *error) {
  static decode_run run;
  printf("{\"runs\":[");
  for (uint64_t i = 0; i < job->repeats; i++) {
    pq_status status = decode(job, 0, &run, error);
    if (status != PQ_OK) return status;
    printf("%s\n", i ? "," : "");
    print_run(run.seconds, &run.stats);
  }
  printf("\n],\"checksums\":[");
  if (job->sample) {
    pq_status status = decode(job, job->sample, &run, error);
    if (status != PQ_OK) return status;
    for (uint32_t i = 0; i < run.column_count; i++) {
      printf("%s%" PRIu32, i ? "," : "", run.checksums[i]);
    }
  }
  printf("]}\n");
  return PQ_OK;
}

/* A whole number from 1 to `limit`; 0 for any other text. */
static uint64_t parse_count(const char *text, uint64_t limit) {
  char *end;
  uint64_t number = strtoull(text, &end, 10);
  return *end || number > limit ? 0 : number;
}

static bool set_option(decode_job *job, int option, const char *value) {
  static const char *const devices[] = {
      [PQ_DEVICE_AUTO] = "auto", [PQ_DEVICE_GPU] = "gpu", [PQ_DEVICE_CPU] = "cpu"};
  pq_settings *settings = &job->settings;
  switch (option) {
    case 'd':
      for (size_t i = 0; i < PQ_COUNT(devices); i++) {
        settings->device = (pq_device)i;
        if (strcmp(value, devices[i]) == 0) return true;
      }
      return false;
    case '1':
      is_serial = true;
      return true;
    case 'c':
      job->column_names = value;
      return true;
    case 'o':
      job->options = value;
      return true;
    case 'r':
      job->repeats = parse_count(value, UINT32_MAX);
      return job->repeats > 0;
    case 's':
      job->sample = parse_count(value, UINT32_MAX);
      return job->sample > 0;
    case 't':
      settings->threads = (unsigned)parse_count(value, PQ_MAX_THREADS);
      return settings->threads > 0;
    case 'h':
      settings->host_memory = parse_count(value, UINT32_MAX) << 20;
      return settings->host_memory > 0;
    case 'g':
      settings->gpu_memory = parse_count(value, UINT32_MAX) << 20;
      return settings->gpu_memory > 0;
    default:
      return false;
  }
}

static bool parse_arguments(int count, char **arguments, decode_job *job) {
  static const struct option known[] = {
      {"device", required_argument, NULL, 'd'},
      {"columns", required_argument, NULL, 'c'},
      {"options", required_argument, NULL, 'o'},
      {"repeats", required_argument, NULL, 'r'},
      {"sample", required_argument, NULL, 's'},
      {"threads", required_argument, NULL, 't'},
      {"host-memory", required_argument, NULL, 'h'},
      {"gpu-memory", required_argument, NULL, 'g'},
      {"serial", no_argument, NULL, '1'},
      {0},
  };
  int option;
  while ((option = getopt_long(count, arguments, "", known, NULL)) != -1) {
    if (!set_option(job, option, optarg)) return false;
  }
  job->path = arguments[optind];
  return optind == count - 1;
}

int main(int count, char **arguments) {
  decode_job job = {.options = "", .repeats = 1};
  pq_error error;
  pq_status status = pq_settings_init(&job.settings, &error);
  if (status == PQ_OK) {
    if (!parse_arguments(count, arguments, &job)) {
      (void)fputs(usage, stderr);
      return 2;
    }
    pq_runtime_hold();
    status = run_job(&job, &error);
    pq_runtime_release();
  }
  if (status != PQ_OK) (void)fprintf(stderr, "%s\n", error.message);
  return status != PQ_OK;
}
