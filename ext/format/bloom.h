/* A column chunk's split-block Bloom filter: a Thrift header, then blocks of eight 32-bit words.
 * The XXH64 of a value's PLAIN bytes, a BYTE_ARRAY's without its length, picks a block with its
 * high half and a bit of each word with its low half. A probe reads only that block. */
#ifndef PQ_FORMAT_BLOOM_H
#define PQ_FORMAT_BLOOM_H

#include "format/file.h"

typedef struct pq_bloom {
  const pq_source *source;
  uint64_t offset; /* of the first block */
  uint32_t block_count;
  pq_rebase rebase;
} pq_bloom;

/* False if the chunk has none, or one that is damaged or of an unknown kind. */
bool pq_bloom_open(const pq_file *file, const pq_column_chunk_info *chunk, pq_bloom *out);

/* The bytes, from its offset, that pq_bloom_open() and all probes may read. Where the footer does
 * not say, this is a guess from what follows in the file. */
uint64_t pq_bloom_extent(const pq_file *file, const pq_row_group_info *group,
                         const pq_column_chunk_info *chunk);

/* Whether the chunk may hold a value, given as decoding gives it, and so rebased. Also true if the
 * block cannot be read. */
bool pq_bloom_may_hold(const pq_bloom *bloom, const void *value, size_t size);

#endif
