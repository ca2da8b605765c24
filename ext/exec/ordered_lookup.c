/* A lookup puts the rows that it finds in a heap. Once that has cost about as much as sorting all
 * the kept rows, they are sorted once, and later lookups only mark the ranks of their rows. */
#include "exec/ordered_lookup.h"

#include "base/memory.h"

enum {
  BUDGET_SHARE = 8,
  RANKING_PATIENCE = 4,       /* sorting a row costs as much as putting so many in a heap */
  ROWS_PER_MARKING = 256,     /* marks for so many kept rows cost as much as one row in a heap */
  MOST_RANKED_ROWS = 1 << 20, /* the sort cannot be interrupted */
};

typedef struct entry {
  const pq_run *run;
  uint32_t row, number; /* in the run, and in the store */
  pq_literal keys[];    /* for each term; the type may be PQ_VALUE_NULL */
} entry;

typedef struct ordered_lookup {
  pq_feed feed;
  pq_repeat *repeat;
  pq_scan_order order;
  entry **heap; /* of the rows not yet given, with the first at the top */
  size_t count, capacity;
  uint64_t size;
  pq_arena arena;

  /* With a ranking there is no heap. */
  uint64_t *marks; /* a bit for each rank, set if its row was found; NULL if all were */
  uint32_t next_rank;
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

static pq_status add_row(ordered_lookup *self, const pq_run *run, uint32_t row, uint32_t number,
                         pq_error *error) {
  const pq_store *store = self->repeat->lookup.store;
  size_t size = sizeof(entry) + self->order.count * sizeof(pq_literal);
  entry *added = pq_arena_alloc(&self->arena, 1, size);
  if (!added || !pq_grow((void *)&self->heap, &self->capacity, self->count + 1, sizeof(entry *)))
    return pq_no_memory(error);
  *added = (entry){run, row, number};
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

static void make_heap(ordered_lookup *self) {
  self->repeat->stats.rows_ranked += self->count;
  for (size_t i = self->count / 2; i-- > 0;) sift_down(self, i);
}

static const entry *pop(ordered_lookup *self) {
  const entry *first = self->heap[0];
  self->heap[0] = self->heap[--self->count];
  sift_down(self, 0);
  return first;
}

static void free_heap(ordered_lookup *self) {
  pq_arena_free(&self->arena);
  pq_free((void *)self->heap);
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  (void)error;
  ordered_lookup *self = (ordered_lookup *)feed;
  *rows = (pq_rows){0};
  if (self->count == 0) return PQ_OK;
  const entry *first = pop(self);
  *rows = pq_run_show_row(&self->repeat->lookup.store->shape, first->run, first->row);
  return PQ_OK;
}

static pq_status next_ranked(pq_feed *feed, pq_rows *rows, pq_error *error) {
  (void)error;
  ordered_lookup *self = (ordered_lookup *)feed;
  pq_store *store = self->repeat->lookup.store;
  uint32_t rank = self->next_rank;
  while (self->marks && rank < store->row_count) {
    uint64_t rest = self->marks[rank / 64] >> rank % 64;
    rank += rest ? (uint32_t)__builtin_ctzll(rest) : 64 - rank % 64;
    if (rest) break;
  }
  if (rank >= store->row_count) {
    *rows = (pq_rows){0};
    return PQ_OK;
  }
  self->next_rank = rank + 1;
  pq_ranked_row next = self->repeat->lookup.ranking.rows[rank];
  *rows = pq_run_show_row(&store->shape, store->runs[next.run], next.row);
  return PQ_OK;
}

static void give_stats(pq_feed *feed, pq_stats *out) {
  const ordered_lookup *self = (ordered_lookup *)feed;
  pq_repeat_stats(self->repeat, out);
}

static void close_feed(pq_feed *feed) {
  ordered_lookup *self = (ordered_lookup *)feed;
  free_heap(self);
  pq_free(self->marks);
  pq_free(self);
}

/* Sort all the kept rows. Any failure but a lack of memory leaves the lookups to their heaps, which
 * report a value that cannot be read if it is in a row that they find. */
static pq_status make_ranking(pq_repeat *repeat, const pq_scan_order *order, uint64_t room,
                              pq_error *error) {
  pq_store *store = repeat->lookup.store;
  pq_ranking *ranking = &repeat->lookup.ranking;
  ordered_lookup all = {.repeat = repeat, .order = *order};
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < store->run_count; i++) {
    for (uint32_t row = 0; status == PQ_OK && row < store->runs[i]->rows.count; row++) {
      status = add_row(&all, store->runs[i], row, store->starts[i] + row, error);
      if (status == PQ_OK && all.size > room) status = PQ_TOO_BIG;
    }
  }
  void *memory = NULL;
  if (status == PQ_OK)
    status = pq_store_take(store, (sizeof(pq_ranked_row) + sizeof(uint32_t)) * all.count, &memory,
                           error);
  if (status == PQ_OK) {
    pq_ranked_row *rows = memory;
    uint32_t *ranks = (uint32_t *)(rows + all.count);
    make_heap(&all);
    for (uint32_t rank = 0; all.count > 0; rank++) {
      const entry *next = pop(&all);
      rows[rank] = (pq_ranked_row){pq_store_find(store, next->number), next->row};
      ranks[next->number] = rank;
    }
    *ranking = (pq_ranking){.rows = rows, .ranks = ranks};
  }
  ranking->has_given_up = status != PQ_OK;
  free_heap(&all);
  return status == PQ_NO_MEMORY ? status : PQ_OK;
}

static bool should_rank(const pq_lookup *lookup) {
  uint64_t count = lookup->store->row_count;
  return !lookup->ranking.has_given_up && count <= MOST_RANKED_ROWS &&
         lookup->ranking.spent > RANKING_PATIENCE * count;
}

/* The store's number for a row of those that the lookup has just found. */
static uint32_t number_of(const pq_lookup *lookup, pq_found found, uint32_t row) {
  return lookup->next_row - (found.end - row);
}

static pq_status mark_rows(ordered_lookup *self, pq_error *error) {
  pq_lookup *lookup = &self->repeat->lookup;
  self->feed.next = next_ranked;
  if (lookup->tests.count == 0) return PQ_OK;
  self->marks = pq_calloc(lookup->store->row_count / 64 + 1, sizeof *self->marks);
  if (!self->marks) return pq_no_memory(error);
  for (;;) {
    pq_found found;
    pq_status status = pq_lookup_next(lookup, &found, error);
    if (status != PQ_OK || !found.run) return status;
    for (uint32_t row = found.start; row < found.end; row++) {
      uint32_t rank = lookup->ranking.ranks[number_of(lookup, found, row)];
      self->marks[rank / 64] |= UINT64_C(1) << rank % 64;
    }
  }
}

/* It stops early if the heap outgrows `room`. */
static pq_status heap_rows(ordered_lookup *self, uint64_t room, pq_error *error) {
  pq_lookup *lookup = &self->repeat->lookup;
  pq_status status = PQ_OK;
  while (status == PQ_OK && self->size <= room) {
    pq_found found;
    status = pq_lookup_next(lookup, &found, error);
    if (status != PQ_OK || !found.run) break;
    for (uint32_t row = found.start; status == PQ_OK && self->size <= room && row < found.end;
         row++)
      status = add_row(self, found.run, row, number_of(lookup, found, row), error);
  }
  if (status != PQ_OK || self->size > room) return status;
  make_heap(self);
  uint64_t spent = lookup->ranking.spent + self->count;
  lookup->ranking.spent = spent - PQ_MIN(spent, lookup->store->row_count / ROWS_PER_MARKING);
  return PQ_OK;
}

pq_status pq_ordered_lookup_open(pq_repeat *repeat, const pq_scan_order *order,
                                 uint64_t host_memory, pq_feed **out, pq_error *error) {
  ordered_lookup *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (ordered_lookup){
      .feed = {next_rows, give_stats, close_feed, NULL}, .repeat = repeat, .order = *order};
  uint64_t room = host_memory / BUDGET_SHARE;
  pq_status status =
      should_rank(&repeat->lookup) ? make_ranking(repeat, order, room, error) : PQ_OK;
  if (status == PQ_OK)
    status = repeat->lookup.ranking.rows ? mark_rows(self, error) : heap_rows(self, room, error);
  if (status != PQ_OK || self->size > room) {
    close_feed(&self->feed);
    return status;
  }
  *out = &self->feed;
  return PQ_OK;
}
