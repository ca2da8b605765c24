#include "sqlite/vtab/source.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/vtab/stored.h"
#include "value/collate.h"

pq_vtab_source *pq_vtab_source_new(const char *text, const char *options) {
  pq_vtab_source *self = pq_calloc(1, sizeof *self);
  if (!self) return NULL;
  self->references = 1;
  self->text = pq_arena_text(&self->arena, text, strlen(text));
  self->options = pq_arena_text(&self->arena, options, strlen(options));
  if (self->text && self->options) return self;
  pq_vtab_source_release(self);
  return NULL;
}

static struct stat stamp_of(const pq_roots *roots, const char *path) {
  struct stat facts;
  return pq_roots_stat(roots, path, &facts) == 0 ? facts : (struct stat){0};
}

/* A URL is not repeated, since it may hold a secret. */
pq_status pq_refuse_two_paths(const char *problem, const char *first, size_t first_size,
                              const char *second, size_t second_size, pq_error *error) {
  if (memmem(first, first_size, "://", 3) || memmem(second, second_size, "://", 3))
    return pq_fail(error, PQ_INVALID, "%s; join several URLs by UNION ALL", problem);
  size_t folder = 0; /* the size of what they share, up to a slash before the end of each */
  for (size_t i = 0; i + 1 < PQ_MIN(first_size, second_size) && first[i] == second[i]; i++) {
    if (first[i] == '/') folder = i + 1;
  }
  if (folder == 0 && (strchr("/~", *first) || strchr("/~", *second))) {
    return pq_fail(error, PQ_INVALID,
                   "%s; to read several files, put their whole paths in braces, as in "
                   "'{/data/a.parquet,/srv/b.parquet}'",
                   problem);
  }
  return pq_fail(error, PQ_INVALID,
                 "%s; to read several files, put them in braces, as in '%.*s{%.*s,%.*s}'", problem,
                 (int)folder, first, (int)(first_size - folder), first + folder,
                 (int)(second_size - folder), second + folder);
}

/* The length of a path that was given where the options belong; or 0. The arguments of CREATE
 * VIRTUAL TABLE have a line each. */
static size_t misplaced_path(const char *options) {
  static const char ending[] = ".parquet";
  size_t size = strcspn(options, "\n"), least = strlen(ending);
  bool is_path = (size > least && memcmp(options + size - least, ending, least) == 0) ||
                 (size > 0 && options[size - 1] == '/') ||
                 strcspn(options, "./*") < strcspn(options, "=\n");
  return is_path ? size : 0;
}

static pq_status read_options(const pq_vtab_source *self, const char *path, pq_options *out,
                              pq_error *error) {
  pq_status status = pq_options_parse(self->options, out, error);
  size_t size = status == PQ_INVALID ? misplaced_path(self->options) : 0;
  if (size > 0) {
    status = pq_refuse_two_paths("only options may follow the path", self->text, strlen(self->text),
                                 self->options, size, error);
  }
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", path);
  return status;
}

static pq_status open_table(pq_vtab_source *self, pq_connection *connection, const char *path,
                            pq_error *error) {
  if (!*path) return pq_fail(error, PQ_INVALID, "parquet_gpu: the path is empty");
  pq_options options = {0};
  pq_status status = read_options(self, path, &options, error);
  if (status == PQ_OK && self->stored) status = pq_stored_update(self->stored, path, error);
  if (status != PQ_OK) {
    pq_options_free(&options);
    return status;
  }
  const pq_settings *settings =
      self->stored ? pq_stored_settings(self->stored) : &connection->settings;
  self->stamp = stamp_of(&settings->roots, path);
  return pq_connection_open_table(connection, settings, self->text, &options, &self->table, error);
}

pq_status pq_vtab_source_open(pq_connection *connection, const char *path, const char *options,
                              const char *schema, pq_vtab_source **out, pq_error *error) {
  pq_vtab_source *self = pq_vtab_source_new(path, options);
  if (self && schema) self->stored = pq_stored_new(connection, schema);
  pq_locator locator = {0};
  pq_status status = self && (self->stored || !schema) ? pq_locator_parse(path, &locator, error)
                                                       : pq_no_memory(error);
  if (status == PQ_OK) status = open_table(self, connection, locator.path, error);
  pq_locator_free(&locator);
  *out = NULL;
  if (status != PQ_OK) {
    pq_vtab_source_release(self);
    return status;
  }
  self->columns = self->table->columns;
  self->column_count = self->table->column_count;
  self->row_count = self->rows_read = (double)self->table->row_count;
  self->file_count = self->table->file_count;
  *out = self;
  return PQ_OK;
}

pq_vtab_source *pq_vtab_source_retain(pq_vtab_source *self) {
  self->references++;
  return self;
}

void pq_vtab_source_release(pq_vtab_source *self) {
  if (!self || --self->references > 0) return;
  if (self->close) self->close(self);
  sqlite3_free(self->outline);
  pq_table_close(self->table);
  pq_stored_free(self->stored);
  pq_arena_free(&self->arena);
  pq_free(self);
}

const char *pq_vtab_source_collation(const pq_vtab_source *self, uint32_t column) {
  if (self->table) return pq_collation_name(pq_type_collation(&self->columns[column].type));
  return self->collations[column] ? self->collations[column] : "BINARY";
}

const char *pq_vtab_source_name(const pq_vtab_source *self) {
  return self->table ? self->table->path : "parquet_gpu_query";
}

bool pq_vtab_source_is_unchanged(const pq_vtab_source *self) {
  const struct stat *then = &self->stamp;
  struct stat now = stamp_of(self->table->roots, self->table->path);
  return then->st_dev == now.st_dev && then->st_ino == now.st_ino && then->st_size == now.st_size &&
         then->st_ctim.tv_sec == now.st_ctim.tv_sec && then->st_ctim.tv_nsec == now.st_ctim.tv_nsec;
}

pq_status pq_vtab_source_enter(pq_vtab_source *self, pq_error *error) {
  pq_status status = self->stored && self->reader_count == 0
                         ? pq_stored_update(self->stored, self->table->path, error)
                         : PQ_OK;
  self->reader_count += status == PQ_OK;
  return status;
}

void pq_vtab_source_leave(pq_vtab_source *self) { self->reader_count--; }
