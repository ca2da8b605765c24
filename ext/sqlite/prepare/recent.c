#include "sqlite/prepare/recent.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"

static void drop_plan(pq_recent *self) {
  pq_part_release(self->plan);
  self->plan = NULL;
}

void pq_recent_free(pq_recent *self) {
  drop_plan(self);
  pq_scope_free(&self->scope);
  *self = (pq_recent){0};
}

void pq_recent_keep(pq_recent *self, uint64_t key, const pq_selection *selection,
                    const pq_rewrite *rewrite, bool is_new) {
  const pq_scope *from = &selection->scope;
  pq_scope *to = &self->scope;
  pq_recent_free(self);
  for (size_t i = 0; i < from->source_count; i++) {
    if (!from->sources[i]->table) return;
  }
  if (!pq_grow((void *)&to->sources, &to->source_capacity, from->source_count,
               sizeof(pq_vtab_source *))) {
    return;
  }
  for (size_t i = 0; i < from->source_count; i++)
    to->sources[to->source_count++] = pq_vtab_source_retain(from->sources[i]);
  self->key = key;
  self->is_new = is_new;
  if (rewrite && rewrite->whole && selection->numbering.count == 0 && !selection->has_views &&
      !rewrite->host->may_hold_time &&
      (!rewrite->original.reads_schema || pq_host_reads_only_virtual_tables(rewrite->host))) {
    self->plan = pq_part_retain(rewrite->whole);
  }
}

void pq_recent_give_paths(pq_recent *self, pq_scope *to) {
  to->sources = self->scope.sources;
  to->source_count = self->scope.source_count;
  to->source_capacity = self->scope.source_capacity;
  self->scope = (pq_scope){0};
  pq_recent_free(self);
}

/* ---- Changes */

void pq_recent_note_prepare(pq_recent *self, sqlite3 *db) {
  if (!pq_witness_is_unexpired(self->asker, db)) drop_plan(self);
}

static bool same_type(const pq_type *a, const pq_type *b) {
  return a->kind == b->kind && a->scale == b->scale && a->whole_digits == b->whole_digits &&
         a->has_unit == b->has_unit && a->is_since_1970 == b->is_since_1970 &&
         a->least == b->least && a->most == b->most && a->has_fraction == b->has_fraction &&
         a->keeps_spelling == b->keeps_spelling && a->is_real_key == b->is_real_key &&
         a->drops_padding == b->drops_padding;
}

/* Nested columns are not looked into, and count as different. */
static bool same_table(const pq_table *left, const pq_table *right) {
  bool is_same = left->column_count == right->column_count &&
                 left->file_count == right->file_count && left->row_count == right->row_count;
  for (uint32_t i = 0; is_same && i < left->column_count; i++) {
    const pq_table_column *a = &left->columns[i], *b = &right->columns[i];
    is_same = strcmp(a->name, b->name) == 0 && strcmp(a->declared, b->declared) == 0 &&
              same_type(&a->type, &b->type) && a->is_partition == b->is_partition &&
              !a->is_provisional && !b->is_provisional && a->leaf_count + b->leaf_count == 0 &&
              !a->hidden && !b->hidden;
  }
  return is_same;
}

/* The files of a folder or a glob can change while its own stamp does not. */
static pq_status is_current(const pq_recent *self, const pq_vtab_source *source,
                            pq_connection *connection, bool *out, pq_error *error) {
  *out = pq_vtab_source_is_unchanged(source);
  if (!*out || self->is_new || S_ISREG(source->stamp.st_mode)) return PQ_OK;
  pq_vtab_source *now = NULL;
  pq_status status =
      pq_vtab_source_open(connection, source->text, source->options, NULL, &now, error);
  *out = status == PQ_OK && same_table(source->table, now->table);
  pq_vtab_source_release(now);
  return pq_is_fatal(status) ? status : PQ_OK;
}

/* The plan is held aside, since the application's callbacks may run other statements meanwhile. */
static pq_status check_names(pq_recent *self, pq_connection *connection, pq_error *error) {
  pq_part *plan = pq_part_retain(self->plan);
  bool are_same = false;
  pq_status status = pq_host_check_names(plan->host, &are_same, error);
  if (!are_same || self->plan != plan) pq_recent_free(self);
  if (are_same) connection->binding.left_tables = false; /* preparing has disconnected them */
  pq_part_release(plan);
  return status;
}

pq_status pq_recent_check(pq_recent *self, uint64_t key, pq_connection *connection,
                          pq_error *error) {
  pq_status status = PQ_OK;
  bool is_usable = self->key == key;
  for (size_t i = 0; is_usable && i < self->scope.source_count; i++)
    status = is_current(self, self->scope.sources[i], connection, &is_usable, error);
  if (!is_usable) pq_recent_free(self);
  self->is_new = false;
  self->asker = (pq_witness){0};
  return status == PQ_OK && self->plan && self->plan->host->lookups
             ? check_names(self, connection, error)
             : status;
}
