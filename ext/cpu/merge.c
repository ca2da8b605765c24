/* Merging partial groups. A task takes some neighbouring partitions of every chunk into one table,
 * which borrows their strings. If that table fills, the task starts again with each half of its
 * hashes in turn, so any number of groups can be merged in a fixed amount of memory. */
#include "base/memory.h"
#include "cpu/group_table.h"
#include "cpu/groups.h"

enum { TASK_ROWS = 1 << 14, LOWEST_SPLIT_BIT = 32 };

typedef struct merger {
  const pq_collection_view *partials;
  const pq_grouping *shape;
  uint32_t partition_count, task_count;
  pq_group_visitor *visit;
  void *context;
} merger;

typedef struct task {
  const merger *merger;
  uint32_t first, end; /* its partitions */
  pq_group_table table;
} task;

uint64_t pq_partition_rows(const pq_collection_view *partials, uint32_t first, uint32_t end) {
  uint64_t rows = 0;
  for (const pq_chunk *chunk = partials->chunks; chunk; chunk = chunk->next)
    rows += chunk->starts[end] - chunk->starts[first];
  return rows;
}

/* PQ_SPLIT if the table is full. */
static pq_status fill_table(task *self, pq_hash_part part, pq_error *error) {
  const pq_collection_view *partials = self->merger->partials;
  uint64_t rows = 0;
  pq_status status = pq_context_check(partials->collection->context, error);
  for (const pq_chunk *chunk = partials->chunks; status == PQ_OK && chunk; chunk = chunk->next) {
    uint32_t end = chunk->starts[self->end];
    for (uint32_t first = chunk->starts[self->first]; status == PQ_OK && first < end;) {
      uint32_t count = PQ_MIN(end - first, self->table.most_rows);
      status = pq_group_table_is_full(&self->table, count)
                   ? PQ_SPLIT
                   : pq_group_table_merge(&self->table, chunk, first, count, part, error);
      first += count;
      rows += count;
    }
  }
  pq_collection_note_reading(partials->collection, rows);
  return status;
}

/* `bit` is the one by which the part would be halved. */
static pq_status merge_part(task *self, pq_hash_part part, uint64_t bit, pq_error *error) {
  const merger *all = self->merger;
  const pq_builder *groups = &self->table.groups;
  pq_status status = fill_table(self, part, error);
  if (status == PQ_OK && groups->count > 0)
    return all->visit(all->context, groups->columns, groups->count, error);
  if (status != PQ_SPLIT) return status;
  if (bit >> LOWEST_SPLIT_BIT == 0)
    return pq_fail(error, PQ_TOO_BIG, "the groups cannot be merged within host_memory");
  part.mask |= bit;
  for (int half = 0; half < 2; half++, part.value |= bit) {
    pq_group_table_clear(&self->table);
    status = merge_part(self, part, bit >> 1, error);
    if (status != PQ_OK) break;
  }
  return status;
}

static pq_status run_task(void *context, size_t index, pq_error *error) {
  const merger *all = context;
  pq_context *statement = all->partials->collection->context;
  task self = {.merger = all,
               .first = (uint32_t)(index * all->partition_count / all->task_count),
               .end = (uint32_t)((index + 1) * all->partition_count / all->task_count)};
  uint64_t rows = pq_partition_rows(all->partials, self.first, self.end);
  if (rows == 0) return PQ_OK;
  uint32_t most = pq_group_table_capacity(all->shape, pq_context_working_size(statement, 1));
  pq_status status = pq_group_table_open(&self.table, statement, all->shape,
                                         (uint32_t)PQ_MIN(rows, most), 0, error);
  if (status == PQ_OK)
    status = merge_part(&self, (pq_hash_part){0}, (uint64_t)1 << (63 - PQ_PARTITION_BITS), error);
  pq_group_table_close(&self.table);
  return status;
}

pq_status pq_merge_partials(const pq_collection_view *partials, const pq_grouping *shape,
                            uint32_t end, pq_group_visitor *visit, void *context, pq_error *error) {
  pq_context *statement = partials->collection->context;
  uint32_t capacity = pq_group_table_capacity(shape, pq_context_working_size(statement, 1));
  uint64_t rows = partials->row_count * end / PQ_PARTITIONS;
  uint64_t tasks = rows / PQ_MIN(TASK_ROWS, capacity / 2) + 1;
  merger all = {partials, shape, end, (uint32_t)PQ_MIN(tasks, end), visit, context};
  return pq_parallel_for(&statement->crew, all.task_count, run_task, &all, error);
}
