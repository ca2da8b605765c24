/* The index is open-addressed. A slot is 0, or 32 bits of hash, whose top bits say where its search
 * starts, above the place of a record: its block and its offset in cells.
 *
 * A stored record is followed by one double for each total: what adding its reals has rounded away.
 * The string of a min() or max() follows its 32-bit capacity, so that a better one can take its
 * place. Capacities grow geometrically, which bounds what is left behind. */
#include "exec/group_table.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum {
  SMALLEST_BLOCK = 1 << 10,
  LARGEST_BLOCK = 2 << 20, /* a huge page; larger only to hold one thing */
  OFFSET_BITS = 17,
  MOST_BLOCKS = 1 << (32 - OFFSET_BITS),
  FIRST_INDEX_BITS = 7,
  MOST_INDEX_BITS = 31,
  CACHED_INDEX_BITS = 9, /* up to here, prefetching does not pay */
  SLOT_LEAD = 24,
  RECORD_LEAD = 12,
  KEY_LEAD = 5,
};

static void *allocate(const pq_allocator *self, size_t size) {
  (void)self;
  return pq_plain_memory.allocate(&pq_plain_memory, size);
}

static void release(const pq_allocator *self, void *memory) {
  (void)self;
  pq_plain_memory.release(&pq_plain_memory, memory);
}

static const pq_allocator group_memory = {allocate, release, "memory", 0};

pq_status pq_group_buffer_take(pq_account *account, size_t size, pq_buffer *out, pq_error *error) {
  return pq_buffer_take(account, &group_memory, size, out, error);
}

void pq_group_buffer_give(pq_account *account, pq_buffer *buffer) {
  if (!buffer->data) return;
  release(&group_memory, buffer->data);
  pq_buffer_disown(account, buffer);
  pq_account_settle(account);
  *buffer = (pq_buffer){0};
}

/* One call's work. Its steps give false if there is no room or `status` is a failure. */
typedef struct merger {
  pq_group_table *table;
  pq_grouping shape;   /* of the records that come */
  size_t size, stride; /* of a finished record, and of a stored one */
  bool force;
  pq_status status;
  pq_error *error;
} merger;

static size_t stride_of(const pq_grouping *shape) {
  size_t size = pq_record_size(shape) + shape->total_count * sizeof(double);
  return pq_round_up(PQ_MAX(size, 1), sizeof(pq_cell));
}

static bool take(merger *m, size_t size, pq_buffer *out) {
  pq_group_table *table = m->table;
  pq_group_share *share = table->share;
  uint64_t used = __atomic_add_fetch(&share->used, size, __ATOMIC_RELAXED);
  *out = (pq_buffer){0};
  if (m->force || used <= share->limit || table->size + size <= share->floor) {
    m->status = pq_group_buffer_take(share->account, size, out, m->error);
  }
  __atomic_fetch_add(&share->used, (uint64_t)out->size - size, __ATOMIC_RELAXED);
  table->size += out->size;
  return out->data != NULL;
}

static void give(pq_group_table *table, pq_buffer *buffer) {
  if (!buffer->data) return;
  size_t size = buffer->size;
  pq_group_buffer_give(table->share->account, buffer);
  __atomic_fetch_sub(&table->share->used, size, __ATOMIC_RELAXED);
  table->size -= size;
}

static bool add_block(merger *m, pq_group_heap *heap, size_t needed) {
  if (heap->count == MOST_BLOCKS && !m->force) return false;
  if (!pq_grow((void *)&heap->blocks, &heap->capacity, heap->count + 1, sizeof *heap->blocks)) {
    m->status = pq_no_memory(m->error);
    return false;
  }
  uint64_t least = m->table->share->floor;
  size_t size = PQ_MIN(2 * heap->size, least < LARGEST_BLOCK / 2 ? least : LARGEST_BLOCK);
  pq_group_block *block = &heap->blocks[heap->count];
  if (!take(m, PQ_MAX(needed, PQ_MAX(size, SMALLEST_BLOCK)), &block->buffer)) return false;
  block->used = 0;
  heap->size += block->buffer.size;
  heap->count++;
  return true;
}

/* See that the last block has `size` bytes free. */
static inline bool make_room(merger *m, pq_group_heap *heap, size_t size) {
  if (heap->count == 0) return add_block(m, heap, size);
  const pq_group_block *last = &heap->blocks[heap->count - 1];
  return last->used + size <= last->buffer.size || add_block(m, heap, size);
}

static inline uint8_t *carve(pq_group_heap *heap, size_t size) {
  pq_group_block *last = &heap->blocks[heap->count - 1];
  last->used += size;
  return last->buffer.data + last->used - size;
}

static inline uint64_t *slots_of(const pq_group_table *table) {
  return (uint64_t *)(void *)table->index.data;
}

static inline size_t home_of(uint64_t slot, uint32_t bits) { return slot >> (64 - bits); }
static inline uint64_t tag_of(uint32_t hash) { return (uint64_t)(hash | 1) << 32; }

static inline pq_cell *record_of(const pq_group_table *table, uint64_t slot) {
  uint8_t *block = table->records.blocks[(uint32_t)slot >> OFFSET_BITS].buffer.data;
  return (pq_cell *)(void *)block + (slot & ((1U << OFFSET_BITS) - 1));
}

static inline uint64_t *free_slot(uint64_t *slots, uint32_t bits, uint64_t tag) {
  size_t at = home_of(tag, bits);
  while (slots[at]) at = (at + 1) & (((size_t)1 << bits) - 1);
  return &slots[at];
}

static bool grow_index(merger *m) {
  pq_group_table *table = m->table;
  if (table->index_bits == MOST_INDEX_BITS) return false;
  uint32_t bits = table->index.data ? table->index_bits + 1 : FIRST_INDEX_BITS;
  pq_buffer grown;
  if (!take(m, sizeof(uint64_t) << bits, &grown)) return false;
  uint64_t *slots = memset(grown.data, 0, sizeof(uint64_t) << bits);
  uint64_t *old = slots_of(table);
  size_t count = 0;
  /* The full slots are packed first, as a branch on each could not be predicted. */
  for (size_t i = 0, end = old ? (size_t)1 << table->index_bits : 0; i < end; i++) {
    uint64_t slot = old[count] = old[i];
    count += slot != 0;
  }
  for (size_t i = 0; i < count; i++) *free_slot(slots, bits, old[i]) = old[i];
  give(table, &table->index);
  table->index = grown;
  table->index_bits = bits;
  return true;
}

static inline void keep_string(pq_group_heap *strings, pq_cell *cell, size_t capacity) {
  cell->bytes = memcpy(carve(strings, capacity), cell->bytes, cell->size);
}

static inline void keep_extreme(pq_group_heap *strings, pq_cell *cell, uint32_t capacity) {
  memcpy(carve(strings, sizeof capacity), &capacity, sizeof capacity);
  keep_string(strings, cell, capacity);
}

/* `slot` is where the search for it ended. */
static inline bool insert(merger *m, const pq_cell *from, uint64_t tag, uint64_t *slot) {
  pq_group_table *table = m->table;
  if (table->count >= ((size_t)5 << table->index_bits) / 8) {
    if (!grow_index(m)) return false;
    slot = free_slot(slots_of(table), table->index_bits, tag);
  }
  uint32_t cell_count = pq_record_cells(&m->shape);
  size_t strings = 0;
  for (uint32_t i = 0; i < cell_count; i++) {
    if (pq_cell_has_bytes(from[i])) strings += from[i].size + sizeof(uint32_t);
  }
  if (strings && !make_room(m, &table->strings, strings + PQ_CELL_PADDING)) return false;
  if (!make_room(m, &table->records, m->stride)) return false;

  size_t block = table->records.count - 1;
  *slot = tag | block << OFFSET_BITS | table->records.blocks[block].used / sizeof(pq_cell);
  table->count++;
  pq_cell *to = (pq_cell *)(void *)carve(&table->records, m->stride);
  for (uint32_t i = 0; i < cell_count; i++) {
    to[i] = from[i];
    if (!pq_cell_has_bytes(from[i])) continue;
    if (i < m->shape.key_count) {
      keep_string(&table->strings, &to[i], from[i].size);
    } else {
      keep_extreme(&table->strings, &to[i], from[i].size);
    }
  }
  size_t rest = m->stride - cell_count * sizeof(pq_cell);
  if (rest == 0) return true;
  size_t given = m->shape.total_count * sizeof(pq_total) + m->shape.count_count * sizeof(uint64_t);
  memset(to + cell_count, 0, rest);
  memcpy(to + cell_count, from + cell_count, given);
  return true;
}

static bool replace_string(merger *m, pq_cell *to, pq_cell from) {
  uint32_t capacity = 0;
  if (pq_cell_has_bytes(*to)) {
    memcpy(&capacity, to->bytes - sizeof capacity, sizeof capacity);
    if (from.size <= capacity) {
      *to = pq_cell_bytes(from.type, memcpy((void *)to->bytes, from.bytes, from.size), from.size);
      return true;
    }
  }
  uint64_t wanted = PQ_MIN(PQ_MAX(from.size, (uint64_t)capacity * 3 / 2), UINT32_MAX);
  if (!make_room(m, &m->table->strings, sizeof capacity + wanted + PQ_CELL_PADDING)) return false;
  *to = from;
  keep_extreme(&m->table->strings, to, (uint32_t)wanted);
  return true;
}

static inline void add_total(pq_total *to, double *lost, const pq_total *from) {
  to->low += from->low;
  to->high = (int64_t)((uint64_t)to->high + (uint64_t)from->high + (to->low < from->low));
  to->count += from->count;
  if (!from->has_real) return;
  to->has_real = 1;
  double sum = to->real + from->real;
  double part = sum - to->real;
  *lost += (to->real - (sum - part)) + (from->real - part);
  to->real = sum;
}

/* Only the extremes can run out of room. They come first, since merging them twice does no harm. */
static inline bool merge(merger *m, pq_cell *to, const pq_cell *from) {
  const pq_grouping *shape = &m->shape;
  for (uint32_t i = 0; i < shape->extreme_count; i++) {
    pq_cell *best = &to[shape->key_count + i];
    pq_cell cell = from[shape->key_count + i];
    if (cell.type == PQ_CELL_NULL) continue;
    if (best->type != PQ_CELL_NULL) {
      int order = pq_cell_compare(cell, *best);
      if (i < shape->least_count ? order >= 0 : order <= 0) continue;
    }
    if (!pq_cell_has_bytes(cell)) {
      *best = cell;
    } else if (!replace_string(m, best, cell)) {
      return false;
    }
  }
  double *lost = (double *)(void *)(to + m->size / sizeof *to);
  for (uint32_t i = 0; i < shape->total_count; i++) {
    add_total(&pq_record_totals(shape, to)[i], &lost[i], &pq_record_totals(shape, from)[i]);
  }
  for (uint32_t i = 0; i < shape->count_count; i++) {
    pq_record_counts(shape, to)[i] += pq_record_counts(shape, from)[i];
  }
  return true;
}

static inline bool add_record(merger *m, const pq_cell *from, uint64_t tag) {
  const pq_group_table *table = m->table;
  uint64_t *slots = slots_of(table);
  size_t mask = ((size_t)1 << table->index_bits) - 1;
  size_t at = home_of(tag, table->index_bits);
  for (; slots[at]; at = (at + 1) & mask) {
    if ((slots[at] ^ tag) >> 32) continue;
    pq_cell *to = record_of(table, slots[at]);
    uint32_t same = 0;
    while (same < m->shape.key_count && pq_cell_equal(to[same], from[same])) same++;
    if (same == m->shape.key_count) return merge(m, to, from);
  }
  return insert(m, from, tag, &slots[at]);
}

/* A record's slot is asked for long before it is merged, then the record that the slot seems to
 * lead to, then that one's first key. GCC would drop a call that has no effect that it can see. */
#define PREFETCHER __attribute__((always_inline)) static inline void

PREFETCHER prefetch_slot(const pq_group_table *table, uint32_t hash) {
  size_t at = home_of(tag_of(hash), table->index_bits);
  __builtin_prefetch(&slots_of(table)[at], 1);
  __builtin_prefetch(&slots_of(table)[(at + 3) & (((size_t)1 << table->index_bits) - 1)], 1);
}

static inline const pq_cell *likely_record(const pq_group_table *table, uint32_t hash) {
  const uint64_t *slots = slots_of(table);
  uint64_t tag = tag_of(hash);
  size_t at = home_of(tag, table->index_bits);
  size_t mask = ((size_t)1 << table->index_bits) - 1;
  at = (at + ((slots[at] ^ tag) >> 32 != 0)) & mask;
  at = (at + ((slots[at] ^ tag) >> 32 != 0)) & mask;
  return (slots[at] ^ tag) >> 32 ? NULL : record_of(table, slots[at]);
}

PREFETCHER prefetch_record(const merger *m, uint32_t hash) {
  const uint8_t *record = (const uint8_t *)likely_record(m->table, hash);
  if (!record) return;
  __builtin_prefetch(record, 1);
  __builtin_prefetch(record + m->stride - 1, 1);
}

PREFETCHER prefetch_key(const pq_group_table *table, uint32_t hash) {
  const pq_cell *record = likely_record(table, hash);
  if (record && pq_cell_has_bytes(*record)) __builtin_prefetch(record->bytes);
}

/* Before the record at `index`, which starts from -SLOT_LEAD. */
PREFETCHER prefetch(const merger *m, const pq_group_run *run, ptrdiff_t index) {
  size_t slot = (size_t)(index + SLOT_LEAD);
  size_t record = (size_t)(index + RECORD_LEAD);
  size_t key = (size_t)(index + KEY_LEAD);
  if (slot < run->count) prefetch_slot(m->table, run->hashes[run->picks[slot]]);
  if (record < run->count) prefetch_record(m, run->hashes[run->picks[record]]);
  if (m->table->strings.count > 0 && key < run->count) {
    prefetch_key(m->table, run->hashes[run->picks[key]]);
  }
}

pq_status pq_group_table_add(pq_group_table *table, pq_group_run *run, bool force,
                             pq_error *error) {
  merger m = {.table = table,
              .shape = *run->shape,
              .size = pq_record_size(table->shape),
              .stride = stride_of(table->shape),
              .force = force,
              .error = error};
  size_t cells = pq_record_size(run->shape) / sizeof(pq_cell);
  if (!table->index.data && !grow_index(&m)) return m.status;
  bool prefetches = table->index_bits > CACHED_INDEX_BITS;
  for (ptrdiff_t i = -SLOT_LEAD; prefetches && i < 0; i++) prefetch(&m, run, i);
  size_t done = 0;
  for (; done < run->count; done++) {
    if (prefetches) prefetch(&m, run, (ptrdiff_t)done);
    size_t pick = run->picks[done];
    if (!add_record(&m, run->records + pick * cells, tag_of(run->hashes[pick]))) break;
    m.force = false;
  }
  run->picks += done;
  run->count -= done;
  return m.status;
}

bool pq_group_table_is_over(const pq_group_table *table) {
  const pq_group_share *share = table->share;
  return table->size > share->floor &&
         __atomic_load_n(&share->used, __ATOMIC_RELAXED) > share->limit + share->floor;
}

const pq_cell *pq_group_table_finish(pq_group_table *table, size_t block, size_t *count) {
  const pq_grouping *shape = table->shape;
  size_t cells = pq_record_size(shape) / sizeof(pq_cell);
  size_t stride = stride_of(shape);
  pq_cell *records = (pq_cell *)(void *)table->records.blocks[block].buffer.data;
  *count = table->records.blocks[block].used / stride;
  for (size_t i = 0; shape->total_count > 0 && i < *count; i++) {
    pq_cell *record = records + i * (stride / sizeof(pq_cell));
    const double *lost = (const double *)(const void *)(record + cells);
    for (uint32_t j = 0; j < shape->total_count; j++) {
      /* It is not finite once the sum has been infinite, and then the sum stands as it is. */
      if (isfinite(lost[j])) pq_record_totals(shape, record)[j].real += lost[j];
    }
    memmove(records + i * cells, record, cells * sizeof(pq_cell));
  }
  return records;
}

static void clear_heap(pq_group_table *table, pq_group_heap *heap) {
  for (size_t i = 0; i < heap->count; i++) give(table, &heap->blocks[i].buffer);
  pq_free(heap->blocks);
}

void pq_group_table_clear(pq_group_table *table) {
  give(table, &table->index);
  clear_heap(table, &table->records);
  clear_heap(table, &table->strings);
  *table = (pq_group_table){.shape = table->shape, .share = table->share};
}
