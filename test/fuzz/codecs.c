/* The targets for our own decompression, each against its codec's library. */
#include <snappy-c.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zstd.h>

#include "codec/codec.h"
#include "codec/snappy.h"
#include "decode/zstd_literals.h"
#include "decode/zstd_sequences.h"
#include "fuzz.h"

enum { LARGEST_OUTPUT = 300000 }; /* more than two zstd blocks */

static void *allocate(size_t size) {
  void *memory = malloc(size > 0 ? size : 1);
  REQUIRE(memory);
  return memory;
}

bool fuzz_snappy(pq_bytes input) {
  const char *block = (const char *)input.data;
  size_t size = 0;
  if (snappy_uncompressed_length(block, input.size, &size) != SNAPPY_OK) size = input.size;
  if (size > LARGEST_OUTPUT) return false;
  uint8_t *ours = allocate(size);
  char *theirs = allocate(size);
  bool is_sound = pq_snappy_inflate((pq_span){input.data, (uint32_t)input.size}, ours, size);
  bool is_sound_there = snappy_uncompress(block, input.size, theirs, &size) == SNAPPY_OK;
  /* libsnappy takes a literal of 2^32 bytes for an empty one. */
  bool may_wrap = memmem(block, input.size, "\xFC\xFF\xFF\xFF\xFF", 5) != NULL;
  REQUIRE(is_sound == is_sound_there || (is_sound_there && may_wrap));
  REQUIRE(!is_sound || memcmp(ours, theirs, size) == 0);
  free(ours);
  free(theirs);
  return is_sound;
}

/* The size of the output in 2 bytes, then a page in any of LZ4's three framings, of which Hadoop's
 * is read by our own code. The start of a sound page must be sound too. */
bool fuzz_lz4(pq_bytes input) {
  uint32_t size = fuzz_take_number(&input, 2);
  pq_stored_page page = {.codec = PQ_LZ4, .size = (uint32_t)input.size, .body_size = size};
  uint8_t *whole = allocate(size);
  uint8_t *start = allocate(size / 2);
  bool is_sound = pq_inflate(&page, input.data, whole) == PQ_OK;
  bool has_start = pq_inflate_start(&page, input.data, start, size / 2) == PQ_OK;
  REQUIRE(has_start || !is_sound);
  free(whole);
  free(start);
  return is_sound;
}

/* What the kernels do with a listed block, one step after another. */
static void decode_block(pq_zstd_block *block) {
  pq_zstd_tables tables = {0};
  pq_zstd_bits bits = {0};
  block->has_sound_sequences =
      (block->sequence_count == 0 || pq_zstd_build_tables(block, &tables, &bits)) &&
      pq_zstd_decode_sequences(block, &tables, bits);

  pq_zstd_tree tree;
  block->has_sound_literals = true;
  bool has_tree = block->stream_count > 0 && pq_zstd_build_tree(block, &tree);
  for (uint32_t i = 0; i < block->stream_count; i++) {
    pq_zstd_stream stream;
    bool is_found = pq_zstd_find_stream(block, i, &stream) && has_tree;
    if (is_found) pq_zstd_align_stream(&tree, &stream);
    block->has_sound_literals &= is_found && pq_zstd_decode_stream(&tree, stream);
  }
}

/* Like the kernel, this trusts pq_zstd_join(). */
static void write_block(const pq_zstd_block *block, const uint8_t *start, uint8_t *out) {
  const uint8_t *literals =
      block->literal_kind == PQ_ZSTD_RAW ? block->literals.at : block->literal_room;
  if (block->literal_kind == PQ_ZSTD_RUN) {
    memset(block->literal_room, block->literals.at[0], block->literal_count);
  }
  uint32_t place = 0;
  pq_zstd_sequence before = {0, 0, 1};
  for (uint32_t i = 0; i <= block->sequence_count; i++) {
    pq_zstd_sequence own = pq_zstd_unpack(block->sequence_room[i]);
    uint32_t count = own.literals_end - before.literals_end;
    int32_t offset = pq_zstd_resolve(before.offset, block->inherited);
    while (place < own.match_start - count) {
      REQUIRE(offset > 0 && offset <= out + place - start);
      uint32_t left = own.match_start - count - place;
      uint32_t part = left < (uint32_t)offset ? left : (uint32_t)offset;
      memcpy(out + place, out + place - offset, part);
      place += part;
      offset *= 2; /* what has been copied repeats what lies before it */
    }
    memcpy(out + place, literals + before.literals_end, count);
    place += count;
    before = own;
  }
  REQUIRE(place == block->size);
}

/* False if the output does not match the checksum, as the last kernel would find. */
static bool compare_frame(pq_bytes input, const pq_zstd_frame *frame, const pq_zstd_block *blocks) {
  uint8_t *ours = allocate(frame->size);
  uint8_t *theirs = allocate(frame->size);
  uint8_t *out = ours;
  for (uint32_t i = 0; i < frame->block_count; out += blocks[i++].size) {
    write_block(&blocks[i], ours, out);
  }
  bool is_sound = !frame->has_checksum || (uint32_t)XXH64(ours, frame->size, 0) == frame->checksum;
  size_t written = ZSTD_decompress(theirs, frame->size, input.data, input.size);
  REQUIRE(is_sound == (written == frame->size));
  REQUIRE(!is_sound || memcmp(ours, theirs, frame->size) == 0);
  free(ours);
  free(theirs);
  return is_sound;
}

/* The size of the output in 3 bytes, then a frame. What we accept, libzstd must accept, with the
 * same bytes. What we refuse goes to libzstd anyway. */
bool fuzz_zstd(pq_bytes input) {
  uint32_t size = fuzz_take_number(&input, 3) % LARGEST_OUTPUT;
  uint8_t *padded = fuzz_copy(input, PQ_PADDING);
  pq_span in = {padded, (uint32_t)input.size};
  pq_zstd_frame frame;
  bool is_sound = pq_zstd_list_blocks(in, size, &frame, NULL, NULL);
  if (is_sound) {
    REQUIRE(frame.room_size <= pq_zstd_most_room(size, frame.block_count));
    pq_zstd_block *blocks = allocate(frame.block_count * sizeof *blocks);
    uint8_t *room = allocate(frame.room_size);
    REQUIRE(pq_zstd_list_blocks(in, size, &frame, blocks, room));
    for (uint32_t i = 0; i < frame.block_count; i++) decode_block(&blocks[i]);
    is_sound = pq_zstd_join(&frame, blocks) && compare_frame(input, &frame, blocks);
    free(room);
    free(blocks);
  }
  free(padded);
  return is_sound;
}
