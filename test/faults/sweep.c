/* sweep KIND once|persistent FIRST STRIDE SCRIPT < ROWS
 *
 * Runs the script with call FIRST of that kind failing, then call FIRST + STRIDE, and so on, until
 * a run makes too few calls. Each trial is a process of its own. It must give ROWS, or the start of
 * them and an error that names the cause; give ROWS when it is run again; and leave nothing behind.
 * Prints a line for each trial that does not, then the numbers of faults and of errors. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend.h"
#include "base/pool.h"
#include "inject.h"
#include "io/allowed.h"
#include "io/remote/network.h"
#include "parquet_gpu.h"
#include "scan/runtime.h"
#include "script.h"

enum { HANG_SECONDS = 60, MOST_DESCRIPTORS = 64, MOST_WRONG = 5, EVENTS_OF_A_STREAM = 8 };
enum { ANSWERED = 10, REFUSED, NOT_REACHED, WRONG }; /* a trial's exit status */

static const struct {
  const char *name, *cause;
} kinds[FAULT_KIND_COUNT] = {
    [FAULT_SQLITE] = {"sqlite", "out of memory"},
    [FAULT_MEMORY] = {"memory", "out of memory"},
    [FAULT_READ] = {"read", "Input/output error"},
    [FAULT_OPEN] = {"open", "Too many open files"},
    [FAULT_DISK] = {"disk", "No space left on device"},
    [FAULT_THREAD] = {"thread", "no thread could be started"},
    [FAULT_PINNED] = {"pinned", "out of pinned memory"},
    [FAULT_DEVICE] = {"device", "out of GPU memory"},
    [FAULT_CALL] = {"call", "the GPU failed: unknown error"},
    [FAULT_LAUNCH] = {"launch", "the GPU failed: unspecified launch failure"},
    [FAULT_RUIN] = {"ruin", "illegal memory access"},
    [FAULT_HIDDEN] = {"hidden", "CUDA did not start: no device"},
    [FAULT_OLD] = {"old", "the NVIDIA driver supports CUDA 11.4, and this build needs 13.0"},
    [FAULT_OCCUPIED] = {"occupied", "CUDA did not start: out of memory"},
};

static fault_kind kind;
static bool persists;
static const char *script;
static long number;
static outcome expected, found;

static void require(bool condition, const char *problem, const char *detail) {
  if (condition) return;
  printf("call %ld: %s%s\n", number, problem, detail);
  (void)fflush(stdout);
  _exit(WRONG);
}

static void judge(bool may_fail, const char *run) {
  require(found.size <= expected.size && memcmp(found.rows, expected.rows, found.size) == 0, run,
          " gave wrong rows");
  if (found.has_failed) {
    /* SQLite itself says only this when it has no memory for the TEMP database. */
    bool is_of_temp = kind == FAULT_SQLITE && strstr(found.error, "unable to open a temporary");
    require(may_fail && (is_of_temp || strstr(found.error, kinds[kind].cause)), run, found.error);
  } else {
    require(found.size == expected.size, run, " gave too few rows");
  }
}

static int count_descriptors(void) {
  int count = 0;
  for (int i = 0; i < MOST_DESCRIPTORS; i++) count += fcntl(i, F_GETFD) >= 0;
  return count;
}

static long setting(const char *name) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : 0;
}

/* What stays for the life of the process: the workers, and the streams, each with its events and
 * one block. A thread that keeps an Arrow stream's buffers for a second may be there too. */
static void require_no_leak(long blocks, int descriptors) {
  pq_runtime_clear();
  pq_allowed_forget_kept();
  pq_network_stop();
  for (pq_pool pool = PQ_HOST_POOL; pool <= PQ_GPU_POOL; pool++) {
    uint64_t in_use = 0;
    uint64_t kept = 0;
    pq_pool_measure(pool, &in_use, &kept);
    pq_budget budget = {.pool = pool, .limit = UINT64_MAX};
    require(kept == 0 && pq_budget_unreserved(&budget) == UINT64_MAX, "leaked ", "budget");
  }
  require(held.blocks == blocks + held.streams, "leaked ", "memory");
  require(sqlite3_memory_used() == 0, "leaked ", "SQLite's memory");
  require(held.device_blocks == 0 && held.pinned_blocks == 0, "leaked ", "CUDA's memory");
  require(held.events == held.streams * EVENTS_OF_A_STREAM, "leaked ", "an event or a stream");
  require(held.mappings == 0, "leaked ", "a mapping");
  require(count_descriptors() == descriptors, "leaked ", "a descriptor");
  require(held.unjoined_threads == 0 && held.running_threads <= setting("PARQUET_GPU_THREADS") + 1,
          "leaked ", "a thread");
}

/* Each trial starts with no path allowed, and leaves the user's own list alone. */
static void use_new_state_folder(void) {
  char name[] = "state-XXXXXX";
  char path[PATH_MAX];
  require(mkdtemp(name) && realpath(name, path) && setenv("XDG_STATE_HOME", path, 1) == 0,
          "could not make ", name);
}

static int trial(void) {
  const char *device = getenv("PARQUET_GPU_DEVICE");
  bool is_auto = device && strcmp(device, "auto") == 0;
  bool is_of_gpu = kind >= FAULT_PINNED;
  bool is_lasting = kind >= FAULT_RUIN && kind != FAULT_OCCUPIED; /* that start is tried again */
  long blocks = held.blocks;
  int descriptors = count_descriptors();
  sqlite3 *db = NULL;
  pq_gpu_info info;
  alarm(HANG_SECONDS);
  use_new_state_folder();

  /* Most of SQLite's allocations on opening are its own, so one scenario alone has them fail. */
  sqlite3_auto_extension((void (*)(void))sqlite3_parquetgpu_init);
  if (kind == FAULT_SQLITE && !setting("FAULTS_FROM_OPENING")) script_run("", &db, &found);
  if (kind == FAULT_RUIN) pq_gpu_describe(0, &info);
  fault_arm(kind, number, persists);
  if (is_auto) pq_gpu_describe(0, &info); /* only a GPU that is running is chosen */
  script_run(script, &db, &found);
  bool has_struck = fault_disarm();
  bool has_failed = found.has_failed;

  /* With auto the CPU takes over, unless the batches were promised to be on the device. */
  bool falls_back = is_auto && is_of_gpu && strncmp(script, "arrow-device ", 13) != 0;
  judge(has_struck && !falls_back, "the run ");
  script_run(script, &db, &found);
  judge(has_struck && is_lasting && !is_auto, "the next run ");
  if (has_struck && is_lasting) {
    script_run("SELECT sum(id) FROM parquet_gpu('flat.parquet', 'device=gpu')", &db, &found);
    require(found.has_failed && strstr(found.error, kinds[kind].cause), "device=gpu later gave ",
            found.has_failed ? found.error : "rows");
  }

  require(sqlite3_close(db) == SQLITE_OK, "leaked ", "a statement");
  sqlite3_reset_auto_extension();
  require_no_leak(blocks, descriptors);
  return !has_struck ? NOT_REACHED : has_failed ? REFUSED : ANSWERED;
}

int main(int count, char **arguments) {
  while (count == 6 && kind < FAULT_KIND_COUNT && strcmp(kinds[kind].name, arguments[1]) != 0) {
    kind++;
  }
  if (count != 6 || kind == FAULT_KIND_COUNT) {
    (void)fputs("usage: sweep KIND once|persistent FIRST STRIDE SCRIPT < ROWS\n", stderr);
    return 2;
  }
  persists = strcmp(arguments[2], "persistent") == 0;
  script = arguments[5];
  expected.size = fread(expected.rows, 1, sizeof expected.rows, stdin);
  fault_watch_sqlite();
  sqlite3_initialize();

  long faults = 0;
  long errors = 0;
  long wrong = 0;
  long stride = strtol(arguments[4], NULL, 10);
  for (number = strtol(arguments[3], NULL, 10); wrong < MOST_WRONG; number += stride) {
    int status = 0;
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) _exit(trial());
    if (child < 0 || waitpid(child, &status, 0) != child) return 2;
    if (WIFSIGNALED(status)) printf("call %ld: %s\n", number, strsignal(WTERMSIG(status)));
    int verdict = WIFEXITED(status) ? WEXITSTATUS(status) : WRONG;
    if (verdict == NOT_REACHED) break;
    faults++;
    errors += verdict == REFUSED;
    wrong += verdict != ANSWERED && verdict != REFUSED;
  }
  printf("%ld %ld\n", faults, errors);
  return wrong > 0;
}
