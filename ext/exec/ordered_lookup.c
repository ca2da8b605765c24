#include "exec/ordered_lookup.h"

#include "base/memory.h"

enum { BUDGET_SHARE = 8 };

typedef struct entry {
  const pq_run *run;
  uint32_t row;
  pq_literal keys[]; /* for each term; the type may be PQ_VALUE_NULL */
} entry;

typedef struct ordered_lookup {
  pq_feed feed;
  pq_repeat *repeat;
  pq_scan_order order;
  entry **heap; /* of the rows not yet given, with the first at the top */
  size_t count, capacity;
  uint64_t size, ranked;
  pq_arena arena;
} ordered_lookup;

static bool comes_first(const pq_scan_order *order, const entry *a, const entry *b) {
  for (uint32_t i = 0; i < order->count; i++) {
    const pq_literal *left = &a->keys[i], *right = &b->keys[i];
    int sign = left->type == PQ_VALUE_NULL || right->type == PQ_VALUE_NULL
                   ? (left->type != PQ_VALUE_NULL) - (right->type != PQ_VALUE_NULL)
                   : pq_literal_compare(left, right);
    if (sign != 0) return (sign < 0) != order->terms[i].is_descending;
  }
  return pq_rows_rowid(&a->run->rows, a->row) < pq_rows_rowid(&b->run->rows, b->row);
}

static void sift_down(const ordered_lookup *self, size_t place) {
  entry **heap = self->heap;
  entry *moved = heap[place];
  for (size_t child = 2 * place + 1; child < self->count; place = child, child = 2 * place + 1) {
    child += child + 1 < self->count && comes_first(&self->order, heap[child + 1], heap[child]);
    if (!comes_first(&self->order, heap[child], moved)) break;
    heap[place] = heap[child];
  }
  heap[place] = moved;
}

static pq_status add_row(ordered_lookup *self, const pq_run *run, uint32_t row, pq_error *error) {
  const pq_store *store = self->repeat->lookup.store;
  size_t size = sizeof(entry) + self->order.count * sizeof(pq_literal);
  entry *added = pq_arena_alloc(&self->arena, 1, size);
  if (!added || !pq_grow((void *)&self->heap, &self->capacity, self->count + 1, sizeof(entry *)))
    return pq_no_memory(error);
  *added = (entry){run, row};
  for (uint32_t i = 0; i < self->order.count; i++) {
    pq_condition term = {.column = self->order.terms[i].column};
    if (term.column != PQ_COLUMN_ROWID)
      term.collation = pq_type_collation(&store->table->columns[term.column].type);
    pq_value cell;
    pq_literal *key = &added->keys[i];
    pq_status status = pq_store_subject(store, run, row, &term, &cell, key, error);
    if (status != PQ_OK) return status;
    if (key->bytes != (const uint8_t *)cell.text) continue;
    key->bytes = (const uint8_t *)pq_arena_text(&self->arena, cell.text, key->size);
    if (!key->bytes) return pq_no_memory(error);
    size += key->size;
  }
  self->heap[self->count++] = added;
  self->size += size + sizeof(entry *);
  return PQ_OK;
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  (void)error;
  ordered_lookup *self = (ordered_lookup *)feed;
  *rows = (pq_rows){0};
  if (self->count == 0) return PQ_OK;
  *rows =
      pq_run_show_row(&self->repeat->lookup.store->shape, self->heap[0]->run, self->heap[0]->row);
  self->heap[0] = self->heap[--self->count];
  sift_down(self, 0);
  return PQ_OK;
}

static void give_stats(pq_feed *feed, pq_stats *out) {
  const ordered_lookup *self = (ordered_lookup *)feed;
  pq_repeat_stats(self->repeat, out);
  out->rows_ranked += self->ranked;
}

static void close_feed(pq_feed *feed) {
  ordered_lookup *self = (ordered_lookup *)feed;
  pq_arena_free(&self->arena);
  pq_free((void *)self->heap);
  pq_free(self);
}

pq_status pq_ordered_lookup_open(pq_repeat *repeat, const pq_scan_order *order,
                                 uint64_t host_memory, pq_feed **out, pq_error *error) {
  ordered_lookup *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (ordered_lookup){
      .feed = {next_rows, give_stats, close_feed, NULL}, .repeat = repeat, .order = *order};
  uint64_t room = host_memory / BUDGET_SHARE;
  pq_status status = PQ_OK;
  while (status == PQ_OK && self->size <= room) {
    pq_found found;
    status = pq_lookup_next(&repeat->lookup, &found, error);
    if (status != PQ_OK || !found.run) break;
    for (uint32_t row = found.start; status == PQ_OK && self->size <= room && row < found.end;
         row++)
      status = add_row(self, found.run, row, error);
  }
  if (status != PQ_OK || self->size > room) {
    close_feed(&self->feed);
    return status;
  }
  self->ranked = self->count;
  for (size_t i = self->count / 2; i-- > 0;) sift_down(self, i);
  *out = &self->feed;
  return PQ_OK;
}
