#include "format/bloom.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "format/spark.h"
#include "format/thrift.h"

enum { BLOCK_SIZE = 32, LONGEST_HEADER = 256, LARGEST_GUESS = (2 << 20) + LONGEST_HEADER };

bool pq_bloom_open(const pq_file *file, const pq_column_chunk_info *chunk, pq_bloom *out) {
  uint64_t offset = chunk->bloom_filter_offset;
  if (offset == 0 || offset >= file->source.size) return false;
  uint8_t header[LONGEST_HEADER];
  uint64_t room = file->source.size - offset;
  size_t size = PQ_MIN(room, sizeof header);
  pq_error ignored;
  if (pq_source_read(&file->source, offset, size, header, &ignored) != PQ_OK) return false;

  int32_t bytes = 0;
  uint16_t choices[3] = {0}; /* the algorithm, hash and compression: each has one known member */
  pq_thrift thrift = pq_thrift_over(header, size);
  for (pq_field field = {0}; pq_thrift_next(&thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        bytes = pq_thrift_i32(&thrift);
        break;
      case PQ_FIELD(2, STRUCT):
      case PQ_FIELD(3, STRUCT):
      case PQ_FIELD(4, STRUCT):
        choices[field.number - 2] = pq_thrift_choice(&thrift);
        break;
      default:
        pq_thrift_skip(&thrift, &field);
    }
  }
  if (thrift.fault || choices[0] != 1 || choices[1] != 1 || choices[2] != 1) return false;
  if (bytes <= 0 || bytes % BLOCK_SIZE != 0) return false;
  size_t header_size = size - pq_thrift_left(&thrift);
  uint64_t whole = header_size + (uint64_t)bytes;
  *out =
      (pq_bloom){&file->source, offset + header_size, (uint32_t)bytes / BLOCK_SIZE, chunk->rebase};
  return whole <= room && (chunk->bloom_filter_size == 0 || chunk->bloom_filter_size == whole);
}

uint64_t pq_bloom_extent(const pq_file *file, const pq_row_group_info *group,
                         const pq_column_chunk_info *chunk) {
  uint64_t offset = chunk->bloom_filter_offset;
  uint64_t size = chunk->bloom_filter_size ? chunk->bloom_filter_size : LARGEST_GUESS;
  const pq_row_group_info *end = PQ_MIN(group + 2, file->row_groups + file->row_group_count);
  for (; !chunk->bloom_filter_size && group < end; group++) {
    for (uint32_t i = 0; group->row_count > 0 && i < file->schema.leaf_count; i++) {
      const pq_column_chunk_info *other = &group->chunks[i];
      if (other->offset > offset) size = PQ_MIN(size, other->offset - offset);
      if (other->bloom_filter_offset > offset)
        size = PQ_MIN(size, other->bloom_filter_offset - offset);
    }
  }
  return PQ_MAX(size, LONGEST_HEADER);
}

static bool may_hold_stored(const pq_bloom *bloom, const void *value, size_t size) {
  static const uint32_t salts[] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                   0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
  uint64_t hash = XXH64(value ? value : "", size, 0);
  uint64_t offset = bloom->offset + ((hash >> 32) * bloom->block_count >> 32) * BLOCK_SIZE;
  uint32_t words[PQ_COUNT(salts)];
  pq_error ignored;
  if (pq_source_read(bloom->source, offset, sizeof words, words, &ignored) != PQ_OK) return true;
  for (size_t i = 0; i < PQ_COUNT(salts); i++) {
    if (!(words[i] >> ((uint32_t)hash * salts[i] >> 27) & 1)) return false;
  }
  return true;
}

bool pq_bloom_may_hold(const pq_bloom *bloom, const void *value, size_t size) {
  if (!bloom->rebase) return may_hold_stored(bloom, value, size);
  if (bloom->rebase == PQ_REBASE_INT96) return true;
  int64_t count = size == sizeof(int32_t) ? (int32_t)pq_load32(value) : (int64_t)pq_load64(value);
  int64_t stored[2];
  for (unsigned left = pq_spark_stored_counts(bloom->rebase, count, stored); left-- > 0;) {
    count = stored[left];
    if (may_hold_stored(bloom, &count, size)) return true;
  }
  return false;
}
