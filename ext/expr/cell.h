/* A SQL value as expressions see it, on the host or on the GPU. */
#ifndef PQ_EXPR_CELL_H
#define PQ_EXPR_CELL_H

#include "decode/bytes.h"

/* The first five are numbered as in pq_value_type. The rest are no values: a step that is given
 * one passes it on, unless its result does not depend on that operand. */
typedef enum pq_cell_type {
  PQ_CELL_NULL,
  PQ_CELL_INTEGER,
  PQ_CELL_REAL, /* never NaN */
  PQ_CELL_TEXT,
  PQ_CELL_BLOB,
  PQ_CELL_OVERFLOW, /* the query fails: with its bytes as the message, or "integer overflow" */
  PQ_CELL_FALLBACK, /* only the fallback knows */
  PQ_CELL_NO_ROOM,  /* to be tried again with `size` bytes of room */
} pq_cell_type;

/* This many bytes after a text or blob may be read; on the GPU, so may the 3 before it. */
enum { PQ_CELL_PADDING = 16 };

typedef struct __attribute__((aligned(16))) pq_cell {
  union {
    int64_t integer;
    double real;
    const uint8_t *bytes; /* never NULL */
  };
  uint32_t size; /* of a text, a blob or a message; else 0 */
  uint32_t type;
} pq_cell;

PQ_SHARED pq_cell pq_cell_of(uint32_t type, int64_t integer) {
  pq_cell cell;
  cell.integer = integer;
  cell.size = 0;
  cell.type = type;
  return cell;
}

PQ_SHARED pq_cell pq_cell_null(void) { return pq_cell_of(PQ_CELL_NULL, 0); }
PQ_SHARED pq_cell pq_cell_fallback(void) { return pq_cell_of(PQ_CELL_FALLBACK, 0); }
PQ_SHARED pq_cell pq_cell_integer(int64_t integer) { return pq_cell_of(PQ_CELL_INTEGER, integer); }

PQ_SHARED pq_cell pq_cell_real(double real) {
  pq_cell cell = pq_cell_null();
  if (real != real) return cell;
  cell.real = real;
  cell.type = PQ_CELL_REAL;
  return cell;
}

PQ_SHARED pq_cell pq_cell_bytes(uint32_t type, const uint8_t *bytes, uint32_t size) {
  pq_cell cell;
  cell.bytes = bytes;
  cell.size = size;
  cell.type = type;
  return cell;
}

PQ_SHARED bool pq_cell_is_value(pq_cell cell) { return cell.type <= PQ_CELL_BLOB; }
PQ_SHARED bool pq_cell_has_bytes(pq_cell cell) { return cell.type - PQ_CELL_TEXT < 2; }

/* The first `size` of the eight bytes there, which may be fewer, as a little-endian number. */
PQ_SHARED uint64_t pq_load_at_most(const uint8_t *at, uint32_t size) {
  return size < 8 ? pq_load64(at) & (((uint64_t)1 << 8 * size) - 1) : pq_load64(at);
}

PQ_SHARED int pq_compare_bytes(pq_cell a, pq_cell b) {
  uint32_t shared = a.bytes == b.bytes ? 0 : a.size < b.size ? a.size : b.size;
  for (uint32_t i = 0; i < shared; i += 8) {
    uint64_t left = pq_load_at_most(a.bytes + i, shared - i);
    uint64_t right = pq_load_at_most(b.bytes + i, shared - i);
    if (left == right) continue;
    /* All ones up to the first bit that differs, and then up to the end of its byte. */
    uint64_t mask = (((left ^ right) ^ ((left ^ right) - 1)) & 0x0101010101010101U) * 0xFF;
    return (left & mask) < (right & mask) ? -1 : 1;
  }
  return (a.size > b.size) - (a.size < b.size);
}

PQ_SHARED int pq_compare_mixed(int64_t integer, double real) {
  if (real < -9223372036854775808.0) return 1;
  if (real >= 9223372036854775808.0) return -1;
  int64_t whole = (int64_t)real;
  if (integer != whole) return integer < whole ? -1 : 1;
  return ((double)whole > real) - ((double)whole < real);
}

/* SQLite's order with the BINARY collation: NULL, numbers by their exact values, text, blobs. */
PQ_SHARED int pq_cell_compare(pq_cell a, pq_cell b) {
  if (a.type == b.type) {
    if (a.type == PQ_CELL_INTEGER) return (a.integer > b.integer) - (a.integer < b.integer);
    if (a.type == PQ_CELL_REAL) return (a.real > b.real) - (a.real < b.real);
    return pq_cell_has_bytes(a) ? pq_compare_bytes(a, b) : 0;
  }
  if (a.type == PQ_CELL_INTEGER && b.type == PQ_CELL_REAL)
    return pq_compare_mixed(a.integer, b.real);
  if (a.type == PQ_CELL_REAL && b.type == PQ_CELL_INTEGER)
    return -pq_compare_mixed(b.integer, a.real);
  return a.type < b.type ? -1 : 1;
}

/* Whether they belong to one group. */
PQ_SHARED bool pq_cell_equal(pq_cell a, pq_cell b) {
  return a.size == b.size && pq_cell_compare(a, b) == 0;
}

PQ_SHARED uint64_t pq_hash_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
  return hash ^ hash >> 32;
}

/* The INTEGER that a REAL is equal to, if there is one; else the cell as it is. */
PQ_SHARED pq_cell pq_cell_whole(pq_cell cell) {
  bool is_whole = cell.type == PQ_CELL_REAL && cell.real >= -9223372036854775808.0 &&
                  cell.real < 9223372036854775808.0 && (double)(int64_t)cell.real == cell.real;
  return is_whole ? pq_cell_integer((int64_t)cell.real) : cell;
}

/* Add a value to a hash. Values that are equal, as 1 and 1.0 are, add the same. */
PQ_SHARED uint64_t pq_cell_hash(uint64_t hash, pq_cell cell) {
  if (pq_cell_has_bytes(cell)) {
    hash += cell.size + 1U;
    for (uint32_t i = 0; i < cell.size; i += 8)
      hash = pq_hash_word(hash, pq_load_at_most(cell.bytes + i, cell.size - i));
    return cell.size > 0 ? hash : pq_hash_word(hash, 0);
  }
  cell = pq_cell_whole(cell);
  return pq_hash_word(hash,
                      cell.type == PQ_CELL_NULL ? 0x6E756C6C6E756C6CU : (uint64_t)cell.integer);
}

/* Where a step may put the text that it makes. It is aligned to 8, and has the padding after it. */
typedef struct pq_room {
  uint8_t *at;
  size_t size;
} pq_room;

/* What any step needs at most, but for those that copy a string of their operand. */
enum { PQ_SMALL_ROOM = 32 };

/* *out becomes a text of `size` bytes, which may be written up to the next multiple of 8; or, with
 * NULL given back, PQ_CELL_NO_ROOM. */
PQ_SHARED uint8_t *pq_room_take(pq_room *room, uint32_t size, pq_cell *out) {
  uint32_t taken = (size / 8 + 1) * 8;
  uint8_t *at = room->at;
  bool fits = taken <= room->size;
  *out = pq_cell_bytes(fits ? PQ_CELL_TEXT : PQ_CELL_NO_ROOM, at, fits ? size : taken);
  if (!fits) return NULL;
  room->at += taken;
  room->size -= taken;
  return at;
}

#endif
