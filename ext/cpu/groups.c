#include "cpu/groups.h"

#include "base/memory.h"
#include "cpu/group_table.h"

enum {
  CACHED_TABLE = 4 << 20,
  PASSING_FILLS = 16, /* tables of rows passed on, for each that was searched in vain */
  SAMPLE_SHARE = 32,
};

/* ---- Compacting. Where few groups come again and again, the partials are merged early, so that
 * they take memory in proportion to the groups and not to the rows. */

static pq_status count_groups(void *context, const pq_column *columns, uint32_t count,
                              pq_error *error) {
  (void)columns, (void)error;
  PQ_ADD(*(uint64_t *)context, count);
  return PQ_OK;
}

/* A few partitions show whether merging would leave a third of them or fewer. If so, a new
 * collection takes the place of the old, so that the other threads can go on meanwhile. */
static pq_status compact(pq_groups *self, pq_error *error) {
  pq_collection_view old = pq_collection_look(self->partials);
  uint64_t rows = 0, groups = 0;
  uint32_t end = 0;
  for (; rows * SAMPLE_SHARE < old.row_count; end++) rows += pq_partition_rows(&old, end, end + 1);
  pq_status status = pq_merge_partials(&old, self->shape, end, count_groups, &groups, error);
  if (status != PQ_OK || groups > (rows + 1) / 3) return status;

  pq_partial_writer to = {self->shape, pq_collection_create(self->sink.context), 0};
  if (!to.collection) return pq_no_memory(error);
  pthread_rwlock_wrlock(&self->lock);
  self->partials = to.collection;
  pthread_rwlock_unlock(&self->lock);
  old = pq_collection_look(old.collection);
  status = pq_merge_partials(&old, self->shape, PQ_PARTITIONS, pq_write_partials, &to, error);
  pq_collection_free(old.collection);
  return status;
}

static uint64_t first_compaction(const pq_context *context) { return context->host.limit / 16; }

/* `size` is that of the partials. One thread at a time compacts them. */
static pq_status compact_if_due(pq_groups *self, uint64_t size, pq_error *error) {
  uint64_t due = __atomic_load_n(&self->compaction_size, __ATOMIC_RELAXED);
  if (due == 0 || size < due ||
      !__atomic_compare_exchange_n(&self->compaction_size, &due, 0, false, __ATOMIC_ACQUIRE,
                                   __ATOMIC_RELAXED)) {
    return PQ_OK;
  }
  pq_status status = compact(self, error);
  due = PQ_MAX(2 * pq_collection_look(self->partials).size, first_compaction(self->sink.context));
  __atomic_store_n(&self->compaction_size, due, __ATOMIC_RELEASE);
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
  return pq_group_table_capacity(self->shape, self->table_size);
}

static pq_status open_share(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  const pq_groups *self = (pq_groups *)sink;
  return pq_group_table_open(&((table_share *)share)->table, sink->context, self->shape,
                             capacity_of(self), self->table_size + 1, error);
}

static void close_share(pq_share *share) { pq_group_table_close(&((table_share *)share)->table); }

/* *size becomes that of all the partials. */
static pq_status write_table(pq_groups *self, const pq_builder *groups, uint64_t *size,
                             pq_error *error) {
  if (groups->count == 0) return PQ_OK;
  pthread_rwlock_rdlock(&self->lock);
  pq_status status = pq_write_partials(&(pq_partial_writer){self->shape, self->partials, 0},
                                       groups->columns, groups->count, error);
  *size = pq_collection_look(self->partials).size;
  pthread_rwlock_unlock(&self->lock);
  return status;
}

static pq_status flush(pq_cpu_sink *sink, pq_share *share, pq_error *error) {
  uint64_t ignored = 0;
  return write_table((pq_groups *)sink, &((table_share *)share)->table.groups, &ignored, error);
}

/* A table that has hardly met any group twice is not worth searching for a while. */
static pq_status make_room(pq_groups *self, table_share *own, uint32_t count, pq_error *error) {
  pq_group_table *table = &own->table;
  pq_status status = PQ_OK;
  if (pq_group_table_is_full(table, count)) {
    uint64_t size = 0;
    status = write_table(self, &table->groups, &size, error);
    if (status == PQ_OK) status = compact_if_due(self, size, error);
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

static const pq_sink_methods methods = {
    sizeof(table_share), open_share, close_share, add, absorb, flush};

pq_status pq_groups_open(pq_groups *self, pq_context *context, const pq_grouping *shape,
                         uint32_t count, pq_error *error) {
  /* Its strings take as much again. */
  size_t size = pq_context_working_size(context, count) / 2;
  *self = (pq_groups){.shape = shape,
                      .table_size = PQ_MIN(size, CACHED_TABLE),
                      .partials = pq_collection_create(context),
                      .compaction_size = first_compaction(context)};
  pthread_rwlock_init(&self->lock, NULL);
  pq_cpu_sink_init(&self->sink, &methods, context,
                   pq_group_table_most_rows(shape, capacity_of(self)));
  return self->partials ? PQ_OK : pq_no_memory(error);
}

void pq_groups_close(pq_groups *self) {
  pq_cpu_sink_close(&self->sink);
  pq_collection_free(self->partials);
  pthread_rwlock_destroy(&self->lock);
}

pq_status pq_groups_drain(pq_groups *self, pq_group_visitor *visit, void *context,
                          pq_error *error) {
  pq_collection_view all = pq_collection_look(self->partials);
  return pq_merge_partials(&all, self->shape, PQ_PARTITIONS, visit, context, error);
}
