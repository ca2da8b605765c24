/* Text, eight bytes at a time. A word holds them with the first lowest, and its "marks" are the top
 * bits of those that pass some test. */
#ifndef PQ_EXPR_WORDS_H
#define PQ_EXPR_WORDS_H

#include "expr/cell.h"

#define PQ_EACH_BYTE UINT64_C(0x0101010101010101)
#define PQ_ALL_MARKS UINT64_C(0x8080808080808080)
#define PQ_NOWHERE UINT32_MAX

/* With zeros for what is past the end. `at` is at most the size. */
PQ_SHARED uint64_t pq_word_at(pq_cell text, uint32_t at) {
  return pq_load_at_most(text.bytes + at, text.size - at);
}

/* Zero at the end. */
PQ_SHARED uint32_t pq_byte_at(pq_cell text, uint32_t at) {
  return at < text.size ? text.bytes[at] : 0;
}

PQ_SHARED uint64_t pq_mark_equal(uint64_t word, uint32_t byte) {
  word ^= byte * PQ_EACH_BYTE;
  return ~(((word & ~PQ_ALL_MARKS) + ~PQ_ALL_MARKS) | word) & PQ_ALL_MARKS;
}

/* Both bounds are ASCII. */
PQ_SHARED uint64_t pq_mark_between(uint64_t word, uint32_t low, uint32_t high) {
  uint64_t ascii = word & ~PQ_ALL_MARKS;
  return (ascii + (0x80 - low) * PQ_EACH_BYTE) & ~(ascii + (0x7F - high) * PQ_EACH_BYTE) & ~word &
         PQ_ALL_MARKS;
}

/* The bytes 10xxxxxx, which continue a character of UTF-8. */
PQ_SHARED uint64_t pq_mark_tails(uint64_t word) { return word & ~(word << 1) & PQ_ALL_MARKS; }

PQ_SHARED uint32_t pq_count_marks(uint64_t marks) {
  return (uint32_t)((marks >> 7) * PQ_EACH_BYTE >> 56);
}

/* The first byte that is not zero. There must be one. */
PQ_SHARED uint32_t pq_first_mark(uint64_t marks) {
#ifdef __CUDA_ARCH__
  return (uint32_t)(__ffsll((long long)marks) - 1) / 8;
#else
  return (uint32_t)__builtin_ctzll(marks) / 8;
#endif
}

/* What a search looks for: two bytes, `gap` apart. */
typedef struct pq_byte_pair {
  uint32_t first, last, gap;
  bool folds_case, stops_at_nul;
} pq_byte_pair;

/* Where the pair next starts, or PQ_NOWHERE. */
PQ_SHARED uint32_t pq_find_pair(pq_cell text, uint32_t at, pq_byte_pair pair) {
  uint32_t first_fold = pair.folds_case && (pair.first | 0x20) - 'a' < 26 ? 0x20 : 0;
  uint32_t last_fold = pair.folds_case && (pair.last | 0x20) - 'a' < 26 ? 0x20 : 0;
  for (; at + pair.gap < text.size; at += 8) {
    uint64_t word = pq_load64(text.bytes + at), later = pq_load64(text.bytes + at + pair.gap);
    uint64_t misses =
        ((word | first_fold * PQ_EACH_BYTE) ^ (pair.first | first_fold) * PQ_EACH_BYTE) |
        ((later | last_fold * PQ_EACH_BYTE) ^ (pair.last | last_fold) * PQ_EACH_BYTE);
    uint64_t hits = pq_mark_equal(misses, 0);
    uint64_t marks = pair.stops_at_nul ? hits | pq_mark_equal(word, 0) : hits;
    if (!marks) continue;
    at += pq_first_mark(marks);
    return at + pair.gap < text.size && (hits & marks & (0 - marks)) ? at : PQ_NOWHERE;
  }
  return PQ_NOWHERE;
}

/* Fills what pq_room_take() gave, with whole words. */
typedef struct pq_text_writer {
  uint8_t *at;
  uint64_t word;  /* not yet stored */
  uint32_t count; /* of its bytes; below 8 */
} pq_text_writer;

PQ_SHARED pq_text_writer pq_write_at(uint8_t *at) {
  pq_text_writer writer = {at, 0, 0};
  return writer;
}

PQ_SHARED void pq_store_word(uint8_t *at, uint64_t word) {
  memcpy(__builtin_assume_aligned(at, 8), &word, sizeof word);
}

/* Up to 8 bytes. The rest of the word is zeros. */
PQ_SHARED void pq_write_bytes(pq_text_writer *writer, uint64_t word, uint32_t count) {
  writer->word |= word << 8 * writer->count;
  if (writer->count + count >= 8) {
    pq_store_word(writer->at, writer->word);
    writer->at += 8;
    writer->word = word >> 1 >> (63 - 8 * writer->count);
  }
  writer->count = (writer->count + count) % 8;
}

PQ_SHARED void pq_write_end(const pq_text_writer *writer) {
  pq_store_word(writer->at, writer->word);
}

PQ_SHARED uint32_t pq_written_size(const pq_text_writer *writer, const uint8_t *start) {
  return (uint32_t)(writer->at - start) + writer->count;
}

/* A number as that many digits, with leading zeros. */
PQ_SHARED uint64_t pq_two_digits(uint32_t number) {
  return 0x3030 | number / 10 | number % 10 << 8;
}

PQ_SHARED uint64_t pq_four_digits(uint32_t number) {
  return pq_two_digits(number / 100) | pq_two_digits(number % 100) << 16;
}

PQ_SHARED uint64_t pq_eight_digits(uint32_t number) {
  return pq_four_digits(number / 10000) | pq_four_digits(number % 10000) << 32;
}

#endif
