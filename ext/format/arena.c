#include "format/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

enum { FIRST_BLOCK = 4096, LARGEST_BLOCK = 1 << 20 };

typedef struct pq_arena_block {
  struct pq_arena_block *next;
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
