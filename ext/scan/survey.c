#include "scan/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/workers.h"
#include "catalog/catalog.h"
#include "catalog/column_type.h"
#include "catalog/hive.h"
#include "catalog/key_type.h"
#include "catalog/manifest.h"
#include "format/footers_ahead.h"
#include "io/remote/store.h"
#include "io/url.h"
#include "scan/sample.h"
#include "sql/token.h"

enum {
  MOST_HIDDEN = 32767, /* no build of SQLite takes more columns */
  FOOTERS_AT_ONCE = 16,
  MOST_FOR_NULLS = 256, /* files searched for the type of a column that is null in the first */
};

static pq_status fail_unknown(const char *name, const pq_catalog *catalog, pq_error *error) {
  enum { MOST_SHOWN = 12 };
  const char *shown[MOST_SHOWN];
  uint32_t count = 0;
  for (uint32_t i = 0; i < catalog->count; i++) {
    if (catalog->columns[i].hidden) continue;
    if (count < MOST_SHOWN) shown[count] = catalog->columns[i].name;
    count++;
  }
  pq_error_set(error, "%s", "");
  if (count > MOST_SHOWN) pq_error_set(error, " and %u more", count - MOST_SHOWN);
  for (uint32_t i = PQ_MIN(count, MOST_SHOWN); i-- > 0;) {
    pq_error_prefix(error, "%s\"%s\"", i ? ", " : "", shown[i]);
  }
  pq_error_prefix(error, "the columns option names \"%s\", but the file's columns are ", name);
  return PQ_INVALID;
}

static int order_names(const void *a, const void *b) {
  return pq_name_compare((*(const pq_table_column *const *)a)->name,
                         (*(const pq_table_column *const *)b)->name);
}

/* NULL if memory is short. */
static const pq_table_column **sort_by_name(const pq_table_column *columns, uint32_t count) {
  const pq_table_column **sorted = (const pq_table_column **)pq_calloc(count, sizeof(void *));
  for (uint32_t i = 0; sorted && i < count; i++) sorted[i] = &columns[i];
  if (sorted) qsort((void *)sorted, count, sizeof(void *), order_names);
  return sorted;
}

static uint32_t find_sorted(const pq_catalog *catalog, const pq_table_column **sorted, char *name) {
  const pq_table_column *key = &(pq_table_column){.name = name};
  const pq_table_column *const *found = (const pq_table_column *const *)bsearch(
      (const void *)&key, (const void *)sorted, catalog->count, sizeof(void *), order_names);
  return found ? (uint32_t)(*found - catalog->columns) : catalog->count;
}

/* Choose the table's columns: those of the `columns` option, or all. The option's parser has
 * refused repeated names. */
static pq_status choose_columns(pq_table *table, const pq_catalog *catalog, pq_error *error) {
  if (catalog->count == 0) return pq_fail(error, PQ_UNSUPPORTED, "the file has no columns");
  char *const *chosen = table->options.columns;
  uint32_t count = chosen ? table->options.column_count : catalog->count;
  table->columns = pq_arena_alloc(&table->arena, catalog->count, sizeof *table->columns);
  bool *is_visible = pq_calloc(catalog->count, sizeof *is_visible);
  const pq_table_column **sorted = sort_by_name(catalog->columns, chosen ? catalog->count : 0);
  pq_status status = table->columns && is_visible && sorted ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    uint32_t place = chosen ? find_sorted(catalog, sorted, chosen[i]) : i;
    if (chosen && place == catalog->count) {
      status = fail_unknown(chosen[i], catalog, error);
    } else if (chosen || !catalog->columns[place].hidden) {
      is_visible[place] = true;
      table->columns[table->column_count] = catalog->columns[place];
      table->columns[table->column_count++].hidden = false;
    }
  }
  uint32_t most = table->column_count + MOST_HIDDEN;
  for (uint32_t i = 0; status == PQ_OK && i < catalog->count && table->column_count < most; i++) {
    if (!is_visible[i] && is_visible[catalog->owners[i]]) {
      table->columns[table->column_count++] = catalog->columns[i];
    }
  }
  pq_free((void *)sorted);
  pq_free(is_visible);
  return status;
}

static pq_status mark_url_columns(pq_table *table, pq_error *error) {
  for (uint32_t i = 0; i < table->options.url_column_count; i++) {
    const char *name = table->options.url_columns[i];
    uint32_t place = pq_table_columns_find(table->columns, table->column_count, name);
    if (place == table->column_count) {
      return pq_fail(error, PQ_INVALID,
                     "the url_decode option names \"%s\", but the table has no such column", name);
    }
    table->columns[place].is_url_decoded = true;
  }
  return PQ_OK;
}

/* The reading of the footers that give a table its columns. */
typedef struct survey {
  pq_table *table;
  pq_paths paths;
  pq_catalog catalog;
  uint32_t asked; /* see format/footers_ahead.h */
  uint32_t next;  /* the number of the path of files[0] */
  pq_file *files[FOOTERS_AT_ONCE];
  uint32_t first_read, read_count;
  double rows;
} survey;

static pq_status open_file(void *context, size_t index, pq_error *error) {
  survey *self = context;
  pq_status status = pq_file_open(&self->paths, self->next + (uint32_t)index, self->table->roots,
                                  self->table->cache_size, &self->files[index], error);
  bool is_for_types = self->read_count > 0 && !self->table->options.union_by_name;
  bool can_wait =
      is_for_types && status != PQ_NO_MEMORY && status != PQ_EXHAUSTED && status != PQ_STOPPED;
  return can_wait || pq_table_skips(self->table, status) ? PQ_OK : status;
}

/* Only the caller's thread can tell that a wait for the network is to end. */
static pq_status read_footers(survey *self, const pq_settings *settings, uint32_t count,
                              pq_error *error) {
  const pq_table *table = self->table;
  pq_footers_ahead_advance(&self->paths, self->next, table->roots, settings->host_memory,
                           table->cache_size, &self->asked);
  pq_crew crew = {.threads = self->paths.store ? 1 : settings->threads};
  pq_status status = pq_parallel_for(&crew, count, open_file, self, error);
  for (uint32_t i = 0; i < count; i++) {
    pq_file *file = self->files[i];
    if (status == PQ_OK && file) {
      if (self->read_count++ == 0) self->first_read = self->next + i;
      self->rows += (double)file->row_count;
      status = pq_catalog_add_file(&self->catalog, file, &self->table->options, error);
    }
    pq_file_release(file);
    self->files[i] = NULL;
  }
  self->next += count;
  return status;
}

/* A file in which a column has no values does not settle its type. */
static bool wants_more(const survey *self) {
  if (self->table->options.union_by_name || self->read_count == 0) return true;
  for (uint32_t i = 0; self->next - self->first_read < MOST_FOR_NULLS && i < self->catalog.count;
       i++) {
    if (pq_table_column_is_open(&self->catalog.columns[i])) return true;
  }
  return false;
}

/* Every shard looks at the same files, so that all have the same columns. */
static pq_status gather(survey *self, const pq_settings *settings, const pq_watch *watch,
                        pq_error *error) {
  const pq_options *options = &self->table->options;
  pq_search search = pq_table_search(self->table, watch);
  search.looks_for_logs = options->table_log == PQ_TABLE_LOG_ERROR;
  search.may_sample = !options->union_by_name;
  pq_status status = pq_manifest_find(self->table->manifest, &search, &self->paths, error);
  bool is_sure = true;
  if (status == PQ_OK) status = pq_key_types_are_sure(&self->paths, options->hive, &is_sure, error);
  while (status == PQ_OK && self->next < self->paths.count + self->paths.folder_count &&
         wants_more(self)) {
    if (self->next == self->paths.count || !is_sure) {
      is_sure = true;
      pq_paths_free(&self->paths);
      search.looks_for_logs = search.may_sample = false;
      status = pq_manifest_find(self->table->manifest, &search, &self->paths, error);
      if (self->first_read >= self->paths.count) self->first_read = 0;
      continue;
    }
    uint32_t wanted = options->union_by_name || self->read_count > 0 ? FOOTERS_AT_ONCE : 1;
    if (self->next > 0) status = pq_watch_check(watch, error);
    if (status != PQ_OK) break;
    status = read_footers(self, settings, PQ_MIN(wanted, self->paths.count - self->next), error);
  }
  if (status != PQ_OK) return status;
  if (self->read_count == 0) {
    return pq_fail(error, PQ_IO, "%s: no file can be read, so the columns are not known",
                   self->table->path);
  }
  return pq_catalog_add_keys(&self->catalog, &self->paths, self->first_read, options, error);
}

static void estimate_size(pq_table *table, const survey *found) {
  enum { USUAL_ROWS = 1000 }; /* an empty first file says nothing of the rest */
  uint32_t shards = PQ_MAX(table->options.shard_count, 1);
  double each = found->rows / found->read_count;
  if (each == 0 && found->next < found->paths.count) each = USUAL_ROWS;
  uint64_t count = (uint64_t)found->paths.count * (found->paths.folder_count + 1);
  table->file_count = (uint32_t)(PQ_MIN(count, PQ_MAX_FILES) - 1) / shards + 1;
  table->row_count = (uint64_t)(each * table->file_count);
}

/* Where a key comes twice the inner value counts, so the outer folder cannot rule anything out. */
static bool can_prune_folders(const pq_table *table, const pq_paths *paths) {
  bool can = pq_url_is_s3(table->path) && !table->manifest;
  for (uint32_t i = 0; can && i < paths->count; i++) can = !pq_hive_repeats(paths->items[i]);
  return can;
}

static pq_status describe(pq_table *table, const pq_settings *settings, const pq_watch *watch,
                          pq_error *error) {
  survey found = {.table = table, .catalog.arena = &table->arena};
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = watch});
  pq_status status = gather(&found, settings, watch, error);
  (void)pq_interrupt_set(before);
  if (status == PQ_OK) {
    const pq_store *store = found.paths.store;
    if (store && !__atomic_load_n(&store->sends_whole, __ATOMIC_RELAXED))
      table->tail_size = pq_store_tail_size(store);
    table->can_prune_folders = can_prune_folders(table, &found.paths);
    estimate_size(table, &found);
    status = choose_columns(table, &found.catalog, error);
    if (status == PQ_OK) status = mark_url_columns(table, error);
    if (status != PQ_OK) pq_error_prefix(error, "%s: ", table->path);
  }
  pq_catalog_free(&found.catalog);
  pq_paths_free(&found.paths);
  if (status == PQ_OK) status = pq_sample_decimals(table, settings, watch, error);
  for (uint32_t i = 0; status == PQ_OK && i < table->column_count; i++)
    table->columns[i].declared = pq_type_declared(&table->columns[i].type);
  return status;
}

static pq_status locate(pq_table *table, const char *text, pq_error *error) {
  pq_locator locator;
  pq_status status = pq_locator_parse(text, &locator, error);
  if (status == PQ_OK) {
    table->path = pq_arena_text(&table->arena, locator.path, strlen(locator.path));
    table->user = pq_arena_text(&table->arena, locator.user, strlen(locator.user));
    table->query = pq_arena_text(&table->arena, locator.query, strlen(locator.query));
    if (!table->path || !table->user || !table->query) status = pq_no_memory(error);
  }
  pq_locator_free(&locator);
  return status;
}

pq_status pq_table_open(const char *path, pq_options *options, const pq_settings *settings,
                        const pq_watch *watch, pq_table **out, pq_error *error) {
  pq_table *table = pq_calloc(1, sizeof *table);
  if (table) {
    table->options = *options;
    table->roots = &settings->roots;
    table->manifest = settings->manifest;
    table->cache_size = pq_settings_host_cache(settings);
  } else {
    pq_options_free(options);
  }
  *options = (pq_options){0};

  pq_status status = table ? locate(table, path, error) : pq_no_memory(error);
  if (status == PQ_OK) status = describe(table, settings, watch, error);
  if (status != PQ_OK) {
    pq_table_close(table);
    table = NULL;
  }
  *out = table;
  return status;
}
