/* A program's steps, a thread to a row. All lanes are at the same step, and a column's cells nearly
 * always have one type, so a warp seldom diverges. */
#include "base/carver.h"
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"
#include "expr/apply.h"

namespace {

/* What the host waits for. A survey of each output follows it. */
struct alignas(16) findings {
  pq_word room_used; /* past the room's size, if that was too small */
  uint32_t deferred_count, has_overflow;
};

struct evaluation {
  pq_program program;
  const pq_stretch *stretches;
  const pq_reader *readers;
  uint32_t stretch_count;
  pq_row_list chosen;

  /* Output k of the ith chosen row is at k * chosen.count + i. */
  uint64_t *words;
  uint32_t *sizes;
  uint8_t *types;
  uint8_t *flags;

  uint8_t *room; /* for the text that steps make */
  uint64_t room_size;
  findings *found;
};

/* A thread's share of the room. The next row starts from `spare`, so only text that an output
 * points to is kept. */
struct thread_room {
  pq_room now, spare;
  bool is_exhausted;

  /* Once there is none left, requests are only added up, to tell the host how much to give. */
  __device__ bool refill(const evaluation &rows, uint32_t size) {
    constexpr uint32_t LEAST = 128;
    unsigned long long taken = is_exhausted ? size : max(size, LEAST);
    unsigned long long start = atomicAdd(&rows.found->room_used, taken);
    is_exhausted = start + taken > rows.room_size;
    if (!is_exhausted) now = spare = {rows.room + start, static_cast<size_t>(taken)};
    return !is_exhausted;
  }
};

/* Apart, so that the common steps do not pay for these ones' registers. */
__device__ __noinline__ pq_cell apply_other(const pq_step &step, pq_cell a, pq_cell b, pq_cell c,
                                            pq_room *room) {
  return pq_apply_other(&step, a, b, c, room);
}

__device__ pq_cell read_url(const pq_step &step, const pq_reader &reader, uint32_t slot,
                            pq_room *room) {
  pq_cell cell = pq_read(&reader, slot, room);
  if (step.op == PQ_OP_READ || reader.is_decoded) return cell;
  pq_step decode = {PQ_OP_URL_DECODE, 0, 0, 0, 0, step.count, 0};
  return apply_other(decode, cell, pq_cell_null(), pq_cell_null(), room);
}

/* For a row that has met an overflow, or a step that only SQLite can take. */
__device__ pq_row_flag give_up(const evaluation &rows, pq_cell cell) {
  if (cell.type == PQ_CELL_OVERFLOW) {
    rows.found->has_overflow = true;
    return PQ_ROW_DROPPED;
  }
  atomicAdd(&rows.found->deferred_count, 1U);
  return PQ_ROW_DEFERRED;
}

__device__ pq_row_flag run_row(const evaluation &rows, uint32_t index, thread_room &room) {
  uint32_t row = rows.chosen[index];
  const pq_program &program = rows.program;
  const pq_stretch &stretch = PQ_OWNER(rows.stretches, rows.stretch_count, first_row, row);
  const pq_reader *readers = rows.readers + stretch.first_reader;
  uint32_t slot = stretch.slots ? stretch.slots[row - stretch.first_row] : row - stretch.first_row;
  pq_cell registers[PQ_REGISTERS];
  registers[0].type = PQ_CELL_NULL; /* or nvcc warns that none is set before it is read */
  auto operand = [&](uint32_t number) {
    return number < PQ_REGISTERS    ? registers[number]
           : number == PQ_REGISTERS ? pq_cell_null()
                                    : program.constants[number - PQ_REGISTERS];
  };
  room.now = room.spare;

  for (uint32_t i = stretch.first_step; i < program.step_count; i++) {
    const pq_step &step = program.steps[i];
    uint32_t op = step.op;
    pq_cell cell;
    if (op == PQ_OP_KEEP || op == PQ_OP_OUTPUT) {
      cell = operand(step.a);
      if (!pq_cell_is_value(cell)) return give_up(rows, cell);
      if (op == PQ_OP_KEEP && (cell.type == PQ_CELL_NULL || cell.integer == 0))
        return PQ_ROW_DROPPED;
      if (op == PQ_OP_KEEP) continue;
      size_t place = size_t{step.index} * rows.chosen.count + index;
      rows.words[place] = static_cast<uint64_t>(cell.integer);
      rows.sizes[place] = cell.size;
      rows.types[place] = static_cast<uint8_t>(cell.type);
      if (pq_cell_has_bytes(cell)) room.spare = room.now;
      continue;
    }
    if (op >= PQ_OP_ADD && op <= PQ_OP_COALESCE) {
      registers[step.out] = pq_apply_simple(&step, program.constants, operand(step.a),
                                            operand(step.b), operand(step.c));
      continue;
    }
    /* A step may take room twice, so each try asks for more than the one before. */
    for (uint32_t wanted = 0;;) {
      cell = op < PQ_OP_KEEP
                 ? read_url(step, readers[step.index], slot, &room.now)
                 : apply_other(step, operand(step.a), operand(step.b), operand(step.c), &room.now);
      if (cell.type != PQ_CELL_NO_ROOM) break;
      wanted += cell.size;
      if (room.refill(rows, wanted)) continue;
      cell = pq_cell_fallback();
      break;
    }
    /* As in SQLite, a sum that overflows fails the query even where the result does not use it. */
    if (op < PQ_OP_KEEP && cell.type == PQ_CELL_OVERFLOW) return give_up(rows, cell);
    registers[step.out] = cell;
  }
  return PQ_ROW_KEPT;
}

/* Grid:   any number of blocks, whose threads take the rows in turn.
 * Errors: noted in the findings. With too little room, the rest of those mean nothing. */
__global__ void __launch_bounds__(PQ_THREADS, 3)
    evaluate_rows(const __grid_constant__ evaluation rows) {
  thread_room room = {};
  for (uint32_t i = pq_thread_number(); i < rows.chosen.count; i += pq_thread_count())
    rows.flags[i] = run_row(rows, i, room);
}

/* Grid: `blocks_per_output` blocks for each output, whose threads take the rows in turn. Few of
 *       them find anything new, so few need an atomic. */
__global__ void __launch_bounds__(PQ_THREADS)
    survey_outputs(evaluation rows, uint32_t blocks_per_output) {
  uint32_t output = blockIdx.x / blocks_per_output;
  pq_survey *survey = reinterpret_cast<pq_survey *>(rows.found + 1) + output;
  pq_survey own = {0, survey->is_summed, PQ_UNIT_DIGIT, PQ_UNIT_DIGIT + 1};
  for (uint32_t i = blockIdx.x % blocks_per_output * PQ_THREADS + threadIdx.x;
       i < rows.chosen.count; i += blocks_per_output * PQ_THREADS) {
    if (rows.flags[i] != PQ_ROW_KEPT) continue;
    size_t place = size_t{output} * rows.chosen.count + i;
    own.type_mask |= PQ_TYPE_BIT(rows.types[place]);
    if (!own.is_summed) continue;
    pq_digits digits =
        pq_cell_digits(pq_cell_of(rows.types[place], static_cast<int64_t>(rows.words[place])));
    own.first_digit = min(own.first_digit, digits.first);
    own.end_digit = max(own.end_digit, digits.end);
  }
  const volatile pq_survey *known = survey;
  if (own.type_mask & ~known->type_mask) atomicOr(&survey->type_mask, own.type_mask);
  if (own.first_digit < known->first_digit) atomicMin(&survey->first_digit, own.first_digit);
  if (own.end_digit > known->end_digit) atomicMax(&survey->end_digit, own.end_digit);
}

/* ---- The host's part */

/* Puts a program and its readers in one block, which is then sent. With no block it only measures.
 */
struct descriptor_block {
  pq_carver device;
  uint8_t *host;

  template <class Item>
  Item *on_host(const Item *copy) const {
    return reinterpret_cast<Item *>(host + (reinterpret_cast<const uint8_t *>(copy) - device.base));
  }

  template <class Item>
  const Item *add(const Item *items, size_t count) {
    const Item *copy = static_cast<Item *>(pq_carve(&device, count * sizeof(Item)));
    if (host && count > 0) memcpy(on_host(copy), items, count * sizeof(Item));
    return copy;
  }

  void add_bytes(const pq_cell &cell, const pq_cell *copy) {
    if (!pq_cell_has_bytes(cell)) return;
    const uint8_t *bytes = add(cell.bytes, cell.size);
    if (host) on_host(copy)->bytes = bytes;
  }

  void add_all(const pq_reduction &reduction, const pq_program &program, evaluation &rows) {
    size_t reader_count = size_t{reduction.stretch_count} * program.reader_count;
    rows.program = program;
    rows.program.steps = add(program.steps, program.step_count);
    rows.program.constants = add(program.constants, program.constant_count);
    rows.stretches = add(reduction.stretches, reduction.stretch_count);
    rows.readers = add(reduction.readers, reader_count);
    rows.stretch_count = reduction.stretch_count;
    for (uint32_t i = 0; i < program.constant_count; i++)
      add_bytes(program.constants[i], host ? &rows.program.constants[i] : nullptr);
    for (size_t i = 0; i < reader_count; i++)
      add_bytes(reduction.readers[i].constant, host ? &rows.readers[i].constant : nullptr);
    /* The inputs are read for rows of any stretch, so none of their steps may be skipped. */
    for (uint32_t i = 0; host && &program == reduction.inputs && i < rows.stretch_count; i++)
      on_host(rows.stretches)[i].first_step = 0;
  }
};

void send_descriptors(pq_workspace &space, const pq_reduction &reduction, const pq_program &program,
                      evaluation &rows) {
  descriptor_block block = {};
  block.add_all(reduction, program, rows);
  size_t size = block.device.used;
  block = {{space.take<uint8_t>(size), 0}, space.take_on_host<uint8_t>(size)};
  if (!space.ok()) return;
  block.add_all(reduction, program, rows);
  space.runner.send(block.device.base, block.host, size);
}

static_assert(sizeof(pq_survey) == sizeof(findings), "they lie in one array");

/* The findings and the surveys, before any row. */
const findings *start_findings(pq_workspace &space, const pq_reduction &reduction,
                               const pq_program &program) {
  findings *start = space.take_on_host<findings>(program.output_count + 1);
  if (!start) return nullptr;
  pq_survey *surveys = reinterpret_cast<pq_survey *>(start + 1);
  for (uint32_t k = 0; k < program.output_count; k++)
    surveys[k] = {0, false, PQ_UNIT_DIGIT, PQ_UNIT_DIGIT + 1};
  for (uint32_t g = 0; &program == reduction.program && g < reduction.grouping_count; g++) {
    for (uint32_t i = 0; i < reduction.groupings[g].state_count; i++) {
      pq_state state = reduction.groupings[g].states[i];
      if (state.kind == PQ_STATE_SUM && state.input < PQ_NO_ROW)
        surveys[state.input].is_summed = true;
    }
  }
  return start;
}

/* With more room each time, until there is enough. */
const findings *run_kernels(pq_workspace &space, evaluation &rows, const findings *start,
                            uint64_t *room_per_row) {
  uint32_t count = rows.chosen.count, output_count = rows.program.output_count;
  uint64_t least = PQ_MIN(64 << 10, space.call.job->gpu.budget->limit / 256);
  size_t mark = space.mark();
  for (rows.room_size = least + *room_per_row * count;; space.release(mark)) {
    rows.found = space.upload(start, output_count + 1);
    rows.room = space.take<uint8_t>(rows.room_size);
    uint32_t blocks = pq_row_blocks(count / 4 + 1);
    space.runner.launch(evaluate_rows, pq_row_blocks(count), rows);
    space.runner.launch(survey_outputs, output_count * blocks, rows, blocks);
    const findings *found = space.download(rows.found, output_count + 1);
    if (!found) return nullptr;
    *room_per_row = (found->room_used / 4 * 5 + count - 1) / count;
    if (found->room_used <= rows.room_size) return found;
    rows.room_size = pq_round_up(found->room_used / 2 * 3, 16);
  }
}

/* A column keeps only the arrays that its rows have turned out to need. */
pq_device_rows describe_outputs(pq_workspace &space, const evaluation &rows,
                                const findings &found) {
  uint32_t count = rows.program.output_count;
  pq_column *columns = space.take_on_host<pq_column>(count);
  pq_survey *surveys = space.take_on_host<pq_survey>(count);
  if (!space.ok()) return {};
  memcpy(surveys, &found + 1, count * sizeof *surveys);
  for (uint32_t k = 0; k < count; k++) {
    size_t first = size_t{k} * rows.chosen.count;
    columns[k] = pq_column_for(surveys[k].type_mask);
    columns[k].words = rows.words + first;
    if (columns[k].type_mask & PQ_BYTES_BITS) columns[k].sizes = rows.sizes + first;
    if (pq_types_vary(columns[k].type_mask)) columns[k].types = rows.types + first;
  }
  return {space.upload(columns, count), columns, surveys, rows.flags, count, rows.chosen.count};
}

}  // namespace

pq_evaluated pq_evaluate_rows(pq_workspace &space, const pq_reduction &reduction,
                              const pq_program &program, pq_row_list chosen,
                              uint64_t *room_per_row) {
  evaluation rows = {};
  rows.chosen = chosen;
  send_descriptors(space, reduction, program, rows);
  uint64_t cells = uint64_t{chosen.count} * program.output_count;
  rows.words = space.take<uint64_t>(cells);
  rows.sizes = space.take<uint32_t>(cells);
  rows.types = space.take<uint8_t>(cells);
  rows.flags = space.take<uint8_t>(chosen.count);
  const findings *start = start_findings(space, reduction, program);
  const findings *found = space.ok() ? run_kernels(space, rows, start, room_per_row) : nullptr;
  if (!found) return {};
  if (found->has_overflow)
    space.runner.status = pq_fail(space.runner.error, PQ_INVALID, "integer overflow");
  return {describe_outputs(space, rows, *found), found->deferred_count};
}
