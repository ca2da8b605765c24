/* A lookup sorts the rows that it finds: the first few, and the rest only if they are asked for.
 * Once that has cost about as much as sorting all the kept rows, they are sorted once, and later
 * lookups only mark the ranks of their rows. */
#include "exec/lookup/ordered_lookup.h"

#include "base/carver.h"
#include "base/memory.h"
#include "cpu/exec/sort.h"

enum {
  BUDGET_SHARE = 8,
  FIRST_ROWS = 16,
  LOOK_AHEAD = 8,
  RANKING_PATIENCE = 4,       /* ranking a row costs as much as finding and reading so many */
  ROWS_PER_MARKING = 256,     /* marks for so many kept rows cost as much as reading one */
  MOST_RANKED_ROWS = 1 << 22, /* the sort cannot be interrupted */
};

/* Some kept rows, and their sort keys. */
typedef struct keyed_rows {
  uint64_t *numbers; /* in the store, and so in the order of the files */
  size_t count, capacity;
  pq_sort_term terms[PQ_MOST_ORDER_TERMS + 1]; /* the last is by `numbers` */
  pq_column columns[PQ_MOST_ORDER_TERMS + 1];
  uint32_t term_count;
  void *scratch; /* of the sort; the columns' arrays follow it */
  pq_arena strings;
  const uint32_t *order;
} keyed_rows;

typedef struct ordered_lookup {
  pq_feed feed;
  pq_repeat *repeat;
  uint32_t next_rank;
  keyed_rows found; /* empty if there is a ranking */
  uint64_t *marks;  /* otherwise a bit for each rank, set if its row was found; NULL if all were */
} ordered_lookup;

static pq_ranked_row locate(const pq_store *store, uint64_t number) {
  uint32_t run = pq_store_find(store, (uint32_t)number);
  return (pq_ranked_row){run, (uint32_t)number - store->starts[run]};
}

static size_t place_keys(keyed_rows *self, uint8_t *memory) {
  pq_carver block = {memory, 0};
  self->scratch = pq_carve(&block, self->count * PQ_SORT_ROW_SIZE);
  for (pq_column *column = self->columns; column < self->columns + self->term_count - 1; column++) {
    *column = pq_column_for(PQ_TYPE_BIT(PQ_CELL_BLOB + 1) - 1);
    column->words = pq_carve(&block, self->count * sizeof *column->words);
    column->sizes = pq_carve(&block, self->count * sizeof *column->sizes);
    column->types = pq_carve(&block, self->count);
  }
  return block.used;
}

/* A string is copied, with the padding that a cell needs. False if memory is short. */
static bool set_key(keyed_rows *self, const pq_column *column, size_t row, const pq_literal *key) {
  pq_cell cell = pq_cell_null();
  if (key->type == PQ_VALUE_INTEGER) cell = pq_cell_integer(key->integer);
  if (key->type == PQ_VALUE_REAL) cell = pq_cell_real(key->real);
  if (key->type == PQ_VALUE_TEXT || key->type == PQ_VALUE_BLOB) {
    uint8_t *copy = pq_arena_alloc(&self->strings, key->size + PQ_CELL_PADDING, 1);
    if (!copy) return false;
    if (key->size > 0) memcpy(copy, key->bytes, key->size);
    cell = pq_cell_bytes(key->type == PQ_VALUE_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB, copy,
                         (uint32_t)key->size);
  }
  pq_column_set(column, row, cell);
  return true;
}

/* Read the keys of self->numbers, unless they take more than `room`. *fits tells which. */
static pq_status read_keys(keyed_rows *self, const pq_store *store, const pq_scan_order *order,
                           uint64_t room, bool *fits, pq_error *error) {
  self->term_count = order->count + 1;
  uint64_t size = place_keys(self, NULL);
  *fits = size <= room;
  if (!*fits) return PQ_OK;
  uint8_t *memory = pq_malloc(size);
  if (!memory) return pq_no_memory(error);
  place_keys(self, memory);
  self->terms[order->count] = (pq_sort_term){order->count, false};
  self->columns[order->count] = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  self->columns[order->count].words = self->numbers;

  for (uint32_t k = 0; k < order->count; k++) {
    self->terms[k] = (pq_sort_term){k, order->terms[k].is_descending};
    pq_condition term = {.column = order->terms[k].column};
    if (term.column != PQ_COLUMN_ROWID)
      term.collation = pq_type_collation(&store->table->columns[term.column].type);
    for (size_t i = 0; *fits && i < self->count; i++) {
      pq_ranked_row at = locate(store, self->numbers[i]);
      pq_value cell;
      pq_literal key;
      pq_status status =
          pq_store_subject(store, store->runs[at.run], at.row, &term, &cell, &key, error);
      if (status != PQ_OK) return status;
      if (!set_key(self, &self->columns[k], i, &key)) return pq_no_memory(error);
      if (key.size > 0) *fits = (size += key.size + PQ_CELL_PADDING) <= room;
    }
  }
  return PQ_OK;
}

static void sort_rows(keyed_rows *self, uint64_t limit) {
  self->order = pq_cpu_sort(&(pq_ordering){self->terms, self->term_count, limit}, self->columns,
                            (uint32_t)self->count, self->scratch);
}

static void free_rows(keyed_rows *self) {
  pq_arena_free(&self->strings);
  pq_free(self->scratch);
  pq_free(self->numbers);
}

/* Rows in sorted order lie all over the store. */
static void prefetch_row(const pq_store *store, pq_ranked_row at) {
  const pq_vector *vectors = store->runs[at.run]->vectors;
  for (const pq_vector *vector = vectors; vector < vectors + store->shape.column_count; vector++) {
    size_t width = vector->array.offsets ? sizeof(uint32_t) : vector->rule.width;
    if (vector->array.values && !vector->is_constant)
      __builtin_prefetch(vector->array.values + at.row * width);
  }
}

static pq_status next_found(pq_feed *feed, pq_rows *rows, pq_error *error) {
  (void)error;
  ordered_lookup *self = (ordered_lookup *)feed;
  pq_lookup *lookup = &self->repeat->lookup;
  keyed_rows *found = &self->found;
  *rows = (pq_rows){0};
  if (self->next_rank == found->count) return PQ_OK;
  if (self->next_rank == FIRST_ROWS) {
    sort_rows(found, PQ_NO_LIMIT);
    lookup->ranking.spent += 2 * found->count;
  }
  size_t later = (size_t)self->next_rank + LOOK_AHEAD;
  if (self->next_rank >= FIRST_ROWS && later < found->count)
    prefetch_row(lookup->store, locate(lookup->store, found->numbers[found->order[later]]));
  pq_ranked_row next = locate(lookup->store, found->numbers[found->order[self->next_rank++]]);
  *rows = pq_run_show_row(&lookup->store->shape, lookup->store->runs[next.run], next.row);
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
  const pq_ranked_row *ranked = self->repeat->lookup.ranking.rows;
  if (store->row_count - rank > LOOK_AHEAD) prefetch_row(store, ranked[rank + LOOK_AHEAD]);
  pq_ranked_row next = ranked[rank];
  *rows = pq_run_show_row(&store->shape, store->runs[next.run], next.row);
  return PQ_OK;
}

static void give_stats(pq_feed *feed, pq_stats *out) {
  const ordered_lookup *self = (ordered_lookup *)feed;
  pq_repeat_stats(self->repeat, out);
}

static void close_feed(pq_feed *feed) {
  ordered_lookup *self = (ordered_lookup *)feed;
  free_rows(&self->found);
  pq_free(self->marks);
  pq_free(self);
}

/* Sort all the kept rows. Any failure but a lack of memory leaves the lookups to their own sorts,
 * which report a value that cannot be read if it is in a row that they find. */
static pq_status make_ranking(pq_repeat *repeat, const pq_scan_order *order, uint64_t room,
                              pq_error *error) {
  pq_store *store = repeat->lookup.store;
  pq_ranking *ranking = &repeat->lookup.ranking;
  keyed_rows all = {.count = store->row_count};
  all.numbers = pq_calloc(all.count, sizeof *all.numbers);
  if (!all.numbers) return pq_no_memory(error);
  for (size_t i = 0; i < all.count; i++) all.numbers[i] = i;
  bool fits = false;
  pq_status status = read_keys(&all, store, order, room, &fits, error);
  void *memory = NULL;
  if (status == PQ_OK && fits)
    status = pq_store_take(store, (sizeof(pq_ranked_row) + sizeof(uint32_t)) * all.count, &memory,
                           error);
  ranking->has_given_up = status != PQ_OK || !fits;
  if (!ranking->has_given_up) {
    pq_ranked_row *rows = memory;
    uint32_t *ranks = (uint32_t *)(rows + all.count);
    sort_rows(&all, PQ_NO_LIMIT);
    repeat->stats.rows_ranked += all.count;
    for (uint32_t rank = 0; rank < all.count; rank++) {
      rows[rank] = locate(store, all.order[rank]);
      ranks[all.order[rank]] = rank;
    }
    *ranking = (pq_ranking){.rows = rows, .ranks = ranks};
  }
  free_rows(&all);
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

static pq_status sort_found(ordered_lookup *self, const pq_scan_order *order, uint64_t room,
                            bool *fits, pq_error *error) {
  pq_lookup *lookup = &self->repeat->lookup;
  keyed_rows *rows = &self->found;
  pq_status status = PQ_OK;
  while (rows->count * PQ_SORT_ROW_SIZE <= room) {
    pq_found found;
    status = pq_lookup_next(lookup, &found, error);
    if (status != PQ_OK) return status;
    if (!found.run) break;
    size_t count = rows->count + (found.end - found.start);
    if (!pq_grow(&rows->numbers, &rows->capacity, count, sizeof *rows->numbers))
      return pq_no_memory(error);
    for (uint32_t row = found.start; row < found.end; row++)
      rows->numbers[rows->count++] = number_of(lookup, found, row);
  }
  if (rows->count == 0) return PQ_OK;
  status = read_keys(rows, lookup->store, order, room, fits, error);
  if (status != PQ_OK || !*fits) return status;
  sort_rows(rows, FIRST_ROWS);
  self->repeat->stats.rows_ranked += rows->count;
  uint64_t spent = lookup->ranking.spent + rows->count;
  lookup->ranking.spent = spent - PQ_MIN(spent, lookup->store->row_count / ROWS_PER_MARKING);
  return PQ_OK;
}

pq_status pq_ordered_lookup_open(pq_repeat *repeat, const pq_scan_order *order,
                                 uint64_t host_memory, pq_feed **out, pq_error *error) {
  ordered_lookup *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (ordered_lookup){.feed = {next_found, give_stats, close_feed, NULL}, .repeat = repeat};
  uint64_t room = host_memory / BUDGET_SHARE;
  bool fits = true;
  pq_status status =
      should_rank(&repeat->lookup) ? make_ranking(repeat, order, room, error) : PQ_OK;
  if (status == PQ_OK)
    status = repeat->lookup.ranking.rows ? mark_rows(self, error)
                                         : sort_found(self, order, room, &fits, error);
  if (status != PQ_OK || !fits) {
    close_feed(&self->feed);
    return status;
  }
  *out = &self->feed;
  return PQ_OK;
}
