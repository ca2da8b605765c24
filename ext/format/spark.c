#include "format/spark.h"

#include <string.h>

#include "base/memory.h"
#include "format/writer.h"

static const struct {
  size_t size;
  int64_t per_day;
} units[] = {
    [PQ_REBASE_DAYS] = {4, 1},
    [PQ_REBASE_MILLIS] = {8, PQ_MILLIS_IN_DAY},
    [PQ_REBASE_MICROS] = {8, PQ_MICROS_IN_DAY},
    [PQ_REBASE_INT96] = {12, PQ_MICROS_IN_DAY},
};

/* ---- Bounds */

/* False, with *out as it was, if the bound is absent or of the wrong size. */
static bool load_bound(pq_rebase rebase, pq_bytes bound, int64_t *out) {
  if (!bound.data || bound.size != units[rebase].size) return false;
  uint32_t words[3] = {0};
  uint32_t odd_nanos = 0;
  memcpy(words, bound.data, bound.size);
  *out = rebase == PQ_REBASE_INT96  ? pq_int96_micros(words, &odd_nanos)
         : rebase == PQ_REBASE_DAYS ? (int32_t)words[0]
                                    : (int64_t)(words[0] | (uint64_t)words[1] << 32);
  return true;
}

static void rebase_bound(pq_rebase rebase, uint8_t *bound) {
  union {
    int32_t days;
    int64_t ticks;
    uint32_t words[3];
  } aligned = {0};
  memcpy(&aligned, bound, units[rebase].size);
  pq_rebase_values(rebase, &aligned, 0, 1, 1);
  memcpy(bound, &aligned, units[rebase].size);
}

static void store_midnight(pq_rebase rebase, int64_t day, uint8_t *bound) {
  int64_t count = day * units[rebase].per_day;
  uint32_t words[3] = {(uint32_t)count, (uint32_t)((uint64_t)count >> 32)};
  if (rebase == PQ_REBASE_INT96) pq_int96_store(count, 0, words);
  memcpy(bound, words, units[rebase].size);
}

/* Whether a stored day is a Julian leap day that rebasing merges with the next. */
static bool is_merged(int64_t day) {
  return pq_rebase_count(day, 1) == pq_rebase_count(day + 1, 1);
}

static void rebase_pair(pq_rebase rebase, uint8_t *bytes, pq_bytes min, pq_bytes max,
                        pq_exactness *min_exactness, pq_exactness *max_exactness) {
  int64_t low = INT64_MIN, high = INT64_MAX;
  bool has_min = load_bound(rebase, min, &low), has_max = load_bound(rebase, max, &high);
  /* Bounds that will be rejected later are not rebased, so that they are still rejected. */
  if (rebase == PQ_REBASE_INT96 ? !pq_int96_bounds_are_sound(min, max) : low > high) return;

  int64_t first_day = pq_floor_divide(low, units[rebase].per_day);
  int64_t last_day = pq_floor_divide(high, units[rebase].per_day);
  bool may_mingle = rebase != PQ_REBASE_DAYS && first_day < last_day;
  if (has_min && may_mingle && is_merged(first_day)) {
    store_midnight(rebase, pq_rebase_count(first_day, 1), bytes + (min.data - bytes));
    *min_exactness = PQ_INEXACT;
  } else if (has_min) {
    rebase_bound(rebase, bytes + (min.data - bytes));
  }
  if (has_max && may_mingle && is_merged(last_day - 1)) {
    store_midnight(rebase, pq_rebase_count(last_day, 1) + 1, bytes + (max.data - bytes));
    *max_exactness = PQ_INEXACT;
  } else if (has_max) {
    rebase_bound(rebase, bytes + (max.data - bytes));
  }
}

void pq_spark_rebase_bounds(pq_rebase rebase, uint8_t *bytes, pq_statistics *statistics) {
  pq_exactness unkept;
  rebase_pair(rebase, bytes, statistics->min, statistics->max, &statistics->min_exactness,
              &statistics->max_exactness);
  rebase_pair(rebase, bytes, statistics->legacy_min, statistics->legacy_max, &unkept, &unkept);
}

/* Give the chunk a rebased copy of its statistics: the footer's own bytes must stay as they were
 * read, for pq_file_reopen(). False if memory is short. */
static bool rebase_statistics(pq_arena *arena, pq_column_chunk_info *chunk) {
  size_t size = chunk->statistics.size;
  if (size == 0) return true;
  uint8_t *copy = pq_arena_alloc(arena, size + PQ_EXACTNESS_SIZE, 1);
  if (!copy) return false;
  memcpy(copy, chunk->statistics.data, size);
  pq_statistics statistics = pq_statistics_parse((pq_bytes){copy, size});
  pq_spark_rebase_bounds(chunk->rebase, copy, &statistics);
  chunk->statistics = (pq_bytes){copy, pq_statistics_append_exactness(copy, size, &statistics)};
  return true;
}

/* ---- Bloom filters */

unsigned pq_spark_stored_counts(pq_rebase rebase, int64_t count, int64_t out[static 2]) {
  int64_t per_day = units[rebase].per_day;
  int64_t day = pq_floor_divide(count, per_day);
  pq_date date = pq_date_of(day);
  int64_t century = pq_floor_divide(date.year - (date.month < 3), 100);
  int64_t shift = day < PQ_FIRST_GREGORIAN_DAY ? pq_century_shift(century) : 0;
  unsigned found = 0;
  /* The Julian day of the same date, and the one before it if that is merged with it. */
  for (int64_t days_back = shift; days_back <= shift + 1; days_back++) {
    found += !__builtin_sub_overflow(count, days_back * per_day, &out[found]) &&
             pq_rebase_count(out[found], per_day) == count;
  }
  return found;
}

/* ---- Which chunks */

/* As in Spark, the last of equal keys counts, and one with no value is absent. */
static pq_bytes find_value(const pq_file *file, const char *key) {
  size_t size = strlen(key);
  for (uint32_t i = file->key_value_count; i-- > 0;) {
    const pq_key_value *pair = &file->key_values[i];
    if (pair->key.size == size && memcmp(pair->key.data, key, size) == 0) return pair->value;
  }
  return (pq_bytes){0};
}

/* Spark wrote the hybrid calendar before a certain version, and since then only under a key that
 * says so. It compares versions as text, and rebases no file that states none. */
static bool is_hybrid(const pq_file *file, const char *first_gregorian, const char *legacy_key) {
  pq_bytes version = find_value(file, "org.apache.spark.version");
  if (!version.data) return false;
  size_t size = strlen(first_gregorian);
  int order = memcmp(version.data, first_gregorian, PQ_MIN(version.size, size));
  return order < 0 || (order == 0 && version.size < size) || find_value(file, legacy_key).data;
}

/* Spark leaves alone timestamps in nanoseconds and those without a zone. */
static pq_rebase rebase_of(const pq_node *leaf) {
  const pq_logical *logical = &leaf->logical;
  if (leaf->physical == PQ_INT96) return PQ_REBASE_INT96;
  if (logical->kind == PQ_LOGICAL_DATE) return PQ_REBASE_DAYS;
  if (logical->kind != PQ_LOGICAL_TIMESTAMP || leaf->physical != PQ_INT64 || !logical->is_utc)
    return PQ_REBASE_NONE;
  if (logical->unit == PQ_MILLIS) return PQ_REBASE_MILLIS;
  return logical->unit == PQ_MICROS ? PQ_REBASE_MICROS : PQ_REBASE_NONE;
}

/* Whether the statistics show that rebasing would change no value. Only those of Spark's own
 * writer are relied on: others copy Spark's keys along with a table, and some write false bounds.
 */
static bool is_modern(const pq_file *file, uint32_t leaf, const pq_column_chunk_info *chunk,
                      pq_rebase rebase) {
  if (!pq_writer_is(file->created_by, "parquet-mr")) return false;
  pq_statistics stored = pq_statistics_parse(chunk->statistics);
  if (rebase == PQ_REBASE_INT96) {
    if (!pq_statistics_bound_int96(file, leaf, &stored)) return false;
  } else if (!stored.min.data || !file->column_orders ||
             file->column_orders[leaf] != PQ_ORDER_OF_TYPE) {
    stored = (pq_statistics){.min = stored.legacy_min, .max = stored.legacy_max};
  }
  int64_t low = 0, high = 0;
  return load_bound(rebase, stored.min, &low) && load_bound(rebase, stored.max, &high) &&
         low <= high && low >= PQ_FIRST_GREGORIAN_DAY * units[rebase].per_day;
}

pq_status pq_spark_mark_chunks(pq_file *file, pq_error *error) {
  bool has_hybrid_counts = is_hybrid(file, "3.0.0", "org.apache.spark.legacyDateTime");
  bool has_hybrid_int96 = is_hybrid(file, "3.1.0", "org.apache.spark.legacyINT96");
  if (!has_hybrid_counts && !has_hybrid_int96) return PQ_OK;
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    const pq_row_group_info *group = &file->row_groups[i];
    for (uint32_t leaf = 0; group->row_count > 0 && leaf < file->schema.leaf_count; leaf++) {
      pq_column_chunk_info *chunk = &group->chunks[leaf];
      pq_rebase rebase = rebase_of(file->schema.leaves[leaf]);
      bool applies = rebase == PQ_REBASE_INT96 ? has_hybrid_int96 : has_hybrid_counts;
      if (!rebase || !applies || is_modern(file, leaf, chunk, rebase)) continue;
      chunk->rebase = (uint8_t)rebase;
      if (!rebase_statistics(&file->arena, chunk)) return pq_no_memory(error);
    }
  }
  return PQ_OK;
}
