/* A chunk is some rows as columns, with all their arrays and strings in one block of memory. The
 * block holds no addresses, so one copy moves it between the host, the device and a file. */
#ifndef PQ_COLUMN_CHUNK_H
#define PQ_COLUMN_CHUNK_H

#include "base/pool.h"
#include "expr/column.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The groups that the host holds are divided by the top bits of their hashes. */
enum { PQ_PARTITION_BITS = 8, PQ_PARTITIONS = 1 << PQ_PARTITION_BITS };

/* The struct itself is always on the host. */
typedef struct pq_chunk {
  struct pq_chunk *next; /* in whatever list has it */
  pq_column *columns;
  uint32_t column_count, row_count;
  uint64_t byte_count; /* of its strings; an estimate once it has been trimmed */
  uint64_t position;   /* orders the chunks of a batch whose rows keep their stored order */
  bool is_partitioned, is_spilled, is_on_gpu;

  /* Once it has been placed. */
  uint8_t *data;
  uint64_t size;
  uint8_t *bytes;   /* where its strings start */
  uint32_t *starts; /* if it is partitioned: the first row of each partition, and the row count */
  pq_account *account; /* NULL if a collection or another chunk holds the block */
  pq_buffer buffer;
} pq_chunk;

/* A chunk with no block yet, whose columns hold the types and digits of those given. NULL if memory
 * is short. */
pq_chunk *pq_chunk_create(const pq_column *like, uint32_t column_count, uint32_t row_count);

/* The size of its block. Set `byte_count` and `is_partitioned` first. */
uint64_t pq_chunk_measure(pq_chunk *self);

/* Point the columns at their parts of a block, which is aligned to 16. */
void pq_chunk_place(pq_chunk *self, uint8_t *data);

/* Place it in a buffer, which it then owns. */
void pq_chunk_own(pq_chunk *self, pq_account *account, const pq_buffer *buffer);

/* Point the columns at a copy of its block. */
void pq_chunk_move(pq_chunk *self, uint8_t *data);

/* Another chunk over the same block, which must outlast it. NULL if memory is short. */
pq_chunk *pq_chunk_borrow(const pq_chunk *chunk);

/* Keep only these rows. The block stays as it is. */
void pq_chunk_trim(pq_chunk *self, uint32_t first, uint32_t count);

/* Borrow one of so many equal parts of its rows, which are no more than the rows. */
pq_chunk *pq_chunk_borrow_part(const pq_chunk *chunk, uint64_t index, uint64_t part_count);

/* The part of its block that a row takes, on average. */
uint64_t pq_chunk_row_size(const pq_chunk *self);

/* Charge the blocks that a list owns on the host to this account. */
void pq_chunks_transfer(pq_chunk *first, pq_account *account);

/* The link after the last chunk of a list. */
pq_chunk **pq_chunks_end(pq_chunk **list);

/* Free it and all the chunks after it. Accepts NULL. */
void pq_chunks_free(pq_chunk *first);

#ifdef __cplusplus
}
#endif
#endif
