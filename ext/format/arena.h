/* Many small allocations that are freed together. All zeros is an empty arena. */
#ifndef PQ_FORMAT_ARENA_H
#define PQ_FORMAT_ARENA_H

#include <stddef.h>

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

/* Make it empty, but keep its newest block for what comes next. */
void pq_arena_reset(pq_arena *arena);

void pq_arena_free(pq_arena *arena);

#ifdef __cplusplus
}
#endif
#endif
