#include "cpu/exec/join_build.h"

#include "base/vectorised.h"
#include "cpu/exec/join_keys.h"
#include "cpu/exec/slices.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

typedef struct cleared {
  uint8_t *items;
  size_t item_size;
} cleared;

static void clear_slice(void *context, uint32_t first, uint32_t count) {
  const cleared *all = context;
  memset(all->items + first * all->item_size, 0, count * all->item_size);
}

static pq_status clear(const pq_backend_call *call, void *items, uint32_t count, size_t item_size,
                       pq_error *error) {
  return pq_for_slices(call->context, count, clear_slice, &(cleared){items, item_size}, error);
}

/* ---- The range of a key, and its filter */

typedef struct measuring {
  const pq_column *column;
  pthread_mutex_t lock;
  pq_integer_range range;
} measuring;

PQ_VECTORISED static pq_integer_range integer_range(pq_column column, size_t count) {
  int64_t least = INT64_MAX, most = INT64_MIN;
  if (!column.types && column.type != PQ_CELL_INTEGER) count = 0;
  EACH_ROW {
    if (column.types && column.types[i] != PQ_CELL_INTEGER) continue;
    least = PQ_MIN(least, (int64_t)column.words[i]);
    most = PQ_MAX(most, (int64_t)column.words[i]);
  }
  return (pq_integer_range){least, most};
}

static void measure_slice(void *context, uint32_t first, uint32_t count) {
  measuring *all = context;
  pq_integer_range own = integer_range(pq_column_from(*all->column, first), count);
  pthread_mutex_lock(&all->lock);
  all->range.least = PQ_MIN(all->range.least, own.least);
  all->range.most = PQ_MAX(all->range.most, own.most);
  pthread_mutex_unlock(&all->lock);
}

pq_status pq_cpu_measure_keys(const pq_backend_call *call, const pq_column *column,
                              uint32_t row_count, pq_integer_range *out, pq_error *error) {
  measuring all = {column, PTHREAD_MUTEX_INITIALIZER, {INT64_MAX, INT64_MIN}};
  pq_status status = pq_for_slices(call->context, row_count, measure_slice, &all, error);
  pthread_mutex_destroy(&all.lock);
  *out = all.range;
  return status;
}

typedef struct filling {
  const pq_column *column;
  const pq_key_filter *filter;
} filling;

static void set_bits(const pq_key_filter *filter, pq_filter_bits place) {
  uint64_t *word = &filter->words[place.word];
  if (place.bits & ~__atomic_load_n(word, __ATOMIC_RELAXED))
    __atomic_fetch_or(word, place.bits, __ATOMIC_RELAXED);
}

/* Keys that are in order set a whole word of a bitmap at once. */
static void fill_slice(void *context, uint32_t first, uint32_t count) {
  const filling *all = context;
  const pq_key_filter filter = *all->filter;
  const pq_column column = pq_column_from(*all->column, first);
  pq_filter_bits held = {0, 0};
  EACH_ROW {
    pq_filter_bits next = pq_key_filter_bits(&filter, pq_column_at(&column, i));
    if (next.word != held.word) {
      __builtin_prefetch(&filter.words[next.word]);
      set_bits(&filter, held);
      held.bits = 0;
    }
    held = (pq_filter_bits){held.bits | next.bits, next.word};
  }
  set_bits(&filter, held);
}

pq_status pq_cpu_fill_filter(const pq_backend_call *call, const pq_column *column,
                             uint32_t row_count, const pq_key_filter *filter, pq_error *error) {
  pq_status status = clear(call, filter->words, filter->word_count, sizeof(uint64_t), error);
  if (status != PQ_OK) return status;
  return pq_for_slices(call->context, row_count, fill_slice, &(filling){column, filter}, error);
}

/* ---- The entries */

typedef struct insertion {
  const pq_join_index *index;
  bool has_duplicates; /* atomic */
} insertion;

static void insert_slice(void *context, uint32_t first, uint32_t count) {
  insertion *all = context;
  if (all->index->marks) memset(all->index->marks + first, 0, count);
  if (pq_insert_keys(all->index, first, count))
    __atomic_store_n(&all->has_duplicates, true, __ATOMIC_RELAXED);
}

pq_status pq_cpu_insert_rows(const pq_backend_call *call, const pq_join_index *index,
                             bool *has_duplicates, pq_error *error) {
  insertion all = {index, false};
  pq_status status = clear(call, index->entries, index->size, sizeof(uint32_t), error);
  if (status == PQ_OK)
    status = pq_for_slices(call->context, index->row_count, insert_slice, &all, error);
  *has_duplicates = all.has_duplicates;
  return status;
}

/* ---- The groups. A stable counting sort orders the rows by their leaders, in two levels: all the
 * threads deal them into buckets of neighbouring leaders, and one thread then takes each bucket. */

enum { BUCKETS = 256 };

typedef struct grouper {
  const pq_join_index *index;
  uint32_t shift;              /* from a leader to its bucket */
  uint32_t (*places)[BUCKETS]; /* for each slice: first its counts, and then where its rows go */
  uint32_t starts[BUCKETS + 1];
  uint32_t *dealt;
} grouper;

static void lead_slice(void *context, uint32_t first, uint32_t count) {
  const grouper *all = context;
  uint32_t *leaders = all->index->leaders + first;
  pq_find_leaders(all->index, all->index->keys, first, count, leaders);
  if (!all->places) return;
  uint32_t *counts = all->places[first / PQ_SLICE_ROWS];
  memset(all->index->groups + first, 0, count * sizeof(pq_key_group));
  EACH_ROW {
    if (pq_is_skipped(all->index, first + (uint32_t)i)) leaders[i] = PQ_MISSING_ROW;
    if (leaders[i] != PQ_MISSING_ROW) counts[leaders[i] >> all->shift]++;
  }
}

static void deal_slice(void *context, uint32_t first, uint32_t count) {
  const grouper *all = context;
  const uint32_t *leaders = all->index->leaders;
  uint32_t *places = all->places[first / PQ_SLICE_ROWS];
  for (uint32_t row = first; row < first + count; row++) {
    if (leaders[row] != PQ_MISSING_ROW) all->dealt[places[leaders[row] >> all->shift]++] = row;
  }
}

static pq_status sort_bucket(void *context, size_t bucket, pq_error *error) {
  (void)error;
  const grouper *all = context;
  const pq_join_index index = *all->index;
  uint32_t place = all->starts[bucket];
  const uint32_t *rows = all->dealt + place;
  size_t count = all->starts[bucket + 1] - place;
  EACH_ROW index.groups[index.leaders[rows[i]]].count++;
  size_t end = PQ_MIN((bucket + 1) << all->shift, index.row_count);
  for (size_t leader = bucket << all->shift; leader < end; leader++) {
    uint32_t size = index.groups[leader].count;
    index.groups[leader] = (pq_key_group){place, 0};
    place += size;
  }
  EACH_ROW {
    pq_key_group *group = &index.groups[index.leaders[rows[i]]];
    index.members[group->first + group->count++] = rows[i];
  }
  return PQ_OK;
}

pq_status pq_cpu_group_rows(const pq_backend_call *call, const pq_join_index *index,
                            uint32_t *spare, pq_error *error) {
  size_t slice_count = pq_slice_count(index->row_count);
  grouper all = {.index = index, .shift = 12, .dealt = spare};
  if (!index->groups)
    return pq_for_slices(call->context, index->row_count, lead_slice, &all, error);
  while (index->row_count >> all.shift >= BUCKETS) all.shift++;
  all.places = pq_calloc(slice_count, sizeof *all.places);
  if (!all.places) return pq_no_memory(error);
  pq_status status = pq_for_slices(call->context, index->row_count, lead_slice, &all, error);
  uint32_t bucket_count = (index->row_count >> all.shift) + 1;
  for (uint32_t bucket = 0, place = 0; bucket < bucket_count; bucket++) {
    for (size_t i = 0; i < slice_count; i++) {
      uint32_t count = all.places[i][bucket];
      all.places[i][bucket] = place;
      place += count;
    }
    all.starts[bucket + 1] = place;
  }
  if (status == PQ_OK)
    status = pq_for_slices(call->context, index->row_count, deal_slice, &all, error);
  if (status == PQ_OK)
    status = pq_parallel_for(&call->context->crew, bucket_count, sort_bucket, &all, error);
  pq_free(all.places);
  return status;
}
