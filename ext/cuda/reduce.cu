/* The host's part of a reduction. For each grouping it waits for the number of groups, for the size
 * of their strings, and for the records. None is emitted until all have come, since up to then the
 * batch may still be refused. */
#include "cuda/reduce.cuh"

#include <initializer_list>

#include "base/memory.h"
#include "job/carver.h"

namespace {

struct fetched_records {
  pq_buffer buffer;
  uint32_t count;
};

class reducer {
 public:
  reducer(const pq_reduction &work, pq_runner &stream)
      : reduction(work), runner(stream), job(stream.job) {}

  void run(uint64_t *room_per_row) {
    fetched = static_cast<fetched_records *>(pq_calloc(reduction.grouping_count, sizeof *fetched));
    if (!fetched) runner.status = pq_no_memory(runner.error);
    if (runner.ok()) send_descriptors();
    if (runner.ok()) evaluate(room_per_row);
    for (uint32_t i = 0; runner.ok() && i < reduction.grouping_count; i++) tabulate(i);
    runner.drain();
    for (pq_buffer *buffer : {&workspace, &room, &sums, &strings})
      pq_buffer_give(&job->gpu, buffer);
    pq_buffer_give(&job->host, &sealed);
    pq_account_settle(&job->gpu);
    if (runner.ok()) job->work.gpu_evaluated_rows += reduction.row_count;
    for (uint32_t i = 0; fetched && i < reduction.grouping_count; i++) {
      if (runner.ok()) emit(i);
      pq_buffer_give(&job->host, &fetched[i].buffer);
    }
    pq_free(fetched);
  }

 private:
  const pq_reduction &reduction;
  pq_runner &runner;
  pq_job *job;
  pq_buffer sealed = {}; /* the findings, then the descriptors */
  pq_buffer workspace = {}, room = {}, sums = {}, strings = {};
  pq_carver carver = {}; /* of the workspace, which starts with a copy of `sealed` */
  pq_evaluation rows = {};
  pq_tabulation groups = {};
  const uint32_t *outputs = nullptr; /* those of the next grouping */
  fetched_records *fetched = nullptr;

  const pq_findings &findings() const {
    return *reinterpret_cast<const pq_findings *>(sealed.data);
  }

  /* Fewer rows would not make a planned buffer fit any better than waiting has. */
  void take_on_gpu(uint64_t size, pq_buffer *out, bool is_planned = false) {
    if (!runner.ok()) return;
    const pq_allocator *memory = &runner.gpu->device_memory;
    pq_buffer_give(&job->gpu, out);
    runner.status = is_planned
                        ? pq_buffer_take(&job->gpu, memory, size, out, runner.error)
                        : pq_job_take_unplanned(job, &job->gpu, memory, size, out, runner.error);
  }

  /* ---- Descriptors. Until there is a workspace, the same steps only measure. */

  template <class Item>
  Item *carve(uint64_t count) {
    return static_cast<Item *>(pq_carve(&carver, count * sizeof(Item)));
  }

  template <class Item>
  Item *on_host(const Item *on_device) const {
    return reinterpret_cast<Item *>(
        sealed.data + (reinterpret_cast<const uint8_t *>(on_device) - workspace.data));
  }

  template <class Item>
  const Item *seal(const Item *items, size_t count) {
    const Item *copy = carve<Item>(count);
    if (copy && count > 0) memcpy(on_host(copy), items, count * sizeof(Item));
    return copy;
  }

  void seal_bytes(const pq_cell &cell, const pq_cell *copy) {
    if (!pq_cell_has_bytes(cell)) return;
    const uint8_t *bytes = seal(cell.bytes, cell.size);
    if (bytes) on_host(copy)->bytes = bytes;
  }

  /* Gives the size of the part that is sent. */
  size_t place(uint8_t *base) {
    const pq_program &program = *reduction.program;
    size_t reader_count = size_t{reduction.stretch_count} * program.reader_count;
    carver = {base, 0};
    rows.findings = carve<pq_findings>(1);
    rows.program = program;
    rows.program.steps = seal(program.steps, program.step_count);
    rows.program.constants = seal(program.constants, program.constant_count);
    rows.stretches = seal(reduction.stretches, reduction.stretch_count);
    rows.readers = seal(reduction.readers, reader_count);
    for (uint32_t i = 0; i < program.constant_count; i++)
      seal_bytes(program.constants[i], base ? &rows.program.constants[i] : nullptr);
    for (size_t i = 0; i < reader_count; i++)
      seal_bytes(reduction.readers[i].constant, base ? &rows.readers[i].constant : nullptr);
    bool has_keys = false;
    outputs = carve<uint32_t>(0);
    for (uint32_t i = 0; i < reduction.grouping_count; i++) {
      seal(reduction.groupings[i].outputs, part_count(reduction.groupings[i]));
      has_keys |= reduction.groupings[i].key_count > 0;
    }
    carve<uint8_t>(PQ_PADDING);
    size_t sent = carver.used;

    uint64_t count = rows.row_count = reduction.row_count;
    rows.stretch_count = reduction.stretch_count;
    rows.outputs = carve<pq_cell>(count * program.output_count);
    rows.leaders = carve<uint32_t>(count);
    groups.keeps_rows = reduction.keeps_rows;
    groups.table = carve<uint32_t>(has_keys && !groups.keeps_rows ? 2 * count : 0);
    groups.numbers = carve<uint32_t>(has_keys ? count : 0);
    groups.firsts = carve<uint32_t>(has_keys ? count : 0);
    return sent;
  }

  static size_t part_count(const pq_grouping &shape) {
    return size_t{pq_record_cells(&shape)} + shape.total_count + shape.count_count;
  }

  void send_descriptors() {
    size_t size = place(nullptr);
    take_on_gpu(carver.used, &workspace, true);
    if (runner.ok())
      runner.status =
          pq_buffer_take(&job->host, &runner.gpu->pinned_memory, size, &sealed, runner.error);
    if (!runner.ok()) return;
    place(workspace.data);
    runner.send(workspace.data, sealed.data, size);
  }

  /* ---- The stages */

  /* Queue work with fresh findings, and wait for them. */
  template <class Work>
  void find(Work work) {
    runner.mark(PQ_MARK_LAID_OUT);
    runner.zero(rows.findings, sizeof(pq_findings));
    work();
    runner.mark(PQ_MARK_FILLED);
    runner.fetch(sealed.data, rows.findings, sizeof(pq_findings));
    runner.wait();
    runner.add_time(PQ_MARK_FILLED, &job->work.evaluate_ns);
  }

  void evaluate(uint64_t *room_per_row) {
    uint64_t least = PQ_MIN(64 << 10, job->gpu.budget->limit / 256);
    rows.room_size = least + __atomic_load_n(room_per_row, __ATOMIC_RELAXED) * rows.row_count;
    for (;; rows.room_size = pq_round_up(findings().room_used / 2 * 3, 16)) {
      take_on_gpu(rows.room_size + 2 * PQ_PADDING, &room);
      if (!runner.ok()) return;
      rows.room = room.data + PQ_PADDING;
      find([this] { pq_evaluate_rows(rows, runner); });
      if (!runner.ok()) return;
      if (findings().room_used <= rows.room_size) break;
    }
    uint64_t needed = findings().room_used / 4 * 5;
    __atomic_store_n(room_per_row, (needed + rows.row_count - 1) / rows.row_count,
                     __ATOMIC_RELAXED);
    if (findings().needs_fallback) {
      runner.status = PQ_FOR_HOST;
    } else if (findings().has_overflow) {
      runner.status = pq_fail(runner.error, PQ_INVALID, "integer overflow");
    }
  }

  /* Enough copies that threads seldom meet, and few enough to stay in the cache. */
  uint32_t count_copies() const {
    constexpr uint32_t MOST_COPIES = 1024;
    uint64_t words = pq_sum_words(groups.shape) * groups.group_count;
    uint64_t most_words = PQ_MIN(rows.row_count, 1U << 19);
    uint32_t copies = 1;
    while (words > 0 && copies < MOST_COPIES && 2 * copies * words <= most_words) copies *= 2;
    return copies;
  }

  size_t place_sums(uint8_t *base) {
    carver = {base, 0};
    groups.records = carve<uint8_t>(groups.group_count * pq_record_size(&groups.shape));
    groups.sums = carve<unsigned long long>(pq_sum_words(groups.shape) * groups.group_count *
                                            groups.copy_count);
    groups.string_starts = carve<uint64_t>(groups.group_count);
    return carver.used;
  }

  void tabulate(uint32_t index) {
    groups.shape = reduction.groupings[index];
    groups.shape.outputs = outputs;
    outputs += pq_round_up(part_count(groups.shape), 4);
    groups.group_count = 1;
    if (groups.shape.key_count > 0) {
      find([this] { pq_find_groups(rows, groups, runner); });
      groups.group_count = findings().group_count;
    }
    size_t size = groups.group_count * pq_record_size(&groups.shape);
    if (!runner.ok() || size == 0) return;
    groups.copy_count = count_copies();
    take_on_gpu(place_sums(nullptr), &sums);
    if (!runner.ok()) return;
    place_sums(sums.data);
    find([this] { pq_write_records(rows, groups, runner); });
    if (runner.ok()) fetch_records(size, findings().byte_count, fetched[index]);
  }

  void fetch_records(size_t size, uint64_t byte_count, fetched_records &out) {
    runner.status =
        pq_job_take_unplanned(job, &job->host, &runner.gpu->pinned_memory,
                              size + byte_count + PQ_CELL_PADDING, &out.buffer, runner.error);
    take_on_gpu(byte_count, &strings);
    if (!runner.ok()) return;
    job->output_size += out.buffer.size;
    out.count = groups.group_count;
    runner.mark(PQ_MARK_FINISHED);
    if (pq_record_cells(&groups.shape) > 0)
      pq_pack_strings(groups, strings.data, out.buffer.data + size, runner);
    runner.fetch(out.buffer.data, groups.records, size);
    if (byte_count > 0) runner.fetch(out.buffer.data + size, strings.data, byte_count);
    runner.mark(PQ_MARK_COPIED);
    runner.wait();
    runner.add_time(PQ_MARK_COPIED, &job->work.copy_out_ns);
  }

  void emit(uint32_t index) {
    constexpr size_t AT_ONCE = 8192;
    struct share {
      const pq_reduction *reduction;
      uint32_t grouping;
      const fetched_records *records;
    } all = {&reduction, index, &fetched[index]};
    auto task = [](void *context, size_t part, pq_error *error) {
      const share &own = *static_cast<const share *>(context);
      size_t size = pq_record_size(&own.reduction->groupings[own.grouping]);
      const uint8_t *first = own.records->buffer.data + part * AT_ONCE * size;
      return own.reduction->emit(own.reduction, own.grouping,
                                 reinterpret_cast<const pq_cell *>(first),
                                 PQ_MIN(own.records->count - part * AT_ONCE, AT_ONCE), error);
    };
    runner.status = pq_parallel_for(&job->crew, (all.records->count + AT_ONCE - 1) / AT_ONCE, task,
                                    &all, runner.error);
  }
};

}  // namespace

void pq_reduce(const pq_reduction &reduction, uint64_t *room_per_row, pq_runner &runner) {
  reducer(reduction, runner).run(room_per_row);
}
