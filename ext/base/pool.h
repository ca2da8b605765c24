/* Large buffers, and the budgets that bound them.
 *
 * There are two pools, each shared by the whole process. Work first reserves what it expects to
 * need, and waits if that is refused; taking a buffer never waits. Buffers that come back are kept,
 * within the budget, since pinning memory or faulting it in costs more than decoding into it.
 * With PARQUET_GPU_POOL=off none is kept and each has its exact size, which sanitizers need. */
#ifndef PQ_BASE_POOL_H
#define PQ_BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pq_pool { PQ_HOST_POOL, PQ_GPU_POOL } pq_pool;

/* A kind of memory. It must last as long as the process. */
typedef struct pq_allocator {
  void *(*allocate)(const struct pq_allocator *self, size_t size); /* aligned to 64; or NULL */
  void (*release)(const struct pq_allocator *self, void *memory);
  const char *name; /* completes the message "out of NAME" */
  int device;
} pq_allocator;

extern const pq_allocator pq_plain_memory;

/* One scan's use of one pool. */
typedef struct pq_budget {
  pq_pool pool;
  uint64_t limit;          /* the most that the whole pool may hold */
  uint64_t used, peak;     /* bytes of this scan's buffers; read them through the calls below */
  struct pq_budget *whole; /* the budget of the statement, which counts this use too; or NULL */
  uint64_t allocate_ns;    /* spent on getting buffers that the pool did not have; atomic */
} pq_budget;

/* One piece of work's share of a budget. Several threads may use it at once. */
typedef struct pq_account {
  pq_budget *budget;
  uint64_t reserved, used;
} pq_account;

typedef struct pq_buffer {
  uint8_t *data; /* NULL when there is none */
  size_t size;   /* at least what was asked for */
  const pq_allocator *allocator;
} pq_buffer;

/* Reserve `size` bytes beyond those in use. Unless forced, refuse if that would leave under a
 * quarter of the budget, which is kept for the work that a cursor is waiting for. */
bool pq_account_reserve(pq_account *account, uint64_t size, bool force);

/* Give up what is reserved but not in use. */
void pq_account_settle(pq_account *account);

/* The contents are undefined. The reservation grows if need be. */
pq_status pq_buffer_take(pq_account *account, const pq_allocator *allocator, size_t size,
                         pq_buffer *out, pq_error *error);

/* Accepts an empty buffer; leaves it empty. */
void pq_buffer_give(pq_account *account, pq_buffer *buffer);

/* Charge a buffer to another account of the same pool. */
void pq_buffer_transfer(pq_account *from, pq_account *to, const pq_buffer *buffer);

/* pq_buffer_disown() takes a buffer out of its pool and its budget. pq_buffer_adopt() later gives
 * it back to the pool, which keeps or frees it. */
void pq_buffer_disown(pq_account *account, const pq_buffer *buffer);
void pq_buffer_adopt(pq_pool pool, uint64_t limit, const pq_buffer *buffer);

/* For base/cache.h, in the GPU's pool. A cached buffer is held but in no account. It is reserved
 * while it is pinned, as it is at first; pinning is refused as reserving is. */
void pq_buffer_cache(pq_account *account, const pq_buffer *buffer);
bool pq_buffer_pin(const pq_budget *budget, const pq_buffer *buffer);
void pq_buffer_unpin(const pq_buffer *buffer);
void pq_buffer_uncache(const pq_buffer *buffer, bool may_keep); /* for reuse; else it is freed */

/* The pool calls this when it needs memory that is cached. False if none could be given up. */
void pq_pool_set_reclaimer(bool (*reclaim)(void));

/* Whether what is reserved could be taken only by evicting from the cache. */
bool pq_budget_is_crowded(const pq_budget *budget);

uint64_t pq_account_used(const pq_account *account);
uint64_t pq_budget_peak(const pq_budget *budget);
uint64_t pq_budget_unreserved(const pq_budget *budget);

void pq_pool_measure(pq_pool pool, uint64_t *in_use, uint64_t *held);

/* Free kept buffers, and then cached ones, until the pool holds no more than `limit` or has none.
 */
void pq_pool_trim(pq_pool pool, uint64_t limit);

#ifdef __cplusplus
}
#endif
#endif
