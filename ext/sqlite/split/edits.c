#include "sqlite/split/edits.h"

#include <stdlib.h>

#include "base/memory.h"

bool pq_edits_add(pq_edits *self, pq_extent place, const char *text) {
  if (!text || !pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof(pq_edit)))
    return false;
  self->items[self->count++] = (pq_edit){place, text};
  return true;
}

bool pq_edits_touch(const pq_edits *self, pq_extent place) {
  for (size_t i = 0; i < self->count; i++) {
    pq_extent own = self->items[i].place;
    if (own.start >= place.start && own.start < place.end) return true;
  }
  return false;
}

/* At one place an insertion comes first, and then the longest. */
static int compare(const void *left, const void *right) {
  pq_extent a = ((const pq_edit *)left)->place, b = ((const pq_edit *)right)->place;
  if (a.start != b.start) return a.start < b.start ? -1 : 1;
  if (a.end == b.end) return 0;
  return a.end == a.start || (b.end != b.start && a.end > b.end) ? -1 : 1;
}

void pq_edits_apply(pq_edits *self, const char *text, sqlite3_str *out) {
  if (self->count > 0) qsort(self->items, self->count, sizeof(pq_edit), compare);
  for (size_t i = 0; i < self->count; i++) {
    const pq_edit *edit = &self->items[i];
    if (edit->place.start < text) continue;
    pq_append_extent(out, (pq_extent){text, edit->place.start});
    sqlite3_str_appendf(out, " %s ", edit->text);
    text = edit->place.end;
  }
  sqlite3_str_appendall(out, text);
}
