/* A bounded reader of Thrift's compact protocol. Nothing here allocates.
 *
 * A struct is a run of fields and a 0. A field starts with a byte: the step from the previous
 * field's number in the high half (0 if the number follows) and the type in the low half. Integers
 * are zigzag varints, a binary is a varint size and its bytes, and a bool is its field's type.
 *
 * The first fault sticks, and from then on every read gives zero or ends its loop, so a parser
 * checks once, when it is done:
 *
 *   for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
 *     switch (field.key) {
 *       case PQ_FIELD(1, INTEGER): count = pq_thrift_i64(thrift); break;
 *       default: pq_thrift_skip(thrift, &field);
 *     }
 *   }
 *
 * A key holds the type, so a known number with another type is skipped like an unknown one.
 * Dremio, for one, keeps a list in the field that later became bloom_filter_length. */
#ifndef PQ_FORMAT_THRIFT_H
#define PQ_FORMAT_THRIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "format/bytes.h"

/* The types, with the protocol's two bools as one and its three varint widths as one. */
typedef enum pq_thrift_type {
  PQ_THRIFT_BOOL = 1,
  PQ_THRIFT_BYTE = 3,
  PQ_THRIFT_INTEGER = 4,
  PQ_THRIFT_DOUBLE = 7,
  PQ_THRIFT_BINARY = 8,
  PQ_THRIFT_LIST = 9,
  PQ_THRIFT_SET = 10,
  PQ_THRIFT_MAP = 11,
  PQ_THRIFT_STRUCT = 12,
  PQ_THRIFT_UUID = 13,
} pq_thrift_type;

typedef struct pq_thrift {
  const uint8_t *at, *end;
  const char *fault; /* a constant text; NULL while all is well */
  bool cut_off;      /* the fault is that the bytes ran out */
} pq_thrift;

typedef struct pq_field {
  uint16_t number;
  bool truth;   /* the value of a bool */
  uint32_t key; /* see PQ_FIELD */
} pq_field;

#define PQ_FIELD(number, type) ((number)*16 + PQ_THRIFT_##type)

static inline pq_thrift pq_thrift_over(const uint8_t *data, size_t size) {
  return (pq_thrift){.at = data, .end = data + size};
}

static inline size_t pq_thrift_left(const pq_thrift *thrift) {
  return (size_t)(thrift->end - thrift->at);
}

/* Record a fault, unless there is one already, and stop reading. */
void pq_thrift_fail(pq_thrift *thrift, const char *fault) __attribute__((cold));
void pq_thrift_run_out(pq_thrift *thrift) __attribute__((cold));

static inline uint8_t pq_thrift_byte(pq_thrift *thrift) {
  if (thrift->at < thrift->end) return *thrift->at++;
  pq_thrift_run_out(thrift);
  return 0;
}

static inline uint64_t pq_thrift_varint(pq_thrift *thrift) {
  if (thrift->at < thrift->end && *thrift->at < 0x80) return *thrift->at++;
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    uint8_t byte = pq_thrift_byte(thrift);
    value |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  pq_thrift_fail(thrift, "a number is too long");
  return 0;
}

static inline int64_t pq_thrift_i64(pq_thrift *thrift) {
  uint64_t zigzag = pq_thrift_varint(thrift);
  return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

static inline int32_t pq_thrift_i32(pq_thrift *thrift) {
  int64_t value = pq_thrift_i64(thrift);
  if (value >= INT32_MIN && value <= INT32_MAX) return (int32_t)value;
  pq_thrift_fail(thrift, "a number is out of range");
  return 0;
}

/* The bytes stay where they are. `data` is never NULL. */
pq_bytes pq_thrift_binary(pq_thrift *thrift);

static inline uint32_t pq_thrift_type_of(unsigned nibble) {
  static const uint8_t types[16] = {0, 1, 1, 3, 4, 4, 4, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return types[nibble & 15];
}

/* Step to a struct's next field, whose value the caller must read or skip. False at its end. */
static inline bool pq_thrift_next(pq_thrift *thrift, pq_field *field) {
  uint8_t byte = pq_thrift_byte(thrift);
  if (byte == 0) return false;
  field->number = (uint16_t)(byte >> 4 ? field->number + (byte >> 4) : pq_thrift_i64(thrift));
  field->truth = (byte & 15) == 1;
  field->key = field->number * 16U + pq_thrift_type_of(byte);
  return true;
}

/* Start a list and give its length. The bytes left can hold that many items of `least_size`. */
uint32_t pq_thrift_list(pq_thrift *thrift, pq_thrift_type item_type, size_t least_size);

void pq_thrift_skip(pq_thrift *thrift, const pq_field *field);

/* Read a union of empty structs, and give the number of its member; 0 if it has none. */
uint16_t pq_thrift_choice(pq_thrift *thrift);

#endif
