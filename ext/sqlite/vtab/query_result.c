#include "sqlite/vtab/query_result.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/workers.h"
#include "io/temporary.h"
#include "sqlite/affinity.h"
#include "sqlite/fallback.h"

enum {
  BUDGET_SHARE = 4,
  MOST_KEPT_ON_A_GUESS = 16 << 20, /* by a first pass */
  SMALLEST_BLOCK = 16 << 10,
  SMALLEST_MAPPING = 1 << 20,
};

typedef struct pq_result_block {
  struct pq_result_block *next;
  uint8_t *data;
  size_t size;
  bool is_mapped;
} pq_result_block;

static uint64_t room_of(const pq_result *self) {
  return self->connection->settings.host_memory / BUDGET_SHARE;
}

/* The space is claimed first: a full disk would otherwise be a signal at some later write. */
static pq_status map_block(pq_result *self, pq_result_block *block, pq_error *error) {
  if (self->descriptor < 0) {
    self->descriptor = pq_temporary_open();
    self->fork_count = pq_fork_count();
  }
  block->size = pq_round_up(block->size, SMALLEST_MAPPING);
  off_t start = (off_t)self->in_file;
  int code =
      self->descriptor < 0 ? errno : posix_fallocate(self->descriptor, start, (off_t)block->size);
  void *memory =
      code ? MAP_FAILED
           : mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_SHARED, self->descriptor, start);
  if (memory == MAP_FAILED) {
    if (!code) code = errno;
    pq_error_set(error, "parquet_gpu_query: cannot keep the result in a temporary file");
    pq_error_add_cause(error, code);
    return PQ_IO;
  }
  block->data = memory;
  block->is_mapped = true;
  self->in_file += block->size;
  return PQ_OK;
}

static pq_status add_block(pq_result *self, size_t needed, pq_error *error) {
  pq_result_block *block = pq_calloc(1, sizeof *block);
  if (!block) return pq_no_memory(error);
  block->size = PQ_MAX(needed, PQ_MAX(SMALLEST_BLOCK, (self->in_memory + self->in_file) / 8));
  pq_status status = PQ_OK;
  if (self->in_memory + block->size > room_of(self)) {
    status = map_block(self, block, error);
  } else {
    block->data = pq_malloc(block->size);
    self->in_memory += block->size;
    if (!block->data) status = pq_no_memory(error);
  }
  if (status != PQ_OK) {
    pq_free(block);
    return status;
  }
  block->next = self->blocks;
  self->blocks = block;
  self->block_used = 0;
  return PQ_OK;
}

pq_status pq_result_take(pq_result *self, size_t size, void **out, pq_error *error) {
  if (self->descriptor >= 0 && self->fork_count != pq_fork_count()) {
    return pq_fail(error, PQ_INVALID, "parquet_gpu_query: a query cannot go on after fork()");
  }
  size = pq_round_up(size, sizeof(pq_cell));
  if (!self->blocks || self->block_used + size > self->blocks->size) {
    pq_status status = add_block(self, size, error);
    if (status != PQ_OK) return status;
  }
  *out = self->blocks->data + self->block_used;
  self->block_used += size;
  return PQ_OK;
}

static void free_rows(pq_result *self) {
  while (self->blocks) {
    pq_result_block *block = self->blocks;
    self->blocks = block->next;
    if (block->is_mapped) {
      (void)munmap(block->data, block->size);
    } else {
      pq_free(block->data);
    }
    pq_free(block);
  }
  if (self->descriptor >= 0) (void)close(self->descriptor);
  self->descriptor = -1;
  self->in_memory = self->in_file = 0;
  self->run_count = 0;
}

/* Add a copy of the run, which *run then is; or give up keeping. */
static pq_status keep(pq_result *self, pq_result_run *run, pq_error *error) {
  size_t count = run->count * self->query->column_count;
  size_t size = count * sizeof(pq_cell);
  for (size_t i = 0; i < count; i++) size += run->cells[i].size;
  uint64_t most = PQ_MIN(room_of(self) / 2, MOST_KEPT_ON_A_GUESS); /* a block may be larger */
  if (!self->keeps_all && self->in_memory + size > most) {
    free_rows(self);
    self->has_dropped = true;
    return PQ_OK;
  }
  if (!pq_grow((void *)&self->runs, &self->run_capacity, self->run_count + 1, sizeof *run)) {
    return pq_no_memory(error);
  }
  void *memory = NULL;
  pq_status status = pq_result_take(self, size, &memory, error);
  if (status != PQ_OK) return status;

  pq_cell *cells = memcpy(memory, run->cells, count * sizeof *cells);
  uint8_t *bytes = (uint8_t *)(cells + count);
  for (pq_cell *cell = cells; cell < cells + count; cell++) {
    if (!pq_cell_has_bytes(*cell)) continue;
    cell->bytes = memcpy(bytes, cell->bytes, cell->size);
    bytes += cell->size;
  }
  run->cells = cells;
  self->runs[self->run_count++] = *run;
  return PQ_OK;
}

/* The answer's, with the counters that are ours. */
static void read_answer_stats(const pq_result *self, pq_stats *out) {
  pq_stats ours = self->stats;
  *out = ours;
  if (!self->answer) return;
  pq_answer_stats(self->answer, out);
  out->scans = ours.scans;
  out->cached_scans = ours.cached_scans;
  out->index_lookups = ours.index_lookups;
  out->index_rows = ours.index_rows;
}

void pq_result_stats(const pq_result *self, pq_stats *out) {
  read_answer_stats(self, out);
  out->bytes_spilled += self->in_file;
}

static void close_answer(pq_result *self) {
  read_answer_stats(self, &self->stats);
  pq_answer_close(self->answer);
  self->answer = NULL;
}

pq_status pq_result_rewind(pq_result *self, pq_error *error) {
  if (self->stats.scans > 0 && !self->has_dropped) {
    self->stats.cached_scans++;
    return PQ_OK;
  }
  if (self->is_numbered) {
    return pq_fail(error, PQ_TOO_BIG,
                   "parquet_gpu_query: the result is too large for this join; read it into a table "
                   "first, or through WITH r AS MATERIALIZED (...)");
  }
  close_answer(self);
  self->has_dropped = self->is_complete = false;
  self->row_count = 0;
  self->stats.scans++;
  pq_connection *connection = self->connection;
  pq_status status = pq_reading_hold(connection, self->query->table, &self->reading, error);
  if (status != PQ_OK) return status;
  return pq_answer_open(self->query, &self->reading->snapshot, &connection->settings,
                        (uint64_t)sqlite3_limit(connection->db, SQLITE_LIMIT_LENGTH, -1),
                        pq_sqlite_fallback(), &self->watch, &self->answer, error);
}

pq_status pq_result_read(pq_result *self, size_t index, pq_result_run *out, pq_error *error) {
  *out = index < self->run_count ? self->runs[index] : (pq_result_run){.first = self->row_count};
  if (out->count > 0 || self->is_complete) return PQ_OK;

  pq_status status = pq_answer_next(self->answer, &out->cells, &out->count, error);
  if (status != PQ_OK) return status;
  if (pq_affinity_failures() != self->affinity_failures) return pq_no_memory(error);
  self->row_count += out->count;
  if (out->count > 0) return self->has_dropped ? PQ_OK : keep(self, out, error);
  self->is_complete = true;
  close_answer(self);
  return PQ_OK;
}

pq_result *pq_result_create(pq_connection *connection, const pq_query *query) {
  pq_result *self = pq_malloc(sizeof *self);
  if (!self) return NULL;
  pq_fallback_retain();
  *self = (pq_result){
      .connection = connection,
      .query = query,
      .watch = {pq_connection_interrupted, pq_connection_warn, connection},
      .affinity_failures = pq_affinity_failures(),
      .descriptor = -1,
  };
  return self;
}

void pq_result_free(pq_result *self) {
  if (!self) return;
  pq_answer_close(self->answer);
  pq_reading_release(self->reading);
  free_rows(self);
  pq_fallback_release();
  pq_free(self->runs);
  pq_free(self);
}
