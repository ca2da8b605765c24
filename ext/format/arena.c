#include "format/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

enum { FIRST_BLOCK = 4096, LARGEST_BLOCK = 1 << 20 };

typedef struct pq_arena_block {
  struct pq_arena_block *next;
  size_t size;
  uint64_t words[];
} pq_arena_block;

void *pq_arena_alloc(pq_arena *arena, size_t count, size_t item_size) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2) return NULL;
  size = pq_round_up(size, sizeof(uint64_t));

  if (!arena->blocks || size > arena->capacity - arena->used) {
    size_t capacity = PQ_MIN(PQ_MAX(arena->capacity * 2, FIRST_BLOCK), LARGEST_BLOCK);
    bool alone = size > capacity; /* it gets a block of its own, behind the one being filled */
    pq_arena_block *block = pq_malloc(sizeof *block + (alone ? size : capacity));
    if (!block) return NULL;
    pq_arena_block **link = alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->size = sizeof *block + (alone ? size : capacity);
    block->next = *link;
    *link = block;
    if (alone) return block->words;
    arena->used = 0;
    arena->capacity = capacity;
  }
  void *memory = (char *)arena->blocks->words + arena->used;
  arena->used += size;
  return memory;
}

char *pq_arena_text(pq_arena *arena, const void *bytes, size_t size) {
  char *copy = pq_arena_alloc(arena, size + 1, 1);
  if (!copy) return NULL;
  if (size) memcpy(copy, bytes, size);
  copy[size] = '\0';
  return copy;
}

void *pq_arena_append(pq_arena *arena, void *items, uint32_t *count, size_t item_size) {
  enum { LEAST = 4 };
  uint8_t *all = NULL;
  memcpy((void *)&all, items, sizeof all);
  if (!all || (*count >= LEAST && (*count & (*count - 1)) == 0)) {
    uint8_t *larger = pq_arena_alloc(arena, PQ_MAX(2 * (size_t)*count, LEAST), item_size);
    if (!larger) return NULL;
    all = all ? memcpy(larger, all, *count * item_size) : larger;
    memcpy(items, (void *)&all, sizeof all);
  }
  return memset(all + (*count)++ * item_size, 0, item_size);
}

size_t pq_arena_size(const pq_arena *arena) {
  size_t size = 0;
  for (const pq_arena_block *block = arena->blocks; block; block = block->next) size += block->size;
  return size;
}

void pq_arena_reset(pq_arena *arena) {
  arena->used = 0;
  if (!arena->blocks || !arena->blocks->next) return;
  pq_arena_free(&(pq_arena){.blocks = arena->blocks->next});
  arena->blocks->next = NULL;
}

void pq_arena_free(pq_arena *arena) {
  for (pq_arena_block *block = arena->blocks, *next = NULL; block; block = next) {
    next = block->next;
    pq_free(block);
  }
  *arena = (pq_arena){0};
}
