/* Each grouping has a set of partitions. To finish a set, the partitions that never spilled are
 * used as they stand. Each of the others is then read, by several threads, into a new set with
 * another seed, which is finished in the same way. The groupings of count(DISTINCT) are finished
 * first, into counts for grouping 0. */
#include "exec/groups.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/workers.h"
#include "exec/group_set.h"

enum {
  FEWEST_PARTITIONS = 8,
  SMALLEST_PARTITION = 64 << 10,
  SMALLEST_PIECE = 4 << 10,
  LARGEST_PIECE = 256 << 10,
  BYTES_FOR_A_THREAD = 512 << 10, /* less is not worth waking one */
  MOST_LEVELS = 16,
};

/* A set that is being finished. */
typedef struct level {
  pq_group_set *set;
  uint32_t next;                  /* the partitions before this have no chain left */
  uint64_t file_end, spill_count; /* when it began: of the file, and of grouping 0 */
} level;

struct pq_groups {
  const pq_grouping *groupings;
  uint32_t grouping_count, partition_count;
  pq_grouping shape;
  unsigned threads, fork_count;
  uint64_t room, seed;
  pq_account account;
  pq_group_share first_share, split_share; /* of `sets`, and of those that they are split into */
  pq_group_file file;

  pthread_mutex_t lock; /* for the failure, and for a chain that is being read */
  pq_status status;     /* atomic */
  pq_error failure;

  const pq_watch *watch;
  pthread_t caller;  /* the only thread that may ask the watch */
  uint32_t grouping; /* the one being finished */
  level levels[MOST_LEVELS];
  uint32_t depth;
  bool is_finishing;
  uint32_t partition; /* of the deepest level, and the block in it, that is given out next */
  size_t block;

  pq_group_set *sets[];
};

/* The floors come to a quarter of `size`. */
static void set_share(pq_group_share *share, uint64_t size, uint64_t table_count) {
  share->limit = size - size / 4;
  share->floor = size / 4 / table_count;
}

static uint64_t random_seed(const void *address) {
  uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed) return seed;
  return pq_hash_word(pq_now_ns(), (uintptr_t)address);
}

static pq_group_set *new_set(pq_groups *groups, const pq_grouping *shape, pq_group_share *share) {
  groups->seed = pq_hash_word(groups->seed, 1);
  return pq_group_set_new(shape, groups->partition_count, groups->seed, share, &groups->file);
}

pq_status pq_groups_open(const pq_grouping *groupings, uint32_t grouping_count, pq_budget *budget,
                         unsigned threads, pq_groups **out, pq_error *error) {
  pq_groups *groups = *out = pq_calloc(1, sizeof *groups + grouping_count * sizeof(pq_group_set *));
  if (!groups) return pq_no_memory(error);
  groups->groupings = groupings;
  groups->grouping_count = grouping_count;
  groups->shape = groupings[0];
  groups->shape.count_count += grouping_count - 1;
  groups->threads = PQ_MAX(threads, 1);
  groups->fork_count = pq_fork_count();
  groups->seed = random_seed(groups);
  groups->account.budget = budget;
  groups->first_share.account = groups->split_share.account = &groups->account;
  pthread_mutex_init(&groups->lock, NULL);

  /* The tables have three eighths of the budget; pieces on their way have up to one more. */
  groups->room = budget->limit / 8 * 3;
  uint64_t piece_size = PQ_MIN(budget->limit / 32 / groups->threads, LARGEST_PIECE);
  pq_group_file_init(&groups->file, &groups->account, PQ_MAX(piece_size, SMALLEST_PIECE));
  uint32_t count = groups->threads > 4 ? PQ_MOST_PARTITIONS : 16;
  while (count > FEWEST_PARTITIONS && groups->room / grouping_count / count < SMALLEST_PARTITION) {
    count /= 2;
  }
  groups->partition_count = count;
  uint64_t keyed = grouping_count - (groups->shape.key_count == 0);
  set_share(&groups->first_share, groups->room, count * keyed + grouping_count - keyed);

  for (uint32_t i = 0; i < grouping_count; i++) {
    groups->sets[i] = new_set(groups, i ? &groupings[i] : &groups->shape, &groups->first_share);
    if (!groups->sets[i]) return pq_no_memory(error);
  }
  return PQ_OK;
}

void pq_groups_close(pq_groups *groups) {
  if (!groups || groups->fork_count != pq_fork_count()) return; /* a child's pools start empty */
  for (uint32_t i = 1; i < groups->depth; i++) pq_group_set_free(groups->levels[i].set);
  for (uint32_t i = 0; i < groups->grouping_count; i++) pq_group_set_free(groups->sets[i]);
  pq_group_file_close(&groups->file);
  pq_account_settle(&groups->account);
  pthread_mutex_destroy(&groups->lock);
  pq_free(groups);
}

static pq_status earlier_failure(const pq_groups *groups, pq_error *error) {
  pq_status status = __atomic_load_n(&groups->status, __ATOMIC_ACQUIRE);
  if (status != PQ_OK) *error = groups->failure;
  return status;
}

static pq_status remember(pq_groups *groups, pq_status status, const pq_error *error) {
  if (status == PQ_OK) return PQ_OK;
  pthread_mutex_lock(&groups->lock);
  if (groups->status == PQ_OK) {
    groups->failure = *error;
    __atomic_store_n(&groups->status, status, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&groups->lock);
  return status;
}

pq_status pq_groups_add(pq_groups *groups, uint32_t grouping, const pq_cell *records, size_t count,
                        pq_error *error) {
  pq_status status = earlier_failure(groups, error);
  if (status != PQ_OK) return status;
  status =
      pq_group_set_add(groups->sets[grouping], &groups->groupings[grouping], records, count, error);
  return remember(groups, status, error);
}

const pq_grouping *pq_groups_shape(const pq_groups *groups) { return &groups->shape; }

uint64_t pq_groups_spilled(const pq_groups *groups) {
  return __atomic_load_n(&groups->file.written, __ATOMIC_RELAXED);
}

/* ---- Finishing */

typedef struct chore {
  pq_groups *groups;
  pq_group_set *set;
  pq_group_chain *chain; /* to read into the set */
  bool spills_all;       /* and not only the partitions that have spilled before */
} chore;

static pq_status check(pq_groups *groups, pq_error *error) {
  if (!pthread_equal(pthread_self(), groups->caller)) return earlier_failure(groups, error);
  return remember(groups, pq_watch_check(groups->watch, error), error);
}

static pq_status for_partitions(chore *work, pq_task *task, pq_error *error) {
  const pq_group_set *set = work->set;
  uint64_t size = 0;
  for (uint32_t i = 0; i < set->partition_count; i++) size += set->partitions[i].table.size;
  pq_crew crew = {.threads = PQ_MIN(work->groups->threads, size / BYTES_FOR_A_THREAD + 1)};
  return pq_parallel_for(&crew, set->partition_count, task, work, error);
}

static pq_status spill_partition(void *context, size_t index, pq_error *error) {
  const chore *work = context;
  pq_partition *partition = &work->set->partitions[index];
  if (!work->spills_all && partition->chain.piece_count == 0) return PQ_OK;
  pq_status status = check(work->groups, error);
  if (status != PQ_OK) return status;
  return pq_group_file_write(&work->groups->file, &partition->table, &partition->chain, error);
}

static pq_status read_piece(void *context, size_t index, pq_error *error) {
  (void)index;
  const chore *work = context;
  pq_groups *groups = work->groups;
  pq_status status = check(groups, error);
  if (status != PQ_OK) return status;

  pq_group_piece piece;
  pthread_mutex_lock(&groups->lock);
  status = pq_group_file_pop(&groups->file, work->chain, &piece, error);
  pthread_mutex_unlock(&groups->lock);
  if (status != PQ_OK) return status;

  pq_buffer buffer;
  const pq_grouping *shape = work->set->shape;
  status = pq_group_file_read(&groups->file, shape, &piece, &buffer, error);
  if (status == PQ_OK) {
    status = pq_group_set_add(work->set, shape, (void *)buffer.data, piece.count, error);
  }
  pq_group_buffer_give(&groups->account, &buffer);
  return status;
}

/* After this, each table of the deepest level is empty or has whole groups. */
static pq_status settle_level(pq_groups *groups, pq_error *error) {
  chore work = {.groups = groups, .set = groups->levels[groups->depth - 1].set};
  groups->partition = 0;
  return work.set->spill_count ? for_partitions(&work, spill_partition, error) : PQ_OK;
}

static pq_status begin_grouping(pq_groups *groups, uint32_t grouping, pq_error *error) {
  groups->grouping = grouping;
  groups->levels[0] = (level){.set = groups->sets[grouping]};
  groups->depth = 1;
  return settle_level(groups, error);
}

/* A split has all the room, but for a half while it makes counts for a grouping 0 with keys. */
static pq_status make_way(pq_groups *groups, pq_error *error) {
  bool is_shared = groups->grouping > 0 && groups->shape.key_count > 0;
  uint64_t room = is_shared ? groups->room / 2 : groups->room;
  set_share(&groups->split_share, room, groups->partition_count);
  set_share(&groups->first_share, room, groups->partition_count);
  pq_status status = PQ_OK;
  if (groups->first_share.used <= (is_shared ? room : room / 16)) return status;
  for (uint32_t i = 0; status == PQ_OK && i < groups->grouping_count; i++) {
    chore work = {.groups = groups, .set = groups->sets[i], .spills_all = true};
    work.set->spill_count++;
    status = for_partitions(&work, spill_partition, error);
  }
  return status;
}

static pq_status split(pq_groups *groups, pq_group_chain *chain, pq_error *error) {
  pq_status status = make_way(groups, error);
  if (status != PQ_OK) return status;
  /* Only keys that collide under every seed get so deep. They stay together. */
  if (groups->depth == MOST_LEVELS - 1) groups->split_share.limit = UINT64_MAX / 2;
  if (groups->depth == MOST_LEVELS) return pq_fail(error, PQ_TOO_BIG, "too many groups");
  pq_group_set *set = new_set(groups, groups->levels[0].set->shape, &groups->split_share);
  if (!set) return pq_no_memory(error);
  groups->levels[groups->depth++] = (level){
      .set = set, .file_end = groups->file.end, .spill_count = groups->sets[0]->spill_count};

  uint64_t useful = chain->piece_count * chain->largest / BYTES_FOR_A_THREAD + 1;
  uint64_t affordable = PQ_MAX(groups->room / 8 / chain->largest, 1);
  pq_crew crew = {.threads = PQ_MIN(groups->threads, PQ_MIN(useful, affordable))};
  chore work = {.groups = groups, .set = set, .chain = chain};
  status = pq_parallel_for(&crew, chain->piece_count, read_piece, &work, error);
  return status == PQ_OK ? settle_level(groups, error) : status;
}

/* Once the deepest level's tables are cleared, go on to the next level, or to a depth of 0. */
static pq_status advance(pq_groups *groups, pq_error *error) {
  for (; groups->depth > 0; groups->depth--) {
    level *top = &groups->levels[groups->depth - 1];
    while (top->next < top->set->partition_count) {
      pq_group_chain *chain = &top->set->partitions[top->next++].chain;
      if (chain->piece_count > 0) return split(groups, chain, error);
    }
    if (groups->depth == 1) continue;
    pq_group_set_free(top->set);
    /* All that was written since it began has been read, unless grouping 0 wrote some of it. */
    if (top->spill_count == groups->sets[0]->spill_count) groups->file.end = top->file_end;
  }
  return PQ_OK;
}

/* Add a count of 1 to grouping 0 for each record whose last key is not NULL. `made` has room for
 * `capacity` records of grouping 0, which are zeros but for their keys and that count. */
static pq_status count_records(pq_groups *groups, const pq_cell *records, size_t count,
                               pq_cell *made, size_t capacity, pq_error *error) {
  const pq_grouping *shape = &groups->shape;
  size_t cells = pq_record_size(shape) / sizeof(pq_cell);
  uint32_t keys = shape->key_count;
  uint32_t counter = groups->groupings[0].count_count + groups->grouping - 1;
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < count;) {
    size_t made_count = 0;
    for (; i < count && made_count < capacity; i++, records += keys + 1) {
      if (records[keys].type == PQ_CELL_NULL) continue;
      if (keys == 0 && made_count > 0) {
        pq_record_counts(shape, made)[counter]++;
        continue;
      }
      pq_cell *record = made + made_count++ * cells;
      for (uint32_t j = 0; j < keys; j++) record[j] = records[j];
      pq_record_counts(shape, record)[counter] = 1;
    }
    status = pq_group_set_add(groups->sets[0], shape, made, made_count, error);
  }
  return status;
}

static pq_status count_partition(void *context, size_t index, pq_error *error) {
  const chore *work = context;
  pq_groups *groups = work->groups;
  pq_group_table *table = &work->set->partitions[index].table;
  size_t record_size = pq_record_size(&groups->shape);
  size_t capacity = groups->shape.key_count ? groups->file.piece_size / record_size : 0;
  capacity = PQ_MAX(PQ_MIN(capacity, table->count), 2);

  pq_buffer made = {0};
  pq_status status = PQ_OK;
  if (table->count > 0) {
    status = pq_group_buffer_take(&groups->account, capacity * record_size, &made, error);
  }
  if (made.data) memset(made.data, 0, capacity * record_size);
  for (size_t block = 0; made.data && status == PQ_OK && block < table->records.count; block++) {
    size_t count = 0;
    const pq_cell *records = pq_group_table_finish(table, block, &count);
    status = count_records(groups, records, count, (void *)made.data, capacity, error);
    if (status == PQ_OK) status = check(groups, error);
  }
  pq_group_buffer_give(&groups->account, &made);
  pq_group_table_clear(table);
  return status;
}

static pq_status count_distinct(pq_groups *groups, uint32_t grouping, pq_error *error) {
  pq_status status = begin_grouping(groups, grouping, error);
  while (status == PQ_OK && groups->depth > 0) {
    chore work = {.groups = groups, .set = groups->levels[groups->depth - 1].set};
    status = for_partitions(&work, count_partition, error);
    if (status == PQ_OK) status = advance(groups, error);
  }
  return status;
}

static pq_status add_empty_record(pq_groups *groups, pq_error *error) {
  pq_cell *record = pq_calloc(1, pq_record_size(&groups->shape));
  if (!record) return pq_no_memory(error);
  pq_status status = pq_group_set_add(groups->sets[0], &groups->shape, record, 1, error);
  pq_free(record);
  return status;
}

static pq_status begin_finishing(pq_groups *groups, pq_error *error) {
  groups->is_finishing = true;
  pq_status status = groups->shape.key_count == 0 ? add_empty_record(groups, error) : PQ_OK;
  for (uint32_t i = 1; status == PQ_OK && i < groups->grouping_count; i++) {
    status = count_distinct(groups, i, error);
  }
  return status == PQ_OK ? begin_grouping(groups, 0, error) : status;
}

pq_status pq_groups_next(pq_groups *groups, const pq_watch *watch, const pq_cell **records,
                         size_t *count, pq_error *error) {
  *records = NULL;
  *count = 0;
  groups->watch = watch;
  groups->caller = pthread_self();
  pq_status status = earlier_failure(groups, error);
  if (status == PQ_OK) status = check(groups, error);
  if (status == PQ_OK && !groups->is_finishing) status = begin_finishing(groups, error);
  while (status == PQ_OK && *count == 0 && groups->depth > 0) {
    pq_group_set *set = groups->levels[groups->depth - 1].set;
    if (groups->partition == set->partition_count) {
      status = advance(groups, error);
      continue;
    }
    pq_group_table *table = &set->partitions[groups->partition].table;
    if (groups->block < table->records.count) {
      *records = pq_group_table_finish(table, groups->block++, count);
    } else {
      pq_group_table_clear(table);
      groups->partition++;
      groups->block = 0;
    }
  }
  return remember(groups, status, error);
}
