#include "cpu/exec/groups.h"

#include "base/memory.h"
#include "cpu/exec/group_table.h"

enum {
  CACHED_TABLE = 4 << 20,
  PASSING_FILLS = 16, /* tables of rows passed on, for each that was searched in vain */
  SAMPLE_SHARE = 32,
};

/* ---- Compacting. Where few groups come again and again, the partials are merged early, so that
 * they take memory in proportion to the groups and not to the rows. Threads that would add more
 * meanwhile help with the merge instead. */

static pq_status count_groups(void *context, const pq_column *columns, uint32_t count,
                              pq_error *error) {
  (void)columns, (void)error;
  PQ_ADD(*(uint64_t *)context, count);
  return PQ_OK;
}

/* The functions down to compact_if_due() are called with the compaction lock held, and release it
 * while they merge. */

static pq_status lead_merge(pq_groups *self, pq_merge merge, pq_error *error) {
  self->merge = &merge;
  pthread_cond_broadcast(&self->compaction_changed);
  pthread_mutex_unlock(&self->compaction_lock);
  pq_status status = pq_merge_run(&merge, error);
  pthread_mutex_lock(&self->compaction_lock);
  self->merge = NULL;
  while (self->helper_count > 0)
    pthread_cond_wait(&self->compaction_changed, &self->compaction_lock);
  return status;
}

static pq_status join_compaction(pq_groups *self, pq_error *error) {
  pq_status status = PQ_OK;
  while (status == PQ_OK && self->is_compacting) {
    pq_merge *merge = self->merge;
    if (!merge || !pq_merge_has_tasks(merge)) {
      pthread_cond_wait(&self->compaction_changed, &self->compaction_lock);
      continue;
    }
    self->helper_count++;
    pthread_mutex_unlock(&self->compaction_lock);
    status = pq_merge_help(merge, error);
    pthread_mutex_lock(&self->compaction_lock);
    if (--self->helper_count == 0) pthread_cond_broadcast(&self->compaction_changed);
  }
  return status;
}

/* A few partitions show whether merging would leave a third of them or fewer. Until that is known,
 * the other threads may add an eighth more. *size is that of the partials which it could not make
 * fewer. */
static pq_status compact(pq_groups *self, uint64_t *size, pq_error *error) {
  pq_collection_view old = pq_collection_look(self->partials);
  self->compaction_size += self->compaction_size / 8;
  uint64_t rows = 0, groups = 0;
  uint32_t end = 0;
  for (; rows * SAMPLE_SHARE < old.row_count; end++) rows += pq_partition_rows(&old, end, end + 1);
  pq_status status =
      lead_merge(self, pq_merge_plan(&old, self->shape, end, count_groups, &groups), error);
  *size = pq_collection_look(self->partials).size;
  if (status != PQ_OK || groups > (rows + 1) / 3) return status;

  pq_partial_writer to = {.shape = self->shape,
                          .collection = pq_collection_create(self->sink.context)};
  if (!to.collection) return pq_no_memory(error);
  pthread_rwlock_wrlock(&self->lock);
  self->partials = to.collection;
  pthread_rwlock_unlock(&self->lock);
  self->compaction_size = 0;
  old = pq_collection_look(old.collection);
  status = lead_merge(self, pq_merge_plan(&old, self->shape, PQ_PARTITIONS, pq_write_partials, &to),
                      error);
  pq_collection_free(old.collection);
  *size = to.size;
  return status;
}

/* Few groups must stay within the eighth of host_memory that collections are always allowed. Half
 * of that is for the merged groups and for unused room in blocks. The other half must also hold a
 * table from each thread, since those are written before their threads join the compaction. */
static uint64_t first_compaction(const pq_groups *self) {
  const pq_context *context = self->sink.context;
  uint64_t half = context->host.limit / 16;
  uint64_t tables = (uint64_t)pq_context_worker_count(context) * self->table_size;
  return half - PQ_MIN(tables, half / 4 * 3);
}

static pq_status compact_if_due(pq_groups *self, pq_error *error) {
  pq_status status = PQ_OK;
  pthread_mutex_lock(&self->compaction_lock);
  bool is_due = pq_collection_look(self->partials).size >= self->compaction_size;
  if (is_due && self->is_compacting) {
    status = join_compaction(self, error);
  } else if (is_due) {
    self->is_compacting = true;
    uint64_t size = 0;
    status = compact(self, &size, error);
    self->is_compacting = false;
    self->compaction_size = PQ_MAX(2 * size, first_compaction(self));
    pthread_cond_broadcast(&self->compaction_changed);
  }
  pthread_mutex_unlock(&self->compaction_lock);
  return status;
}

/* ---- The sink */

typedef struct table_share {
  pq_share base;
  pq_group_table table;
  uint64_t row_count;     /* in the table's groups */
  uint32_t passing_fills; /* for so many more, rows are passed on with no search */
} table_share;

static uint32_t capacity_of(const pq_groups *self) {
  uint32_t sums = 0;
  for (uint32_t i = 0; i < self->shape->state_count; i++)
    sums += pq_state_is_sum(self->shape->states[i].kind);
  return pq_group_table_capacity(self->shape, sums, self->table_size);
}

static pq_status open_share(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  const pq_groups *self = (pq_groups *)sink;
  return pq_group_table_open(&((table_share *)share)->table, sink->context, self->shape,
                             capacity_of(self), self->table_size + 1, error);
}

static void close_share(pq_share *share) { pq_group_table_close(&((table_share *)share)->table); }

static pq_status write_table(pq_groups *self, const pq_column *columns, uint32_t count,
                             pq_error *error) {
  if (count == 0) return PQ_OK;
  pthread_rwlock_rdlock(&self->lock);
  pq_status status =
      pq_write_partials(&(pq_partial_writer){.shape = self->shape, .collection = self->partials},
                        columns, count, error);
  pthread_rwlock_unlock(&self->lock);
  return status;
}

static pq_status flush(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  const pq_builder *groups = &((table_share *)share)->table.groups;
  return write_table((pq_groups *)sink, groups->columns, groups->count, error);
}

/* A table that has hardly met any group twice is not worth searching for a while. */
static pq_status make_room(pq_groups *self, table_share *own, uint32_t count, pq_error *error) {
  pq_group_table *table = &own->table;
  pq_status status = PQ_OK;
  if (pq_group_table_is_full(table, count)) {
    status = write_table(self, table->groups.columns, table->groups.count, error);
    if (status == PQ_OK) status = compact_if_due(self, error);
    if (table->is_passing) {
      own->passing_fills--;
    } else if (self->shape->key_count > 0 && table->groups.count > own->row_count * 3 / 4) {
      own->passing_fills = PASSING_FILLS;
    }
    table->is_passing = own->passing_fills > 0;
    own->row_count = 0;
    pq_group_table_clear(table);
  }
  own->row_count += count;
  return status;
}

static pq_status add(pq_cpu_sink *sink, pq_share *share, const pq_output_rows *rows,
                     pq_error *error) {
  table_share *own = (table_share *)share;
  if (share->is_fresh) own->table.has_places = false;
  pq_status status = make_room((pq_groups *)sink, own, rows->bench->count, error);
  if (status != PQ_OK) return status;
  return pq_group_table_add(&own->table, rows->feed, rows->bench, rows->outputs, error);
}

static pq_status absorb(pq_cpu_sink *sink, pq_share *share, const pq_chunk *chunk, uint32_t first,
                        uint32_t count, pq_error *error) {
  table_share *own = (table_share *)share;
  pq_status status = make_room((pq_groups *)sink, own, count, error);
  if (status != PQ_OK) return status;
  return pq_group_table_merge(&own->table, chunk, first, count, error);
}

static pq_status pass(pq_cpu_sink *sink, const pq_chunk *rows, pq_error *error) {
  pq_groups *self = (pq_groups *)sink;
  uint32_t width = self->shape->key_count + self->shape->state_count;
  pq_column *columns = pq_calloc(width + 1, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  pq_buffer hashes = {0};
  pq_status status =
      pq_context_take(sink->context, rows->row_count * sizeof(uint64_t), &hashes, error);
  if (status == PQ_OK) {
    memcpy(columns, rows->columns, width * sizeof *columns);
    columns[width] = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
    columns[width].words = (void *)hashes.data;
    pq_group_index_hash(sink->context->seed, columns, self->shape->key_count, rows->row_count,
                        columns[width].words);
    status = write_table(self, columns, rows->row_count, error);
  }
  pq_context_give(sink->context, &hashes);
  pq_free(columns);
  return status == PQ_OK ? compact_if_due(self, error) : status;
}

static const pq_sink_methods methods = {
    sizeof(table_share), open_share, close_share, add, absorb, flush, pass};

pq_status pq_groups_open(pq_groups *self, pq_context *context, const pq_grouping *shape,
                         uint32_t count, pq_error *error) {
  /* Its strings take as much again. */
  size_t size = pq_context_working_size(context, count) / 2;
  *self = (pq_groups){.shape = shape,
                      .table_size = PQ_MIN(size, CACHED_TABLE),
                      .partials = pq_collection_create(context)};
  pthread_rwlock_init(&self->lock, NULL);
  pthread_mutex_init(&self->compaction_lock, NULL);
  pthread_cond_init(&self->compaction_changed, NULL);
  pq_cpu_sink_init(&self->sink, &methods, context,
                   pq_group_table_most_rows(shape, capacity_of(self)));
  self->sink.capacity = capacity_of(self);
  self->compaction_size = first_compaction(self);
  return self->partials ? PQ_OK : pq_no_memory(error);
}

void pq_groups_discard(pq_groups *self) {
  pq_collection_free(self->partials);
  self->partials = NULL;
}

void pq_groups_close(pq_groups *self) {
  pq_cpu_sink_close(&self->sink);
  pq_collection_free(self->partials);
  pthread_rwlock_destroy(&self->lock);
  pthread_mutex_destroy(&self->compaction_lock);
  pthread_cond_destroy(&self->compaction_changed);
}

pq_status pq_groups_drain(pq_groups *self, pq_group_visitor *visit, void *context,
                          pq_error *error) {
  pq_collection_view all = pq_collection_look(self->partials);
  pq_merge merge = pq_merge_plan(&all, self->shape, PQ_PARTITIONS, visit, context);
  pq_merge_enlarge(&merge);
  return pq_merge_run(&merge, error);
}
