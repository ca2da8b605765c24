#include "exec/chunk_spans.h"

#include "base/memory.h"

pq_status pq_spans_of_lot(pq_span_list *room, const pq_chunk *lot, pq_pair_spans *out,
                          pq_error *error) {
  out->count = 0;
  out->is_on_gpu = lot && lot->is_on_gpu;
  for (uint32_t number = 0; lot; number += lot->row_count, lot = lot->next) {
    if (!pq_grow(&room->items, &room->capacity, out->count + 1, sizeof(pq_pair_span)))
      return pq_no_memory(error);
    room->items[out->count++] = (pq_pair_span){
        .sides[PQ_PROBE_SIDE] = {.columns = lot->columns, .row_count = lot->row_count},
        .count = lot->row_count,
        .number = number};
  }
  out->items = room->items;
  return PQ_OK;
}
