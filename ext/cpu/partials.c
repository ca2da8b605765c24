/* A merging task takes some neighbouring partitions of every chunk into one table, which borrows
 * their strings. If that table fills, it is written out by the next bits of the hashes, and those
 * finer partitions are merged in turn. So any number of groups needs only one table's memory. */
#include "cpu/partials.h"

#include "base/memory.h"
#include "cpu/group_table.h"

enum { TASK_ROWS = 1 << 14, MOST_LEVELS = 4 }; /* the lower 32 bits of a hash are the table's */

/* ---- Writing */

static void order_by_partition(const uint64_t *hashes, uint32_t count, uint32_t level,
                               uint32_t *starts, uint32_t *order) {
  uint32_t shift = 64 - (level + 1) * PQ_PARTITION_BITS;
  uint32_t places[PQ_PARTITIONS] = {0};
  for (uint32_t i = 0; i < count; i++) places[(hashes[i] >> shift) % PQ_PARTITIONS]++;
  starts[0] = 0;
  for (uint32_t i = 0; i < PQ_PARTITIONS; i++) {
    starts[i + 1] = starts[i] + places[i];
    places[i] = starts[i];
  }
  for (uint32_t i = 0; i < count; i++) order[places[(hashes[i] >> shift) % PQ_PARTITIONS]++] = i;
}

/* The hashes are written too where keys are strings. */
pq_status pq_write_partials(void *context, const pq_column *columns, uint32_t count,
                            pq_error *error) {
  const pq_partial_writer *to = context;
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
    order_by_partition(columns[width].words, count, to->level, chunk->starts, (void *)order.data);
    pq_pack_fill(columns, (void *)order.data, chunk);
    pq_collection_add(to->collection, chunk);
  } else {
    pq_chunks_free(chunk);
  }
  pq_context_give(to->collection->context, &order);
  return status;
}

/* ---- Merging */

typedef struct merger {
  pq_collection_view partials;
  const pq_grouping *shape;
  uint32_t level, partition_count;
  pq_group_visitor *visit;
  void *context;
  uint32_t capacity, task_count;
} merger;

static pq_status merge(merger all, pq_error *error);

uint64_t pq_partition_rows(const pq_collection_view *partials, uint32_t first, uint32_t end) {
  uint64_t rows = 0;
  for (const pq_chunk *chunk = partials->chunks; chunk; chunk = chunk->next)
    rows += chunk->starts[end] - chunk->starts[first];
  return rows;
}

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

static pq_status run_task(void *context, size_t index, pq_error *error) {
  const merger *all = context;
  pq_collection *collection = all->partials.collection;
  uint32_t first = (uint32_t)(index * all->partition_count / all->task_count);
  uint32_t end = (uint32_t)((index + 1) * all->partition_count / all->task_count);
  uint64_t rows = pq_partition_rows(&all->partials, first, end);
  pq_status status = pq_context_check(collection->context, error);
  if (status != PQ_OK || rows == 0) return status;

  pq_group_table table = {0};
  pq_partial_writer finer = {all->shape, NULL, all->level + 1};
  status = pq_group_table_open(&table, collection->context, all->shape,
                               (uint32_t)PQ_MIN(rows, all->capacity), 0, error);
  for (const pq_chunk *chunk = all->partials.chunks; status == PQ_OK && chunk; chunk = chunk->next)
    status = take_rows(&table, chunk, chunk->starts[first], chunk->starts[end], &finer, error);
  if (status == PQ_OK) {
    status = finer.collection
                 ? overflow(&table, &finer, error)
                 : all->visit(all->context, table.groups.columns, table.groups.count, error);
  }
  pq_group_table_close(&table);
  pq_collection_note_reading(collection, rows);
  if (status == PQ_OK && finer.collection) {
    status = merge((merger){pq_collection_look(finer.collection), all->shape, finer.level,
                            PQ_PARTITIONS, all->visit, all->context, 0, 0},
                   error);
  }
  pq_collection_free(finer.collection);
  return status;
}

/* The threads are all busy with the first level, so each merges its own finer ones. */
static pq_status merge(merger all, pq_error *error) {
  const pq_context *statement = all.partials.collection->context;
  pq_crew crew = statement->crew;
  if (all.level > 0) crew.threads = 1;
  all.capacity = pq_group_table_capacity(all.shape, pq_context_working_size(statement, 1));
  uint64_t rows = all.partials.row_count * all.partition_count / PQ_PARTITIONS;
  uint64_t tasks = rows / PQ_MIN(TASK_ROWS, all.capacity / 2) + 1;
  all.task_count = (uint32_t)PQ_MIN(tasks, all.partition_count);
  return pq_parallel_for(&crew, all.task_count, run_task, &all, error);
}

pq_status pq_merge_partials(const pq_collection_view *partials, const pq_grouping *shape,
                            uint32_t end, pq_group_visitor *visit, void *context, pq_error *error) {
  return merge((merger){*partials, shape, 0, end, visit, context, 0, 0}, error);
}
