/* A program that does to the extension what applications do. It runs in a folder that
 * test/lib/host_table.py has filled, takes its settings from the environment, and prints "ok" or
 * what went wrong.
 *
 *   host EXTENSION threads ROUNDS     eight connections, and Arrow streams, on eight threads
 *   host EXTENSION rounds COUNT B H   open, query and close; it may gain B bytes and H handles
 *   host EXTENSION fork               fork after a scan, and in the middle of one
 *   host EXTENSION alone              SQLite has no mutexes, so two threads must never be in it
 *   host EXTENSION close              close a connection and a stream in mid-scan
 *   host EXTENSION exit MS            exit so long after leaving scans unfinished
 *   host EXTENSION exit-starting MS   exit so long after another thread began to start CUDA */
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parquet_gpu.h"

enum { THREADS = 8 };

/* Each gives one number. Those with `bulk` are run that way, and the rest as they are. */
static const struct {
  const char *sql, *bulk;
} queries[] = {
    {"SELECT sum(id) + sum(k) + sum(length(s)) FROM t", NULL},
    {"SELECT sum(id) FROM t WHERE k < 100 AND s LIKE '%a1%'", NULL},
    {"SELECT sum(k) FROM (SELECT k FROM t ORDER BY s DESC LIMIT 10)", NULL},
    {"SELECT sum(length(s)) FROM (SELECT s FROM t LIMIT 5)", NULL},
    {"SELECT sum(length(b.s)) FROM t a JOIN t b ON b.id = a.k WHERE a.id < 200", NULL},
    {"SELECT sum(n * k) FROM (SELECT k, sum(length(s)) AS n FROM t GROUP BY k)",
     "SELECT sum(n * k) FROM parquet_gpu_query("
     "'SELECT k, sum(length(s)) AS n FROM ''rows.parquet'' GROUP BY k')"},
    {"SELECT count(*) FROM t WHERE k * 0.5 LIKE '%7.5' AND id < 2000",
     "SELECT * FROM parquet_gpu_query('SELECT count(*) FROM ''rows.parquet'' "
     "WHERE k * 0.5 LIKE ''%7.5'' AND id < 2000')"},
    {"SELECT sum(length(b.s)) FROM t a JOIN t b ON b.k = a.id WHERE a.id % 9 = 0",
     "SELECT * FROM parquet_gpu_query('SELECT sum(length(b.s)) FROM t a JOIN t b ON b.k = a.id "
     "WHERE a.id % 9 = 0')"},
    {"SELECT 10 * sum(length(b.s)) FROM t a JOIN t b ON b.k = a.id WHERE a.s LIKE '%a1%'",
     "SELECT * FROM parquet_gpu_query('SELECT sum(length(b.s)) FROM ''rows.parquet'' a "
     "JOIN ''copies'' b ON b.k = a.id WHERE a.s LIKE ''%a1%''')"},
    {"SELECT count(*) FROM t", "SELECT num_rows FROM parquet_gpu_files('rows.parquet')"},
};
enum { QUERY_COUNT = sizeof queries / sizeof *queries, ARROW_TURN = QUERY_COUNT };

static int64_t answers[QUERY_COUNT], id_sum;
static __typeof__(parquet_gpu_arrow_stream) *open_stream;
static long round_count;

static void require(bool holds, const char *what, const char *detail) {
  if (holds) return;
  (void)fprintf(stderr, "%s: %s\n", what, detail ? detail : "failed");
  _exit(1);
}

static void pause_ms(long milliseconds) { usleep((useconds_t)milliseconds * 1000); }

/* ---- Connections and streams */

static sqlite3_stmt *first_row(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement = NULL;
  int code = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
  if (code == SQLITE_OK) code = sqlite3_step(statement);
  require(code == SQLITE_ROW, sql, sqlite3_errmsg(db));
  return statement;
}

static int64_t number(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement = first_row(db, sql);
  int64_t value = sqlite3_column_int64(statement, 0);
  sqlite3_finalize(statement);
  return value;
}

static void run(sqlite3 *db, const char *sql) {
  int code = sqlite3_exec(db, sql, NULL, NULL, NULL);
  require(code == SQLITE_OK, sql, sqlite3_errmsg(db));
}

static sqlite3 *open_database(const char *path) {
  sqlite3 *db = NULL;
  int code = sqlite3_open(path, &db);
  require(code == SQLITE_OK, path, sqlite3_errmsg(db));
  return db;
}

static sqlite3 *open_table(void) {
  sqlite3 *db = open_database(":memory:");
  run(db, "CREATE VIRTUAL TABLE t USING parquet_gpu('rows.parquet')");
  return db;
}

static void close_database(sqlite3 *db) { require(sqlite3_close(db) == SQLITE_OK, "close", NULL); }

static void check_query(sqlite3 *db, size_t query) {
  const char *sql = queries[query].bulk ? queries[query].bulk : queries[query].sql;
  require(number(db, sql) == answers[query], sql, "wrong answer");
}

static struct ArrowArrayStream start_stream(void) {
  struct ArrowArrayStream stream;
  char error[512];
  require(open_stream("rows.parquet", NULL, &stream, error, sizeof error) == 0, "stream", error);
  return stream;
}

/* Adds the next batch's ids to *sum. False at the end. */
static bool read_batch(struct ArrowArrayStream *stream, int64_t *sum) {
  struct ArrowArray batch;
  int code = stream->get_next(stream, &batch);
  require(code == 0, "get_next", code ? stream->get_last_error(stream) : NULL);
  if (!batch.release) return false;
  const struct ArrowArray *ids = batch.children[0];
  for (int64_t i = 0; i < ids->length; i++) {
    *sum += ((const int64_t *)ids->buffers[1])[ids->offset + i];
  }
  batch.release(&batch);
  return true;
}

static void check_stream(void) {
  struct ArrowArrayStream stream = start_stream();
  int64_t sum = 0;
  while (read_batch(&stream, &sum)) continue;
  stream.release(&stream);
  require(sum == id_sum, "stream", "wrong answer");
}

static void find_answers(void) {
  sqlite3 *db = open_database("rows.db");
  for (size_t i = 0; i < QUERY_COUNT; i++) answers[i] = number(db, queries[i].sql);
  id_sum = number(db, "SELECT sum(id) FROM t");
  close_database(db);
}

/* ---- The cases */

static int64_t cache_figure(sqlite3 *db, const char *name) {
  char sql[128];
  (void)snprintf(sql, sizeof sql, "SELECT json_extract(parquet_gpu_info(), '$.cache.%s')", name);
  return number(db, sql);
}

/* Each keeps one cursor waiting meanwhile, with the buffers that it has read ahead. */
static void *take_turns(void *first) {
  for (long round = 0; round < round_count; round++) {
    sqlite3 *db = open_table();
    sqlite3_stmt *waiting = first_row(db, "SELECT * FROM t");
    run(db, "SELECT parquet_gpu_config('roots', '.')");
    for (size_t i = 0; i <= ARROW_TURN; i++) {
      size_t turn = (*(const size_t *)first + i) % (ARROW_TURN + 1);
      if (turn == ARROW_TURN) {
        check_stream();
      } else {
        check_query(db, turn);
      }
      run(db, "SELECT parquet_gpu_stats()");
      require(cache_figure(db, "size") <= cache_figure(db, "limit"), "cache", "past its limit");
    }
    sqlite3_finalize(waiting);
    close_database(db);
  }
  return NULL;
}

static void share_among_threads(void) {
  pthread_t threads[THREADS];
  size_t firsts[THREADS];
  sqlite3 *db = open_table();
  while (cache_figure(db, "host_size") == 0) { /* until the file has settled */
    pause_ms(50);
    check_query(db, 1);
  }
  for (size_t i = 0; i < THREADS; i++) {
    firsts[i] = i;
    require(pthread_create(&threads[i], NULL, take_turns, &firsts[i]) == 0, "thread", NULL);
  }
  for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  require(cache_figure(db, "misses") == 0 || cache_figure(db, "hits") > 0, "cache", "never hit");
  close_database(db);
}

static long count_entries(const char *path) {
  DIR *folder = opendir(path);
  long count = 0;
  while (folder && readdir(folder)) count++;
  require(folder && closedir(folder) == 0, path, NULL);
  return count;
}

/* A sanitizer has its own heap, and its own call to measure it. */
static long heap_size(void) {
  size_t (*sanitized)(void) =
      (size_t(*)(void))dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
  struct mallinfo2 heap = mallinfo2();
  return (long)(sanitized ? sanitized() : heap.uordblks + heap.hblkhd);
}

/* Most rounds read a small file. A few are large enough to start threads. */
static void run_rounds(long count, long large_count) {
  static const char *const small[] = {
      "SELECT sum(id) FROM 'small.parquet'",
      "SELECT sum(id) FROM parquet_gpu('small.*') WHERE s LIKE 'item%'",
      "SELECT * FROM parquet_gpu_query('SELECT sum(id) FROM ''small.parquet''')",
  };
  for (long i = 0; i < count; i++) {
    sqlite3 *db = open_database(":memory:");
    require(number(db, small[i % 3]) == 99 * 100 / 2, small[i % 3], "wrong answer");
    close_database(db);
  }
  for (long i = 0; i < large_count; i++) {
    sqlite3 *db = open_table();
    check_query(db, (size_t)i % QUERY_COUNT);
    close_database(db);
  }
}

static void require_flat(const char *what, long before, long after, long slack) {
  char detail[64];
  (void)snprintf(detail, sizeof detail, "grew from %ld to %ld", before, after);
  require(after <= before + slack, what, detail);
}

static void stay_flat(long bytes, long handles) {
  run_rounds(30, QUERY_COUNT);
  long heap = heap_size();
  long descriptors = count_entries("/proc/self/fd");
  long threads = count_entries("/proc/self/task");
  run_rounds(round_count, 0);
  /* Each worker keeps a zstd context from the first such page that falls to it, which may be in any
   * pass. That can happen only once for each, where a leak shows in every pass. */
  for (int pass = 0;; pass++) {
    long before = heap_size();
    run_rounds(0, QUERY_COUNT);
    long gain = heap_size() - before;
    if (gain <= bytes || pass == THREADS) break;
    heap += gain;
  }
  /* A thread stays in the list for a moment after it has been joined. */
  for (int i = 0; i < 500 && count_entries("/proc/self/task") > threads + handles; i++)
    pause_ms(10);
  require_flat("threads", threads, count_entries("/proc/self/task"), handles);
  require_flat("descriptors", descriptors, count_entries("/proc/self/fd"), handles);
  require_flat("the heap", heap, heap_size(), bytes);
}

/* The scan that it inherits may end in an error, but not early. */
static void be_child(sqlite3 *db, sqlite3_stmt *inherited, bool is_scanning) {
  /* Not a row more, which might lie in pinned memory that the parent uses again. */
  int code = sqlite3_step(inherited);
  require(is_scanning ? code == SQLITE_ERROR && strstr(sqlite3_errmsg(db), "fork")
                      : code == SQLITE_DONE,
          "the inherited scan", sqlite3_errmsg(db));
  sqlite3_finalize(inherited);
  if (number(db, "SELECT parquet_gpu_config('device') = 'gpu'")) {
    code = sqlite3_exec(db, queries[0].sql, NULL, NULL, NULL);
    require(code != SQLITE_OK && strstr(sqlite3_errmsg(db), "forked"), "the parent's GPU",
            sqlite3_errmsg(db));
  }
  run(db, "SELECT parquet_gpu_config('device', 'auto')");
  for (size_t i = 0; i < QUERY_COUNT; i++) check_query(db, i);
  close_database(db);
}

static void fork_twice(void) {
  sqlite3 *db = open_table();
  check_query(db, 0);
  for (int is_scanning = 0; is_scanning < 2; is_scanning++) {
    sqlite3_stmt *open =
        first_row(db, is_scanning ? "SELECT id, s FROM t" : "SELECT sum(id) FROM t");
    pid_t child = fork();
    if (child == 0) {
      be_child(db, open, is_scanning);
      _exit(0);
    }
    int status = 1;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child", NULL);
    int64_t sum = sqlite3_column_int64(open, 0);
    while (sqlite3_step(open) == SQLITE_ROW) sum += sqlite3_column_int64(open, 0);
    require(sqlite3_finalize(open) == SQLITE_OK && sum == id_sum, "the parent's scan", NULL);
  }
  close_database(db);
}

static const char *const unfinished[] = {
    "SELECT * FROM t",
    "SELECT * FROM t WHERE s LIKE '%a%'",
    "SELECT * FROM parquet_gpu_query('SELECT id + k, s FROM ''rows.parquet''')",
};

static void close_early(void) {
  sqlite3 *watcher = open_table();
  for (size_t i = 0; i < sizeof unfinished / sizeof *unfinished; i++) {
    sqlite3 *db = open_table();
    sqlite3_stmt *statement = first_row(db, unfinished[i]);
    require(sqlite3_close(db) == SQLITE_BUSY, "close", "it did not see the statement");
    require(sqlite3_step(statement) == SQLITE_ROW, "after a refused close", sqlite3_errmsg(db));
    require(sqlite3_close_v2(db) == SQLITE_OK, "close_v2", NULL);
    sqlite3_finalize(statement);
  }
  struct ArrowArrayStream stream = start_stream();
  read_batch(&stream, &(int64_t){0});
  stream.release(&stream);
  require(number(watcher,
                 "SELECT sum(value) FROM json_each(parquet_gpu_info(), '$.memory') "
                 "WHERE key LIKE '%in_use'") == 0,
          "buffers", "some are still in use");
  check_query(watcher, 0);
  close_database(watcher);
}

static sqlite3 *left_open;

/* It runs after CUDA's own handlers, so nothing may be launched any more. */
static void check_quiet(void) {
  const char *sql = "SELECT parquet_gpu_stats() ->> 'launches'";
  int64_t launches = number(left_open, sql);
  pause_ms(200);
  require(number(left_open, sql) == launches, "exit", "a scan went on using the GPU");
}

static void leave_unfinished(void) {
  static struct ArrowArrayStream stream;
  require(atexit(check_quiet) == 0, "atexit", NULL);
  stream = start_stream();
  read_batch(&stream, &(int64_t){0});
  for (size_t i = 0; i < sizeof unfinished / sizeof *unfinished; i++) {
    first_row(open_table(), unfinished[i]);
  }
  left_open = open_database(":memory:");
  run(left_open,
      "SELECT parquet_gpu_config('host_memory', '256MB'), "
      "parquet_gpu_config('gpu_memory', '256MB')");
  first_row(left_open, "SELECT * FROM 'copies/'");
}

static void *start_cuda(void *db) {
  sqlite3_exec(db, "SELECT parquet_gpu_info()", NULL, NULL, NULL);
  return NULL;
}

static void leave_starting(void) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, start_cuda, open_table()) == 0, "thread", NULL);
  pthread_detach(thread);
}

static void load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  require(library != NULL, path, dlerror());
  open_stream = (__typeof__(open_stream))dlsym(library, "parquet_gpu_arrow_stream");
  void (*entry)(void) = (void (*)(void))dlsym(library, "sqlite3_parquetgpu_init");
  require(entry && sqlite3_auto_extension(entry) == SQLITE_OK, path, "it has no entry point");
}

/* ---- SQLite without mutexes */

static sqlite3_mem_methods usual_memory;
static _Atomic bool is_between_steps;
static _Atomic long visits; /* to SQLite, by the extension's threads */

static void *watched_malloc(int size) {
  require(!is_between_steps, "alone", "another thread used SQLite while the application could");
  visits += gettid() != getpid();
  return usual_memory.xMalloc(size);
}

static void watch_sqlite(void) {
  sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
  sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual_memory);
  sqlite3_mem_methods watched = usual_memory;
  watched.xMalloc = watched_malloc;
  sqlite3_config(SQLITE_CONFIG_MALLOC, &watched);
}

/* Only SQLite can write a REAL as text, and the rows ahead are worked out during the pauses. */
static void stay_alone(void) {
  sqlite3 *db = open_table();
  sqlite3_stmt *rows = first_row(
      db,
      "SELECT * FROM parquet_gpu_query('SELECT id, length(k * 0.5), s FROM ''rows.parquet'' ')");
  int64_t sum = 0;
  for (int code = SQLITE_ROW, i = 0; code == SQLITE_ROW; code = sqlite3_step(rows), i++) {
    sum += sqlite3_column_int64(rows, 0);
    is_between_steps = true;
    if (i % 1000 == 0) pause_ms(2);
    is_between_steps = false;
  }
  require(sqlite3_finalize(rows) == SQLITE_OK && sum == id_sum, "alone", "wrong rows");
  require(visits > 0 || id_sum < 10000000, "alone", "no other thread had a turn");
  for (size_t i = 0; i < QUERY_COUNT; i++) check_query(db, i);
  close_database(db);
}

int main(int argc, char **argv) {
  require(argc >= 3, "usage", "host EXTENSION CASE [NUMBER...]");
  const char *name = argv[2];
  long amount = round_count = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
  bool exits = strncmp(name, "exit", 4) == 0;
  /* Counting takes a lock in every allocation, which would hide races. */
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  if (strcmp(name, "alone") == 0) watch_sqlite();
  if (!exits) find_answers();
  load(argv[1]);
  if (strcmp(name, "threads") == 0) {
    share_among_threads();
  } else if (strcmp(name, "rounds") == 0 && argc > 5) {
    stay_flat(strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10));
  } else if (strcmp(name, "fork") == 0) {
    fork_twice();
  } else if (strcmp(name, "alone") == 0) {
    stay_alone();
  } else if (strcmp(name, "close") == 0) {
    close_early();
  } else if (strcmp(name, "exit") == 0) {
    leave_unfinished();
  } else {
    require(strcmp(name, "exit-starting") == 0, name, "no such case");
    leave_starting();
  }
  if (exits) pause_ms(amount);
  return puts("ok") < 0;
}
