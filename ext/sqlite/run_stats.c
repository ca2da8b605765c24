#include "sqlite/run_stats.h"

#include <string.h>

#include "exec/feed.h"
#include "sqlite/json_string.h"

static sqlite3_str *next_element(sqlite3_str **list) {
  if (*list) {
    sqlite3_str_appendall(*list, ",");
  } else {
    *list = sqlite3_str_new(NULL);
  }
  return *list;
}

void pq_run_stats_add_operator(pq_run_stats *self, const char *description, uint64_t rows,
                               uint64_t ns) {
  sqlite3_str *json = next_element(&self->operators);
  sqlite3_str_appendall(json, "{\"operator\":");
  pq_append_json_string(json, description, strlen(description));
  sqlite3_str_appendf(json, ",\"rows\":%llu,\"ms\":%llu.%03u}", (sqlite3_uint64)rows,
                      (sqlite3_uint64)ns / 1000000, (unsigned)(ns / 1000 % 1000));
}

void pq_run_stats_add_reason(pq_run_stats *self, const char *reason) {
  pq_append_json_string(next_element(&self->reasons), reason, strlen(reason));
}

static bool is_whole(const pq_run_stats *self) {
  return !self->is_short_of_memory &&
         (!self->operators || sqlite3_str_errcode(self->operators) == SQLITE_OK) &&
         (!self->reasons || sqlite3_str_errcode(self->reasons) == SQLITE_OK);
}

void pq_run_stats_add(pq_run_stats *self, const pq_run_stats *other) {
  uint64_t files_skipped = self->stats.files_skipped + other->stats.files_skipped;
  pq_feed_count(&self->stats, &other->stats, 0);
  self->stats.files_skipped = files_skipped;
  if (!is_whole(other)) {
    self->is_short_of_memory = true;
    return;
  }
  if (other->operators)
    sqlite3_str_appendall(next_element(&self->operators), sqlite3_str_value(other->operators));
  if (other->reasons)
    sqlite3_str_appendall(next_element(&self->reasons), sqlite3_str_value(other->reasons));
}

void pq_run_stats_clear(pq_run_stats *self) {
  if (self->operators) sqlite3_free(sqlite3_str_finish(self->operators));
  if (self->reasons) sqlite3_free(sqlite3_str_finish(self->reasons));
  *self = (pq_run_stats){0};
}

char *pq_run_stats_to_json(const pq_run_stats *self) {
  if (self && !is_whole(self)) return NULL;
  char counters[PQ_STATS_JSON_SIZE];
  pq_stats_to_json(self ? &self->stats : NULL, counters);
  counters[strlen(counters) - 1] = '\0';
  return sqlite3_mprintf("%s,\"operators\":[%s],\"left_to_sqlite\":[%s]}", counters,
                         self && self->operators ? sqlite3_str_value(self->operators) : "",
                         self && self->reasons ? sqlite3_str_value(self->reasons) : "");
}

void pq_group_join(pq_cursor_group *self, pq_group_member *member) {
  member->group = self;
  member->next = self->first;
  self->first = member;
}

void pq_group_leave(pq_group_member *member, bool counts) {
  if (!member->group) return;
  if (counts) member->read(member->cursor, &member->group->closed);
  pq_group_member **link = &member->group->first;
  while (*link != member) link = &(*link)->next;
  *link = member->next;
  member->group = NULL;
}

void pq_group_read(const pq_cursor_group *self, pq_run_stats *out) {
  pq_run_stats_add(out, &self->closed);
  for (const pq_group_member *at = self->first; at; at = at->next) at->read(at->cursor, out);
}

void pq_group_free(pq_cursor_group *self) {
  while (self->first) pq_group_leave(self->first, false);
  pq_run_stats_clear(&self->closed);
}
