/* A block is its inflated size as a varint, and then elements. The low two bits of an element's
 * first byte, the tag, give its kind, and the other six are N:
 *   0  N + 1 literal bytes; from N = 60 on, the N - 59 bytes after the tag hold the count less 1
 *   1  a copy of 4 + N % 8 bytes; its distance is N / 8 * 256 plus the next byte
 *   2  a copy of N + 1 bytes; its distance is in the next two bytes
 *   3  the same, with four
 * Columns make short elements whose kinds follow no pattern, so the main loop takes literals and
 * copies by the same steps, without a branch between them. Where it can, snappy_windows.c takes
 * many at once instead. */
#include "codec/snappy.h"

#include <string.h>

#include "base/memory.h"
#include "codec/snappy_windows.h"

enum {
  LITERAL = 0,
  SHORT = 16, /* bytes that the main loop moves for each element */
  LONGEST_COPY = 64,
};

typedef pq_snappy_cursor cursor;

/* What the main loop needs to know of each tag. */
static struct {
  uint32_t lengths[256];
  uint32_t masks[256];  /* of the distance's bits in the bytes that follow */
  uint32_t highs[256];  /* the distance's bits in the tag */
  uint64_t leasts[256]; /* the least distance that the main loop can take */
} tags;

__attribute__((constructor)) static void describe_tags(void) {
  static const uint32_t masks[] = {0, 0xFF, 0xFFFF, 0};
  for (uint32_t tag = 0; tag < 256; tag++) {
    uint32_t kind = tag % 4, number = tag / 4;
    uint32_t length = kind == 1 ? 4 + number % 8 : number + 1;
    tags.lengths[tag] = length;
    tags.masks[tag] = masks[kind];
    tags.highs[tag] = kind == 1 ? number / 8 * 256 : 0;
    tags.leasts[tag] = length > SHORT || kind == 3 ? UINT64_MAX : kind == LITERAL ? 0 : length;
  }
}

/* All is read before any is written. */
static inline void move_short(uint8_t *out, const uint8_t *from) {
  uint8_t bytes __attribute__((vector_size(SHORT)));
  memcpy(&bytes, from, SHORT);
  memcpy(out, &bytes, SHORT);
}

/* Left to itself, the compiler joins the loop's two choices into one branch. */
static inline const uint8_t *choose(size_t kind, const uint8_t *if_copy,
                                    const uint8_t *if_literal) {
#ifdef __x86_64__
  __asm__("test %1, %1\n\tcmovz %2, %0" : "+r"(if_copy) : "r"(kind), "r"(if_literal) : "cc");
  return if_copy;
#else
  return kind == LITERAL ? if_literal : if_copy;
#endif
}

/* Stops at `stop`, near the end of either buffer, and at an element that is long, overlaps itself
 * or is bad. */
static inline void take_short_elements(cursor *at, const uint8_t *stop) {
  if (at->in_end - at->in <= SHORT + 1 || at->out_end - at->out <= SHORT) return;
  const uint8_t *in = at->in, *in_limit = PQ_MIN(stop, at->in_end - (SHORT + 1));
  uint8_t *start = at->start;
  size_t done = (size_t)(at->out - start), limit = (size_t)(at->out_end - start) - SHORT;
  size_t tag = *in;
  do {
    size_t distance = (pq_load32(in + 1) & tags.masks[tag]) | tags.highs[tag];
    if (distance < tags.leasts[tag] || distance > done) break;
    size_t kind = tag % 4, length = tags.lengths[tag];
    const uint8_t *next = choose(kind, in + 1 + kind, in + 2 + tag / 4);
    tag = *next;
    move_short(start + done, choose(kind, start + done - distance, in + 1));
    done += length;
    in = next;
  } while (in < in_limit && done < limit);
  at->in = in;
  at->out = start + done;
}

static inline bool take_number(cursor *at, size_t size, size_t *out) {
  if (size > (size_t)(at->in_end - at->in)) return false;
  *out = 0;
  for (size_t i = 0; i < size; i++) *out |= (size_t)*at->in++ << 8 * i;
  return true;
}

static inline bool take_literal(cursor *at, size_t last) {
  if (last >= 60 && !take_number(at, last - 59, &last)) return false;
  if (last >= (size_t)(at->in_end - at->in) || last >= (size_t)(at->out_end - at->out))
    return false;
  at->out = mempcpy(at->out, at->in, last + 1);
  at->in += last + 1;
  return true;
}

static inline bool take_copy(cursor *at, size_t tag) {
  size_t length = tags.lengths[tag], room = (size_t)(at->out_end - at->out), distance = 0;
  if (!take_number(at, tag % 4 == 3 ? 4 : tag % 4, &distance)) return false;
  distance |= tags.highs[tag];
  if (distance == 0 || distance > (size_t)(at->out - at->start) || length > room) return false;
  uint8_t *out = at->out;
  const uint8_t *from = out - distance;
  at->out += length;
  if (room < LONGEST_COPY + SHORT) {
    while (out < at->out) *out++ = *from++;
  } else if (distance >= SHORT) {
    for (size_t i = 0; i < LONGEST_COPY; i += SHORT) move_short(out + i, from + i);
  } else if (8 % distance == 0) { /* a run of one value */
    static const uint64_t repeat[9] = {
        [1] = 0x0101010101010101, [2] = 0x0001000100010001, [4] = 0x0000000100000001, [8] = 1};
    uint64_t word = (pq_load64(from) & UINT64_MAX >> (64 - 8 * distance)) * repeat[distance];
    for (size_t i = 0; i < LONGEST_COPY; i += sizeof word) memcpy(out + i, &word, sizeof word);
  } else { /* each move doubles the bytes that are right */
    while (out < at->out) {
      move_short(out, out - distance);
      out += distance;
      if (distance <= SHORT / 2) distance *= 2;
    }
  }
  return true;
}

static inline bool take_element(cursor *at) {
  size_t tag = *at->in++;
  return tag % 4 == LITERAL ? take_literal(at, tag / 4) : take_copy(at, tag);
}

/* Windows cost more than they save where they soon stop, as among runs of one value. So they are
 * given up once they have taken too few bytes between the last few stops. False for a bad element.
 */
static bool take_windows(cursor *at) {
  enum { FAIR_STINT = 16, MOST_CREDIT = 16 * FAIR_STINT };
  for (ptrdiff_t credit = 2 * FAIR_STINT; credit > 0;) {
    const uint8_t *first = at->in;
    pq_snappy_take_windows(at);
    credit = PQ_MIN(credit + (at->in - first) - FAIR_STINT, MOST_CREDIT);
    if (at->in == at->in_end) break;
    if (!take_element(at)) return false;
  }
  return true;
}

/* Likewise by the main loop, until `size` more bytes of input are taken or none is left. */
static bool take_stretch(cursor *shared, ptrdiff_t size) {
  cursor at = *shared;
  const uint8_t *stop = at.in + PQ_MIN(size, at.in_end - at.in);
  while (at.in < stop) {
    take_short_elements(&at, stop);
    if (at.in < at.in_end && !take_element(&at)) return false;
  }
  *shared = at;
  return true;
}

bool pq_snappy_inflate(pq_span in, uint8_t *out, size_t size) {
  enum { LONGEST_SIZE = 5, STRETCH = 4096 };
  const uint8_t *first = in.at;
  uint64_t stated = 0;
  if (!pq_span_varint(&in, &stated) || in.at - first > LONGEST_SIZE || stated != size) return false;
  cursor at = {in.at, in.at + in.size, out, out, out + size};
  while (at.in < at.in_end) {
    if (pq_snappy_has_windows() && !take_windows(&at)) return false;
    if (!take_stretch(&at, STRETCH)) return false;
  }
  return at.out == at.out_end;
}
