/* A merging task takes some neighbouring partitions of every chunk into one table, which borrows
 * their strings. If that table fills, it is written out by the next bits of the hashes, and those
 * finer partitions are merged in turn. So any number of groups needs only one table's memory. */
#include "cpu/exec/partials.h"

#include "base/memory.h"
#include "cpu/exec/group_table.h"

enum {
  TASK_ROWS = 1 << 14,
  MOST_LEVELS = 4,  /* the lower 32 bits of a hash are the table's */
  FINER_TASKS = 16, /* at least, since a table of wide sums fills before its capacity */
};

/* ---- Writing */

/* The hashes are written too where keys are strings. */
pq_status pq_write_partials(void *context, const pq_column *columns, uint32_t count,
                            pq_error *error) {
  pq_partial_writer *to = context;
  uint32_t width = to->shape->key_count + to->shape->state_count;
  bool has_strings = false;
  for (uint32_t k = 0; k < to->shape->key_count; k++) has_strings |= columns[k].sizes != NULL;
  pq_chunk *chunk = pq_pack_describe(columns, width + has_strings, NULL, count);
  if (!chunk) return pq_no_memory(error);
  chunk->is_partitioned = true;
  pq_buffer order = {0};
  pq_status status = pq_context_take(to->collection->context, 4ULL * count, &order, error);
  if (status == PQ_OK) status = pq_collection_place(to->collection, chunk, error);
  if (status == PQ_OK) {
    pq_order_by_partition(columns[width].words, count, to->level, chunk->starts,
                          (void *)order.data);
    pq_pack_fill(columns, (void *)order.data, chunk);
    __atomic_fetch_add(&to->size, chunk->size, __ATOMIC_RELAXED);
    status = pq_collection_add(to->collection, chunk, error);
  } else {
    pq_chunks_free(chunk);
  }
  pq_context_give(to->collection->context, &order);
  return status;
}

/* ---- Merging */

/* Move a table's groups to the finer partitions. */
static pq_status overflow(pq_group_table *table, pq_partial_writer *finer, pq_error *error) {
  if (finer->level == MOST_LEVELS)
    return pq_fail(error, PQ_TOO_BIG, "the groups cannot be merged within host_memory");
  if (!finer->collection) finer->collection = pq_collection_create(table->groups.context);
  if (!finer->collection) return pq_no_memory(error);
  pq_status status = pq_write_partials(finer, table->groups.columns, table->groups.count, error);
  pq_group_table_clear(table);
  return status == PQ_OK ? pq_context_check(table->groups.context, error) : status;
}

/* A task's part of a column is too short for the processor to see it coming. */
static void prefetch_rows(const pq_chunk *chunk, uint32_t first, uint32_t end) {
  enum { LINE_WORDS = 8, MOST_WORDS = 256 };
  size_t row = chunk->starts[first], count = chunk->starts[end] - row;
  for (const pq_column *column = chunk->columns; column < chunk->columns + chunk->column_count;
       column++) {
    for (size_t i = 0; i < PQ_MIN(count * column->width, MOST_WORDS); i += LINE_WORDS)
      __builtin_prefetch(column->words + row * column->width + i, 0, 2);
  }
}

static pq_status take_rows(pq_group_table *table, const pq_chunk *chunk, uint32_t first,
                           uint32_t end, pq_partial_writer *finer, pq_error *error) {
  pq_status status = PQ_OK;
  for (; status == PQ_OK && first < end; first += table->most_rows) {
    uint32_t count = PQ_MIN(end - first, table->most_rows);
    if (pq_group_table_is_full(table, count)) status = overflow(table, finer, error);
    if (status == PQ_OK) status = pq_group_table_merge(table, chunk, first, count, error);
  }
  return status;
}

/* The threads are all busy with the first level, so each merges its own finer partitions. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS bounds it.
static pq_status run_next_task(void *context, size_t unused, pq_error *error) {
  (void)unused;
  pq_merge *all = context;
  uint32_t index = __atomic_fetch_add(&all->next_task, 1, __ATOMIC_RELAXED);
  if (index >= all->task_count) return PQ_OK;
  pq_collection *collection = all->partials.collection;
  uint32_t first = index * all->partition_count / all->task_count;
  uint32_t end = (index + 1) * all->partition_count / all->task_count;
  uint64_t rows = pq_partition_rows(&all->partials, first, end);
  pq_status status = pq_context_check(collection->context, error);
  if (status != PQ_OK || rows == 0) return status;

  pq_group_table table = {0};
  pq_partial_writer finer = {.shape = all->shape, .level = all->level + 1};
  status = pq_group_table_open(&table, collection->context, all->shape,
                               (uint32_t)PQ_MIN(rows, all->capacity), 0, error);
  for (const pq_chunk *chunk = all->partials.chunks; status == PQ_OK && chunk;
       chunk = chunk->next) {
    if (chunk->next) prefetch_rows(chunk->next, first, end);
    status = take_rows(&table, chunk, chunk->starts[first], chunk->starts[end], &finer, error);
  }
  if (status == PQ_OK) {
    status = finer.collection
                 ? overflow(&table, &finer, error)
                 : all->visit(all->context, table.groups.columns, table.groups.count, error);
  }
  pq_group_table_close(&table);
  pq_collection_note_reading(collection, rows);
  if (status == PQ_OK && finer.collection) {
    pq_collection_view view = pq_collection_look(finer.collection);
    pq_merge rest = pq_merge_plan(&view, all->shape, PQ_PARTITIONS, all->visit, all->context);
    rest.level = finer.level;
    rest.task_count = PQ_MAX(rest.task_count, FINER_TASKS);
    status = pq_merge_help(&rest, error);
  }
  pq_collection_free(finer.collection);
  return status;
}

/* How many groups fit in a table of this size. Sums that have one digit need no room for more. */
static uint32_t capacity_for(const pq_merge *self, size_t size) {
  uint32_t wide_sums = 0;
  for (uint32_t i = 0; i < self->shape->state_count; i++) {
    if (!pq_state_is_sum(self->shape->states[i].kind)) continue;
    const pq_chunk *chunk = self->partials.chunks;
    while (chunk && chunk->columns[self->shape->key_count + i].width == 1) chunk = chunk->next;
    wide_sums += chunk != NULL;
  }
  return pq_group_table_capacity(self->shape, wide_sums, size);
}

pq_merge pq_merge_plan(const pq_collection_view *partials, const pq_grouping *shape,
                       uint32_t partition_count, pq_group_visitor *visit, void *context) {
  const pq_context *statement = partials->collection->context;
  pq_merge self = {.partials = *partials,
                   .shape = shape,
                   .partition_count = partition_count,
                   .visit = visit,
                   .context = context,
                   .thread_count = statement->crew.threads};
  self.capacity = capacity_for(&self, pq_context_working_size(statement, 1));
  uint64_t rows = partials->row_count * partition_count / PQ_PARTITIONS;
  uint64_t tasks = rows / PQ_MIN(TASK_ROWS, self.capacity / 2) + 1;
  self.task_count = (uint32_t)PQ_MIN(tasks, partition_count);
  return self;
}

/* Splitting the partitions again more than doubles the work, so up to half of the threads are given
 * up if that makes a partition fit. */
void pq_merge_enlarge(pq_merge *self) {
  const pq_budget *budget = &self->partials.collection->context->host;
  uint64_t size = PQ_MIN(budget->limit / 4, pq_budget_unreserved(budget) / 2);
  uint64_t rows = self->partials.row_count / PQ_PARTITIONS;
  uint64_t wanted = rows + rows / 16;
  for (uint32_t threads = self->thread_count;
       self->capacity < wanted && 2 * threads >= self->thread_count; threads--) {
    uint32_t capacity = capacity_for(self, size / threads);
    if (capacity < wanted) continue;
    self->capacity = capacity;
    self->thread_count = threads;
  }
}

pq_status pq_merge_run(pq_merge *self, pq_error *error) {
  pq_crew crew = self->partials.collection->context->crew;
  crew.threads = self->thread_count;
  return pq_parallel_for(&crew, self->task_count, run_next_task, self, error);
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS bounds it.
pq_status pq_merge_help(pq_merge *self, pq_error *error) {
  pq_status status = PQ_OK;
  while (status == PQ_OK && pq_merge_has_tasks(self)) status = run_next_task(self, 0, error);
  return status;
}
