/* Summing the deltas of decode/delta.h. */
#include "base/memory.h"
#include "cpu/cpu.h"

static inline void store(void *out, uint32_t index, uint32_t width, uint64_t value) {
  if (width == 4) {
    ((uint32_t *)out)[index] = (uint32_t)value;
  } else {
    ((uint64_t *)out)[index] = value;
  }
}

pq_fault pq_cpu_delta(pq_span *data, uint32_t skip, uint32_t count, uint32_t width, void *out) {
  pq_delta stream;
  pq_miniblock block;
  uint32_t end = skip + count;
  pq_fault fault = pq_delta_open(*data, end, &stream);
  if (fault) return fault;

  uint64_t value = stream.first_value;
  if (skip == 0 && count > 0) store(out, 0, width, value);
  for (uint32_t at = 1; at < end; at += block.count) {
    if (!pq_delta_next(&stream, &block)) return PQ_FAULT_DELTA;
    uint32_t wanted = PQ_MIN(block.count, end - at);
    uint32_t i = PQ_MIN(wanted, skip - PQ_MIN(at, skip));
    value += block.least * i;
    for (uint32_t j = 0; block.width > 0 && j < i; j++) {
      value += pq_unpack64(block.packed, j, block.width);
    }
    for (; i < wanted; i++) {
      value += block.least + pq_unpack64(block.packed, i, block.width);
      store(out, at + i - skip, width, value);
    }
  }
  if (!pq_delta_finish(&stream)) return PQ_FAULT_DELTA;
  *data = stream.data;
  return PQ_FAULT_NONE;
}
