#include "exec/group_set.h"

#include "base/memory.h"

enum { MOST_SORTED = 4096 };

pq_group_set *pq_group_set_new(const pq_grouping *shape, uint32_t partition_count, uint64_t seed,
                               pq_group_share *share, pq_group_file *file) {
  if (shape->key_count == 0) partition_count = 1;
  pq_group_set *set = pq_malloc(sizeof *set + partition_count * sizeof(pq_partition));
  if (!set) return NULL;
  *set = (pq_group_set){
      .shape = shape, .file = file, .seed = seed, .partition_count = partition_count};
  for (uint32_t i = 0; i < partition_count; i++) {
    set->partitions[i] = (pq_partition){.table = {.shape = shape, .share = share}};
    pthread_mutex_init(&set->partitions[i].lock, NULL);
  }
  return set;
}

void pq_group_set_free(pq_group_set *set) {
  for (uint32_t i = 0; set && i < set->partition_count; i++) {
    pq_group_table_clear(&set->partitions[i].table);
    pthread_mutex_destroy(&set->partitions[i].lock);
  }
  pq_free(set);
}

/* One group that is alone in its share stays, however large: no split could make it smaller. */
static bool is_alone(const pq_group_table *table) {
  return table->count == 1 && __atomic_load_n(&table->share->used, __ATOMIC_RELAXED) == table->size;
}

static pq_status add_run(pq_group_set *set, pq_partition *partition, pq_group_run *run,
                         pq_error *error) {
  pq_group_table *table = &partition->table;
  pq_status status = PQ_OK;
  while (status == PQ_OK && run->count > 0) {
    status = pq_group_table_add(table, run, table->count == 0 || is_alone(table), error);
    if (status != PQ_OK || is_alone(table)) continue;
    if (run->count > 0 || pq_group_table_is_over(table)) {
      __atomic_fetch_add(&set->spill_count, 1, __ATOMIC_RELAXED);
      status = pq_group_file_write(set->file, table, &partition->chain, error);
    }
  }
  return status;
}

/* Records in the order of their partitions. */
typedef struct sorting {
  uint32_t hashes[MOST_SORTED];
  uint16_t picks[MOST_SORTED];
  uint16_t starts[PQ_MOST_PARTITIONS + 1];
  uint64_t present; /* a bit for each partition that has any */
} sorting;

static void sort(const pq_group_set *set, const pq_cell *records, size_t cells, size_t count,
                 sorting *out) {
  uint8_t homes[MOST_SORTED];
  uint16_t next[PQ_MOST_PARTITIONS] = {0};
  uint32_t key_count = set->shape->key_count;
  uint32_t mask = set->partition_count - 1;
  for (size_t i = 0; i < count; i++, records += cells) {
    uint64_t hash = set->seed;
    for (uint32_t j = 0; j < key_count; j++) {
      /* Values of different kinds may have the same bits, and must part under some seed. */
      uint64_t kind = records[j].type == PQ_CELL_REAL ? PQ_CELL_INTEGER : records[j].type;
      hash = pq_cell_hash(hash + kind * set->seed, records[j]);
    }
    out->hashes[i] = (uint32_t)(hash >> 32);
    homes[i] = (uint8_t)(hash & mask);
    next[homes[i]]++;
  }
  out->present = 0;
  out->starts[0] = 0;
  for (uint32_t i = 0; i <= mask; i++) {
    out->present |= (uint64_t)(next[i] > 0) << i;
    out->starts[i + 1] = out->starts[i] + next[i];
    next[i] = out->starts[i];
  }
  for (size_t i = 0; i < count; i++) out->picks[next[homes[i]]++] = (uint16_t)i;
}

/* Partitions that are busy are left for later; it waits only when all that are left were busy. */
static pq_status add_some(pq_group_set *set, const pq_grouping *shape, const pq_cell *records,
                          size_t count, pq_error *error) {
  sorting sorted;
  sort(set, records, pq_record_size(shape) / sizeof(pq_cell), count, &sorted);
  bool waits = false;
  for (uint64_t left = sorted.present; left;) {
    uint64_t before = left;
    for (uint64_t untried = left; untried; untried &= untried - 1) {
      int i = __builtin_ctzll(untried);
      pq_partition *partition = &set->partitions[i];
      if ((waits ? pthread_mutex_lock : pthread_mutex_trylock)(&partition->lock) != 0) continue;
      pq_group_run run = {shape, records, sorted.hashes, sorted.picks + sorted.starts[i],
                          (size_t)(sorted.starts[i + 1] - sorted.starts[i])};
      pq_status status = add_run(set, partition, &run, error);
      pthread_mutex_unlock(&partition->lock);
      if (status != PQ_OK) return status;
      left &= ~((uint64_t)1 << i);
      waits = false;
    }
    waits = left == before;
  }
  return PQ_OK;
}

pq_status pq_group_set_add(pq_group_set *set, const pq_grouping *shape, const pq_cell *records,
                           size_t count, pq_error *error) {
  size_t cells = pq_record_size(shape) / sizeof(pq_cell);
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < count; i += MOST_SORTED) {
    status = add_some(set, shape, records + i * cells, PQ_MIN(count - i, MOST_SORTED), error);
  }
  return status;
}
