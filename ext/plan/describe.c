#include "plan/describe.h"

#include <stdarg.h>
#include <stdio.h>

/* Names are cut, so that all of a line fits. */
enum { LONGEST_NAME = 200, MOST_KEYS = 4, LINE_SIZE = (2 * MOST_KEYS + 1) * (LONGEST_NAME + 8) };

typedef struct line {
  char text[LINE_SIZE];
  size_t size;
} line;

PQ_PRINTF(2, 3) static void add(line *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  self->size +=
      (size_t)vsnprintf(self->text + self->size, LINE_SIZE - self->size, format, arguments);
  va_end(arguments);
}

/* Its end is kept, from the start of a character. */
static const char *shorten(const char *name) {
  size_t size = strlen(name);
  if (size > LONGEST_NAME) name += size - LONGEST_NAME;
  while ((*name & 0xC0) == 0x80) name++;
  return name;
}

static const char *name_of(const pq_planner *self, uint32_t vertex) {
  const pq_vertex *vertices = self->graph.vertices;
  while (vertices[vertex].op == PQ_OP_SORT_KEY || vertices[vertex].op == PQ_OP_AS_NUMERIC ||
         vertices[vertex].op == PQ_OP_AS_TEXT)
    vertex = vertices[vertex].operands[0];
  const pq_slot *slot = pq_slot_of(self, vertex);
  return slot && slot->name ? shorten(slot->name) : "(computed)";
}

static void finish(pq_planner *self, line *words, const pq_clauses *clauses, pq_query *query) {
  uint32_t key_filters = 0;
  for (uint32_t i = 0; i < clauses->filter.count; i++)
    key_filters += self->graph.vertices[clauses->filter.vertices[i]].op == PQ_OP_MAY_JOIN;
  if (clauses->filter.count > key_filters) add(words, ", filter");
  if (key_filters > 0) add(words, ", key filter");
  if (clauses->is_aggregate) add(words, clauses->keys.count > 0 ? ", group" : ", aggregate");
  if (clauses->having.count > 0) add(words, ", having");
  if (clauses->distinct.count > 0) add(words, ", distinct");
  if (query->term_count > 0) add(words, ", sort");
  if (clauses->limit != PQ_NO_LIMIT) add(words, ", limit %llu", (unsigned long long)clauses->limit);
  query->description = pq_arena_text(self->graph.arena, words->text, words->size);
  pq_report_allocation(&self->report, query->description != NULL);
}

void pq_describe_rel(pq_planner *self, const pq_rel *rel, const pq_clauses *clauses,
                     pq_query *query) {
  line words = {.size = 0};
  if (rel->kind == PQ_REL_TABLE) {
    add(&words, "%s %s", query->source == PQ_SOURCE_SCAN ? "scan" : "read", shorten(rel->name));
    if (pq_table_is_unnested(query->table)) add(&words, ", unnest");
  } else {
    add(&words, rel->kind == PQ_REL_VALUES ? "values"
                : query->child_count > 1   ? "union all"
                                           : "subquery");
  }
  finish(self, &words, clauses, query);
}

void pq_describe_join(pq_planner *self, const pq_join_tree *join, const pq_clauses *clauses,
                      pq_query *query) {
  static const char *const kinds[] = {
      [PQ_JOIN_INNER] = "inner", [PQ_JOIN_LEFT] = "left",         [PQ_JOIN_RIGHT] = "right",
      [PQ_JOIN_FULL] = "full",   [PQ_JOIN_FIRST] = "first-match", [PQ_JOIN_MARK] = "mark"};
  line words = {.size = 0};
  add(&words, "%s join", kinds[join->kind]);
  if (join->key_count == 0) add(&words, " of all pairs");
  for (uint32_t i = 0; i < join->key_count && i < MOST_KEYS; i++) {
    const pq_tree_key *key = &join->keys[i];
    add(&words, " %s %s %s %s", i == 0 ? "on" : "and", name_of(self, key->probe),
        key->key.matches_null ? "IS" : "=", name_of(self, key->build));
  }
  if (join->key_count > MOST_KEYS) add(&words, " and more");
  if (join->condition.count > 0) add(&words, " with a condition");
  finish(self, &words, clauses, query);
}
