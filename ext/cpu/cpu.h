/* The CPU's decoders. Each works on one page, on the calling thread, and allocates nothing. */
#ifndef PQ_CPU_CPU_H
#define PQ_CPU_CPU_H

#include "base/vectorised.h"
#include "decode/delta.h"
#include "decode/hybrid.h"
#include "decode/page.h"

/* Values are decoded in chunks that stay in the first-level cache. */
enum { PQ_CHUNK = 1024 };

/* Start to load the memory this many bytes on, which may lie outside the buffer. */
static inline void pq_prefetch_after(const void *at, size_t distance) {
  __builtin_prefetch((const void *)((uintptr_t)at + distance));
}

/* The lowest bit of each of eight bytes, side by side. */
static inline uint32_t pq_low_bits(uint64_t bytes) {
  return (uint32_t)((bytes & 0x0101010101010101U) * 0x0102040810204080U >> 56);
}

/* hybrid.c: the next `count` values. False if there are fewer. */
bool pq_cpu_hybrid(pq_hybrid *stream, uint32_t count, uint32_t *out);

/* levels.c */
pq_fault pq_cpu_size_levels(const pq_page_plan *plan, pq_page *page);
void pq_cpu_fill_levels(const pq_page_plan *plan, const pq_page *page);
void pq_cpu_spread(const pq_page_plan *plan, const pq_page *page);

/* The level at which row `row` of those that start in an inflated page begins, or the page's level
 * count if there is none. *rows becomes the number of rows that start before that level. */
pq_fault pq_cpu_find_row(const pq_page *page, const pq_leaf *leaf, uint32_t row, uint32_t *level,
                         uint32_t *rows);

/* delta.c: `count` values of `width` 4 or 8, after `skip` others. *data becomes what follows. */
pq_fault pq_cpu_delta(pq_span *data, uint32_t skip, uint32_t count, uint32_t width, void *out);

/* strings.c. The first turns `count` lengths into count + 1 starts, and gives their sum. */
uint64_t pq_cpu_lengths_to_starts(uint32_t *lengths, uint32_t count);
pq_fault pq_cpu_size_strings(pq_page *page, const pq_leaf *leaf);
void pq_cpu_fill_strings(const pq_page *page, const pq_leaf *leaf);

/* fsst.c, for strings.c: a symbol table; a window's offsets, checked; its bytes and offsets. */
pq_fault pq_cpu_read_symbols(const pq_page *page);
pq_fault pq_cpu_open_codes(pq_page *page);
void pq_cpu_expand_codes(const pq_page *page, const pq_leaf *leaf);

void pq_cpu_gather(const uint8_t *from, const uint32_t *indices, size_t count, size_t width,
                   uint8_t *out);

/* values.c: the window's values, side by side. For strings these are the numbers of entries. */
pq_fault pq_cpu_fill_values(const pq_page_plan *plan, const pq_page *page);

#endif
