/* A zstd frame (RFC 8878), decoded so that its blocks need not wait for each other.
 *
 * pq_zstd_list_blocks() reads the headers. Then each block has its literals (zstd_literals.h) and
 * its sequences (zstd_sequences.h) decoded into room of its own, in any order or all at once. Then
 * pq_zstd_join() checks what depends on the blocks before, and only the copying is left.
 *
 * No invalid frame passes, except that the caller must compare the output with the frame's
 * checksum, if it has one. A few valid kinds that Parquet's writers do not make are refused too,
 * such as frames with a dictionary. A frame needs PQ_PADDING after it. */
#ifndef PQ_DECODE_ZSTD_FRAME_H
#define PQ_DECODE_ZSTD_FRAME_H

#include "decode/bytes.h"

enum { PQ_ZSTD_LARGEST_BLOCK = 128 << 10, PQ_ZSTD_LARGEST_WINDOW_LOG = 30 };
enum { PQ_ZSTD_LARGEST_FRAME = 64 << 20 }; /* so that an offset fits a packed sequence */
/* Kinds of block, and of literals. */
enum { PQ_ZSTD_RAW, PQ_ZSTD_RUN, PQ_ZSTD_CODED, PQ_ZSTD_TREELESS };
/* A block's three tables, and where each comes from. */
enum { PQ_ZSTD_LITERAL_LENGTHS, PQ_ZSTD_OFFSETS, PQ_ZSTD_MATCH_LENGTHS, PQ_ZSTD_TABLES };
enum { PQ_ZSTD_PREDEFINED, PQ_ZSTD_ONE_SYMBOL, PQ_ZSTD_DESCRIBED, PQ_ZSTD_REPEATED };

/* A block is decoded before the three recent offsets that it inherits are known. Until then a
 * negative offset stands for one of them, less some number: it is ~(which << 20 | less). */
enum { PQ_ZSTD_INHERITED_SHIFT = 20 };

/* Places in a block's output and among its literals, which have 18 bits each when packed. */
typedef struct pq_zstd_sequence {
  uint32_t match_start, literals_end;
  int32_t offset;
} pq_zstd_sequence;

PQ_SHARED uint64_t pq_zstd_pack(pq_zstd_sequence sequence) {
  uint32_t low = sequence.match_start | sequence.literals_end << 18;
  uint32_t high = sequence.literals_end >> 14 | (uint32_t)sequence.offset << 4;
  return low | (uint64_t)high << 32;
}

PQ_SHARED pq_zstd_sequence pq_zstd_unpack(uint64_t packed) {
  pq_zstd_sequence sequence = {(uint32_t)packed & 0x3FFFF, (uint32_t)(packed >> 18) & 0x3FFFF,
                               (int32_t)(packed >> 32) >> 4};
  return sequence;
}

/* A block that is not compressed is listed as one that has only literals. */
typedef struct pq_zstd_block {
  /* Set by listing. */
  pq_span literals;        /* if Huffman-coded: the tree, if any, and the streams */
  pq_span sequences;       /* from the byte of modes on */
  uint8_t *literal_room;   /* aligned to 16; none is needed for raw ones */
  uint64_t *sequence_room; /* with one more before them, of zeros, and one for the last literals */
  uint32_t literal_count, sequence_count;
  uint32_t tree_back;                  /* how many blocks back its tree is described */
  uint32_t table_back[PQ_ZSTD_TABLES]; /* likewise */
  uint8_t literal_kind;
  uint8_t stream_count; /* 0 unless Huffman-coded */
  bool is_first; /* no sequence comes before it, so it has the offsets that a frame starts with */

  /* Set by decoding. */
  bool has_sound_literals, has_sound_sequences;
  uint32_t size;          /* of its output */
  int32_t reach;          /* how far before that output its own offsets go */
  int32_t largest_offset; /* of its own */
  int32_t recent[3];      /* the offsets that it leaves */
  uint32_t most_less[3];  /* the most that it takes from each inherited offset */

  int32_t inherited[3]; /* set by joining */
} pq_zstd_block;

typedef struct pq_zstd_frame {
  uint32_t size; /* of its output */
  uint32_t window, largest_block;
  uint32_t block_count, room_size;
  bool has_checksum;
  uint32_t checksum; /* the low 32 bits of the output's XXH64 */
} pq_zstd_frame;

/* For frames of `size` bytes in all. A sequence takes 8 bytes, and gives at least 3. */
PQ_SHARED size_t pq_zstd_most_room(size_t size, size_t block_count) {
  return size / 3 * 8 + (block_count + 1) * 48;
}

PQ_SHARED uint32_t pq_zstd_mode(uint32_t modes, uint32_t table) {
  return modes >> (6 - 2 * table) & 3;
}

/* Take a number of up to 8 bytes. */
PQ_SHARED bool pq_zstd_take_number(pq_span *in, uint32_t size, uint64_t *out) {
  pq_span bytes;
  if (!pq_span_take(in, size, &bytes)) return false;
  *out = size == 0 ? 0 : pq_load64(bytes.at) & ~(uint64_t)0 >> (64 - 8 * size);
  return true;
}

PQ_SHARED bool pq_zstd_take_frame_header(pq_span *in, pq_zstd_frame *frame) {
  enum { HAS_CHECKSUM = 0x04, SINGLE_SEGMENT = 0x20, REFUSED_FLAGS = 0x1B };
  uint64_t value = 0;
  if (!pq_zstd_take_number(in, 5, &value) || (uint32_t)value != 0xFD2FB528) return false;
  uint32_t flags = (uint32_t)(value >> 32);
  if (flags & REFUSED_FLAGS) return false;
  frame->has_checksum = (flags & HAS_CHECKSUM) != 0;
  frame->window = frame->size;
  if (!(flags & SINGLE_SEGMENT)) {
    if (!pq_zstd_take_number(in, 1, &value)) return false;
    uint32_t log = 10 + (uint32_t)(value >> 3);
    if (log > PQ_ZSTD_LARGEST_WINDOW_LOG) return false;
    frame->window = (8 + (uint32_t)(value & 7)) << (log - 3);
  }
  frame->largest_block =
      frame->window < PQ_ZSTD_LARGEST_BLOCK ? frame->window : (uint32_t)PQ_ZSTD_LARGEST_BLOCK;
  if (flags < SINGLE_SEGMENT) return true; /* it does not give its size */
  uint32_t width = 1U << (flags >> 6);
  return pq_zstd_take_number(in, width, &value) && value + (width == 2 ? 256 : 0) == frame->size;
}

/* `in` is what follows the last block, which must be the checksum, if any, and nothing else. */
PQ_SHARED bool pq_zstd_read_frame_end(pq_span in, pq_zstd_frame *frame) {
  if (in.size != (frame->has_checksum ? 4U : 0U)) return false;
  frame->checksum = frame->has_checksum ? pq_load32(in.at) : 0;
  return true;
}

PQ_SHARED bool pq_zstd_take_literals(pq_span *in, pq_zstd_block *block) {
  uint32_t kind = in->at[0] & 3U;
  uint32_t format = in->at[0] >> 2 & 3U;
  uint64_t header = 0;
  block->literal_kind = (uint8_t)kind;
  if (kind == PQ_ZSTD_RAW || kind == PQ_ZSTD_RUN) {
    if (!pq_zstd_take_number(in, format & 1 ? 2 + format / 2 : 1, &header)) return false;
    block->literal_count = (uint32_t)(header >> (format & 1 ? 4 : 3));
    block->stream_count = 0;
    return pq_span_take(in, kind == PQ_ZSTD_RAW ? block->literal_count : 1, &block->literals);
  }
  uint32_t header_size = format == 0 ? 3 : format + 2;
  uint32_t width = 4 * header_size - 2;
  if (!pq_zstd_take_number(in, header_size, &header)) return false;
  /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the width is 10 to 18 */
  block->literal_count = (uint32_t)(header >> 4) & ((1U << width) - 1);
  block->stream_count = format == 0 ? 1 : 4;
  if (kind == PQ_ZSTD_CODED) block->tree_back = 0;
  return block->literal_count >= (format == 0 ? 1U : 6U) &&
         pq_span_take(in, header >> (4 + width), &block->literals);
}

PQ_SHARED bool pq_zstd_take_sequence_count(pq_span *in, uint32_t *out) {
  uint64_t first = 0;
  uint64_t rest = 0;
  if (!pq_zstd_take_number(in, 1, &first)) return false;
  if (!pq_zstd_take_number(in, first < 128 ? 0 : first < 255 ? 1 : 2, &rest)) return false;
  *out = (uint32_t)(first < 128 ? first : first < 255 ? (first - 128) * 256 + rest : rest + 0x7F00);
  return *out > 0 || first == 0;
}

/* *block comes in as the one before, and `earlier` is how many there have been. */
PQ_SHARED bool pq_zstd_read_block(pq_span in, uint32_t earlier, pq_zstd_block *block) {
  /* Some releases of libzstd refuse these sizes. */
  if (in.size < 3 || in.size >= PQ_ZSTD_LARGEST_BLOCK) return false;
  if (!pq_zstd_take_literals(&in, block) || block->literal_count > PQ_ZSTD_LARGEST_BLOCK ||
      (block->stream_count > 0 && block->tree_back > earlier) ||
      !pq_zstd_take_sequence_count(&in, &block->sequence_count)) {
    return false;
  }
  block->sequences = in;
  if (block->sequence_count == 0) return in.size == 0;
  if (in.size == 0 || (in.at[0] & 3) != 0) return false;
  bool has_tables = true;
  for (uint32_t i = 0; i < PQ_ZSTD_TABLES; i++) {
    if (pq_zstd_mode(in.at[0], i) != PQ_ZSTD_REPEATED) block->table_back[i] = 0;
    has_tables &= block->table_back[i] <= earlier;
  }
  return has_tables;
}

/* With `room` NULL, only count it. */
PQ_SHARED void pq_zstd_give_room(pq_zstd_frame *frame, pq_zstd_block *block, uint8_t *room) {
  if (room) block->literal_room = room + frame->room_size;
  if (block->literal_kind != PQ_ZSTD_RAW) frame->room_size += (block->literal_count + 15) / 16 * 16;
  if (room) block->sequence_room = (uint64_t *)(void *)(room + frame->room_size) + 1;
  frame->room_size += (block->sequence_count + 3) / 2 * 16;
}

/* Check the headers of what should be one frame that inflates to `size` bytes. With `blocks` and
 * `room` NULL, only find how much of each it needs. */
PQ_SHARED bool pq_zstd_list_blocks(pq_span in, uint32_t size, pq_zstd_frame *frame,
                                   pq_zstd_block *blocks, uint8_t *room) {
  frame->size = size;
  frame->block_count = frame->room_size = 0;
  if (size > PQ_ZSTD_LARGEST_FRAME || !pq_zstd_take_frame_header(&in, frame)) return false;
  pq_zstd_block block;
  memset(&block, 0, sizeof block);
  block.is_first = true;
  uint32_t least_size = 0;
  /* Walking the blocks is serial, so there may not be absurdly many. */
  for (uint32_t allowed = size / 64 + 16; allowed > 0; allowed--) {
    uint64_t header = 0;
    pq_span content;
    if (!pq_zstd_take_number(&in, 3, &header)) return false;
    uint32_t kind = (uint32_t)header >> 1 & 3;
    uint32_t block_size = (uint32_t)header >> 3;
    if (kind > PQ_ZSTD_CODED || block_size > frame->largest_block ||
        !pq_span_take(&in, kind == PQ_ZSTD_RUN ? 1 : block_size, &content)) {
      return false;
    }
    block.tree_back++;
    for (uint32_t i = 0; i < PQ_ZSTD_TABLES; i++) block.table_back[i]++;
    if (kind != PQ_ZSTD_CODED) {
      block.literals = content;
      block.literal_kind = (uint8_t)kind;
      block.literal_count = block_size;
      block.sequence_count = block.stream_count = 0;
    } else if (!pq_zstd_read_block(content, frame->block_count, &block)) {
      return false;
    }
    least_size += block.literal_count + 3 * block.sequence_count;
    if (least_size > size) return false;
    pq_zstd_give_room(frame, &block, room);
    if (blocks) blocks[frame->block_count] = block;
    block.is_first &= block.sequence_count == 0;
    frame->block_count++;
    if (header & 1) return pq_zstd_read_frame_end(in, frame);
  }
  return false;
}

PQ_SHARED int32_t pq_zstd_resolve(int32_t offset, const int32_t *inherited) {
  if (offset >= 0) return offset;
  int32_t which = ~offset >> PQ_ZSTD_INHERITED_SHIFT;
  int32_t less = ~offset & ((1 << PQ_ZSTD_INHERITED_SHIFT) - 1);
  return (which == 0 ? inherited[0] : which == 1 ? inherited[1] : inherited[2]) - less;
}

/* The verdict on a frame, once each of its blocks has been decoded. */
PQ_SHARED bool pq_zstd_join(const pq_zstd_frame *frame, pq_zstd_block *blocks) {
  int32_t recent[3] = {1, 4, 8};
  int64_t written = 0;
  for (uint32_t i = 0; i < frame->block_count; i++) {
    pq_zstd_block *block = &blocks[i];
    if (!block->has_sound_literals || !block->has_sound_sequences ||
        block->size > frame->largest_block || block->reach > written ||
        (uint32_t)block->largest_offset > frame->window) {
      return false;
    }
    /* An inherited offset has passed these checks before, or is one of the three first, at most 8.
     * So after 8 bytes it can only go wrong by being counted down to 0. */
    if (!block->is_first && block->sequence_count > 0 && written < 8) return false;
    int32_t left[3];
    for (uint32_t k = 0; k < 3; k++) {
      if (block->most_less[k] >= (uint32_t)recent[k]) return false;
      block->inherited[k] = recent[k];
      left[k] = pq_zstd_resolve(block->recent[k], recent);
    }
    for (uint32_t k = 0; k < 3; k++) recent[k] = left[k];
    written += block->size;
  }
  return written == frame->size;
}

#endif
