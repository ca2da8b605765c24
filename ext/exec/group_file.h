/* The temporary file for records that do not fit in memory. It holds chains of pieces, each piece
 * naming the one before it, so that what is kept in memory does not grow with the file. Any number
 * of threads may use it at once, but one at a time a chain. */
#ifndef PQ_EXEC_GROUP_FILE_H
#define PQ_EXEC_GROUP_FILE_H

#include <pthread.h>

#include "exec/group_table.h"

typedef struct pq_group_file {
  pq_account *account;
  size_t piece_size;    /* a piece is larger only to hold one record */
  pthread_mutex_t lock; /* for the rest */
  int descriptor;       /* -1 until the first write */
  uint64_t end;         /* may be moved back over pieces that have been read */
  uint64_t written;     /* atomic */
} pq_group_file;

typedef struct pq_group_chain {
  uint64_t last; /* the offset of its newest piece */
  size_t piece_count, largest;
} pq_group_chain;

typedef struct pq_group_piece {
  uint64_t link;        /* in the file, the offset of the piece before; once popped, its own */
  uint64_t size, count; /* bytes after this header, and records */
  uint64_t padding;
} pq_group_piece;

void pq_group_file_init(pq_group_file *file, pq_account *account, size_t piece_size);
void pq_group_file_close(pq_group_file *file);

/* Add the table's records to the chain. The table is cleared, also after a failure. */
pq_status pq_group_file_write(pq_group_file *file, pq_group_table *table, pq_group_chain *chain,
                              pq_error *error);

/* Take the newest piece off a chain that has one. */
pq_status pq_group_file_pop(const pq_group_file *file, pq_group_chain *chain, pq_group_piece *out,
                            pq_error *error);

/* *out starts with the piece's records. Give it to pq_group_buffer_give(), also after a failure. */
pq_status pq_group_file_read(const pq_group_file *file, const pq_grouping *shape,
                             const pq_group_piece *piece, pq_buffer *out, pq_error *error);

#endif
