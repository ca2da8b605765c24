/* Many small allocations that are freed together. All zeros is an empty arena. */
#ifndef PQ_FORMAT_ARENA_H
#define PQ_FORMAT_ARENA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pq_arena {
  struct pq_arena_block *blocks; /* the first is the one being filled */
  size_t used, capacity;         /* of that block */
} pq_arena;

/* Uninitialised room for `count` items, aligned to 8 bytes. NULL only when memory is short. */
void *pq_arena_alloc(pq_arena *arena, size_t count, size_t item_size);

/* A copy of all `size` bytes, and a NUL. */
char *pq_arena_text(pq_arena *arena, const void *bytes, size_t size);

/* Add a zeroed item to a list, and give it; or NULL if memory is short. `items` is the address of
 * the list's pointer. A list starts empty, and has room for the next power of two. */
void *pq_arena_append(pq_arena *arena, void *items, uint32_t *count, size_t item_size);

/* Make it empty, but keep its newest block for what comes next. */
void pq_arena_reset(pq_arena *arena);

size_t pq_arena_size(const pq_arena *arena); /* the bytes of memory that it holds */

void pq_arena_free(pq_arena *arena);

#ifdef __cplusplus
}
#endif
#endif
