#include "format/thrift.h"

/* How deep skipped values may nest. Parquet's own structs nest six deep. */
enum { MAX_SKIP_DEPTH = 64 };

void pq_thrift_fail(pq_thrift *thrift, const char *fault) {
  if (!thrift->fault) thrift->fault = fault;
  thrift->at = thrift->end;
}

void pq_thrift_run_out(pq_thrift *thrift) {
  if (!thrift->fault) thrift->cut_off = true;
  pq_thrift_fail(thrift, "it ends too soon");
}

static pq_bytes take(pq_thrift *thrift, uint64_t size) {
  if (size > pq_thrift_left(thrift)) {
    pq_thrift_run_out(thrift);
    size = 0;
  }
  pq_bytes bytes = {thrift->at, size};
  thrift->at += size;
  return bytes;
}

static uint32_t checked_count(pq_thrift *thrift, uint64_t count, size_t least_size) {
  if (count > INT32_MAX) {
    pq_thrift_fail(thrift, "a length is out of range");
  } else if (count * least_size > pq_thrift_left(thrift)) {
    pq_thrift_run_out(thrift);
  }
  return thrift->fault ? 0 : (uint32_t)count;
}

pq_bytes pq_thrift_binary(pq_thrift *thrift) {
  return take(thrift, checked_count(thrift, pq_thrift_varint(thrift), 1));
}

/* A list starts with its length in the high half of a byte (15 if a varint follows), and its
 * items' type in the low half. */
static uint32_t start_list(pq_thrift *thrift, uint32_t *item_type, size_t least_size) {
  uint8_t byte = pq_thrift_byte(thrift);
  *item_type = pq_thrift_type_of(byte);
  return checked_count(thrift, byte >> 4 == 15 ? pq_thrift_varint(thrift) : byte >> 4U, least_size);
}

uint32_t pq_thrift_list(pq_thrift *thrift, pq_thrift_type item_type, size_t least_size) {
  uint32_t found = 0;
  uint32_t count = start_list(thrift, &found, least_size);
  if (count == 0 || found == item_type) return count; /* fastparquet gives an empty list no type */
  pq_thrift_fail(thrift, "a list holds items of the wrong type");
  return 0;
}

/* Most of what a footer skips is short numbers and strings: statistics, names and counts. */
static inline bool skip_short(pq_thrift *thrift, uint32_t type) {
  size_t left = pq_thrift_left(thrift);
  if (left == 0 || *thrift->at >= 0x80) return false;
  size_t size = type == PQ_THRIFT_BINARY ? 1U + *thrift->at : 1;
  if ((type != PQ_THRIFT_BINARY && type != PQ_THRIFT_INTEGER) || size > left) return false;
  thrift->at += size;
  return true;
}

/* Every call takes at least a byte or fails, so the time is linear in the input. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_SKIP_DEPTH bounds it.
static void skip_value(pq_thrift *thrift, uint32_t type, unsigned depth) {
  if (depth > MAX_SKIP_DEPTH) {
    pq_thrift_fail(thrift, "it is nested too deeply");
    return;
  }
  switch (type) {
    case PQ_THRIFT_BOOL: /* as an item, it takes a byte */
    case PQ_THRIFT_BYTE:
      take(thrift, 1);
      break;
    case PQ_THRIFT_INTEGER:
      pq_thrift_varint(thrift);
      break;
    case PQ_THRIFT_DOUBLE:
      take(thrift, 8);
      break;
    case PQ_THRIFT_UUID:
      take(thrift, 16);
      break;
    case PQ_THRIFT_BINARY:
      pq_thrift_binary(thrift);
      break;
    case PQ_THRIFT_LIST:
    case PQ_THRIFT_SET: {
      uint32_t item_type = 0;
      for (uint32_t left = start_list(thrift, &item_type, 1); left && !thrift->fault; left--) {
        if (!skip_short(thrift, item_type)) skip_value(thrift, item_type, depth + 1);
      }
      break;
    }
    case PQ_THRIFT_MAP: {
      uint32_t left = checked_count(thrift, pq_thrift_varint(thrift), 2);
      uint8_t types = left ? pq_thrift_byte(thrift) : 0;
      for (; left && !thrift->fault; left--) {
        skip_value(thrift, pq_thrift_type_of(types >> 4U), depth + 1);
        skip_value(thrift, pq_thrift_type_of(types), depth + 1);
      }
      break;
    }
    case PQ_THRIFT_STRUCT:
      for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
        uint32_t inner = field.key % 16;
        if (inner != PQ_THRIFT_BOOL && !skip_short(thrift, inner))
          skip_value(thrift, inner, depth + 1);
      }
      break;
    default:
      pq_thrift_fail(thrift, "a field has an unknown type");
  }
}

void pq_thrift_skip(pq_thrift *thrift, const pq_field *field) {
  uint32_t type = field->key % 16;
  if (type != PQ_THRIFT_BOOL && !skip_short(thrift, type)) skip_value(thrift, type, 0);
}

uint16_t pq_thrift_choice(pq_thrift *thrift) {
  pq_field field = {0};
  while (pq_thrift_next(thrift, &field)) pq_thrift_skip(thrift, &field);
  return field.number;
}
