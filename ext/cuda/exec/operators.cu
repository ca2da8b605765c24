/* The operators of job/gpu_operators.h, from the steps of rows.cuh. */
#include "cuda/exec/operators.cuh"

#include "base/memory.h"
#include "cuda/exec/join.cuh"
#include "cuda/exec/unnest.cuh"

namespace {

/* Call work(workspace), which gives a chunk or NULL. */
template <class Work>
pq_status run(const pq_backend_call *call, pq_chunk **out, pq_error *error, Work work) {
  pq_status status = pq_in_workspace(call, error, [&](pq_workspace &space) { *out = work(space); });
  if (status != PQ_OK) *out = nullptr;
  return status;
}

/* What the readers give for the rows that have these flags. */
pq_chunk *defer_rows(pq_workspace &space, const pq_reduction &reduction, const pq_device_rows &rows,
                     uint8_t flags, uint64_t room_per_row) {
  pq_row_list chosen = pq_compact_rows(space, rows.flags, rows.row_count, flags);
  pq_evaluated inputs =
      pq_evaluate_rows(space, reduction, *reduction.inputs, chosen, &room_per_row);
  if (space.ok() && inputs.deferred_count > 0) space.runner.status = PQ_FOR_HOST;
  return pq_pack_rows(space, inputs.rows.on_host, inputs.rows.column_count,
                      {nullptr, 0, chosen.count});
}

pq_chunk *keep_rows(pq_workspace &space, const pq_device_rows &rows, const pq_ordering *ordering) {
  pq_row_list chosen = pq_compact_rows(space, rows.flags, rows.row_count, PQ_ROW_KEPT);
  if (ordering && ordering->limit < chosen.count)
    chosen = pq_sort_rows(space, rows, chosen, *ordering);
  return pq_pack_rows(space, rows.on_host, rows.column_count, chosen);
}

/* Gives the deferred rows. */
pq_chunk *reduce_rows(pq_workspace &space, const pq_reduction &reduction, pq_gpu_product &product) {
  pq_evaluated found = pq_evaluate_rows(space, reduction, *reduction.program,
                                        {nullptr, 0, reduction.row_count}, &product.room_per_row);
  if (!space.ok()) return nullptr;
  product.fallback_count = found.deferred_count;
  bool keeps_order = reduction.grouping_count == 0 && !reduction.ordering;
  if (found.deferred_count > 0 && keeps_order) {
    return defer_rows(space, reduction, found.rows, PQ_ROW_KEPT | PQ_ROW_DEFERRED,
                      product.room_per_row);
  }
  for (uint32_t i = 0; space.ok() && i < pq_reduction_sink_count(&reduction); i++) {
    size_t mark = space.mark();
    product.chunks[i] = reduction.grouping_count > 0
                            ? pq_aggregate_rows(space, found.rows, reduction.groupings[i])
                            : keep_rows(space, found.rows, reduction.ordering);
    space.settle();
    if (space.ok()) space.release(mark);
  }
  if (found.deferred_count == 0) return nullptr;
  return defer_rows(space, reduction, found.rows, PQ_ROW_DEFERRED, product.room_per_row);
}

pq_status reduce(const pq_backend_call *call, const pq_reduction *reduction,
                 pq_gpu_product *product, pq_error *error) {
  pq_status status = run(call, &product->deferred, error, [=](pq_workspace &space) {
    return reduce_rows(space, *reduction, *product);
  });
  for (uint32_t i = 0; status != PQ_OK && i < pq_reduction_sink_count(reduction); i++)
    product->chunks[i] = nullptr;
  if (status == PQ_OK) call->job->work.gpu_evaluated_rows += reduction->row_count;
  return status;
}

pq_status merge(const pq_backend_call *call, const pq_grouping *shape, const pq_chunk *chunks,
                pq_chunk **out, pq_error *error) {
  return run(call, out, error, [=](pq_workspace &space) -> pq_chunk * {
    pq_device_rows rows = pq_concatenate(space, chunks, shape->key_count + shape->state_count);
    uint32_t *keys = space.take_on_host<uint32_t>(shape->key_count);
    pq_state *states = space.take_on_host<pq_state>(shape->state_count);
    if (!space.ok()) return nullptr;
    for (uint32_t k = 0; k < shape->key_count; k++) keys[k] = k;
    for (uint32_t i = 0; i < shape->state_count; i++)
      states[i] = {shape->states[i].kind, shape->key_count + i};
    return pq_aggregate_rows(space, rows, {keys, states, shape->key_count, shape->state_count, 0});
  });
}

pq_status sort(const pq_backend_call *call, const pq_ordering *ordering, const pq_chunk *chunks,
               pq_chunk **out, pq_error *error) {
  return run(call, out, error, [=](pq_workspace &space) {
    pq_device_rows rows = pq_concatenate(space, chunks, chunks->column_count);
    pq_row_list sorted = pq_sort_rows(space, rows, {nullptr, 0, rows.row_count}, *ordering);
    return pq_pack_rows(space, rows.on_host, rows.column_count, sorted);
  });
}

pq_status rank(const pq_backend_call *call, const pq_chunk *counted, pq_chunk **out,
               pq_error *error) {
  return run(call, out, error, [=](pq_workspace &space) { return pq_rank_values(space, counted); });
}

pq_chunk *copy_chunk(pq_workspace &space, const pq_chunk *chunk, bool to_host) {
  pq_chunk *copy = space.place_copy(chunk, to_host);
  if (!copy) return nullptr;
  pq_runner &runner = space.runner;
  runner.mark(PQ_MARK_FINISHED);
  if (to_host) {
    runner.fetch(copy->data, chunk->data, chunk->size);
  } else {
    runner.send(copy->data, chunk->data, chunk->size);
  }
  runner.mark(PQ_MARK_COPIED);
  runner.wait();
  runner.add_time(PQ_MARK_COPIED, &runner.job->work.copy_out_ns);
  return copy;
}

pq_status send(const pq_backend_call *call, const pq_chunk *chunk, pq_chunk **out,
               pq_error *error) {
  return run(call, out, error,
             [=](pq_workspace &space) { return copy_chunk(space, chunk, false); });
}

/* The mean size of a row gives a first guess, which long strings may prove wrong. */
pq_status fetch(const pq_backend_call *call, const pq_chunk *chunk, uint32_t first, uint64_t size,
                pq_chunk **out, pq_error *error) {
  uint64_t count = PQ_MIN(size / pq_chunk_row_size(chunk) + 1, chunk->row_count - first);
  pq_chunk *part = nullptr;
  pq_status status = PQ_OK;
  *out = nullptr;
  while (first > 0 || chunk->size > size) {
    status = run(call, &part, error, [=](pq_workspace &space) {
      return pq_pack_rows(space, chunk->columns, chunk->column_count,
                          {nullptr, first, static_cast<uint32_t>(count)});
    });
    if (status != PQ_OK || count == 1 || part->byte_count / 2 <= size) break;
    count = PQ_MAX(count / (part->byte_count / size), 1);
    pq_chunks_free(part);
  }
  if (status != PQ_OK) return status;
  status = run(call, out, error,
               [=](pq_workspace &space) { return copy_chunk(space, part ? part : chunk, true); });
  pq_chunks_free(part);
  return status;
}

pq_status concatenate(const pq_backend_call *call, const pq_chunk *chunks, pq_chunk **out,
                      pq_error *error) {
  return run(call, out, error, [=](pq_workspace &space) {
    pq_device_rows rows = pq_concatenate(space, chunks, chunks->column_count);
    return pq_pack_rows(space, rows.on_host, rows.column_count, {nullptr, 0, rows.row_count});
  });
}

pq_status make_record(const pq_backend_call *call, const pq_chunk *chunks, pq_record *record,
                      pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    pq_make_record(space, pq_concatenate(space, chunks, record->column_count), *record);
  });
}

pq_status allocate(const pq_backend_call *call, uint64_t size, pq_buffer *out, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.runner.status =
        pq_buffer_take(call->keeper, &space.runner.gpu->device_memory, size, out, error);
  });
}

}  // namespace

const pq_gpu_operators pq_cuda_operators = {
    reduce,      merge,       sort,     rank,           fetch,           send,
    concatenate, make_record, allocate, &pq_cuda_joins, &pq_cuda_unnests};
