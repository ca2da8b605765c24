/* A program's steps, a thread to a row. All lanes are at the same step, and a column's cells nearly
 * always have one type, so a warp seldom diverges. A row whose URL is long is set aside for a
 * second kernel, in which a block shares out its bytes. */
#include "base/carver.h"
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"
#include "expr/apply.h"

namespace {

constexpr uint32_t LONG_URL = 4096, MOST_TEAMS = 512;
constexpr uint32_t LANES = 32, LARGEST_TILE = 1024;

/* What the host waits for. A survey of each output follows it. */
struct alignas(16) findings {
  pq_word room_used; /* past the room's size, if that was too small */
  uint32_t deferred_count;
  uint16_t has_overflow, has_long_rows;
};

struct evaluation {
  pq_program program;
  const pq_stretch *stretches;
  const pq_reader *readers;
  const pq_key_filter *filters;
  uint32_t stretch_count;
  pq_row_list chosen;
  uint32_t first_step; /* the least of the stretches' */
  uint32_t tile_size;  /* the rows that a warp takes at once */

  /* Output k of the ith chosen row is at k * chosen.count + i. */
  uint64_t *words;
  uint32_t *sizes;
  uint8_t *types;
  uint8_t *flags;

  uint8_t *room; /* for the text that steps make */
  uint64_t room_size;
  findings *found;
};

/* ---- Who works on a row: a thread, or a whole block */

/* Thread 0's item, in every thread. Ends with a barrier. */
template <class Item>
__device__ Item from_first_thread(Item item) {
  __shared__ Item shared;
  if (threadIdx.x == 0) shared = item;
  __syncthreads();
  item = shared;
  __syncthreads();
  return item;
}

__device__ __noinline__ uint32_t block_least(uint32_t value) {
  __shared__ uint32_t least;
  if (threadIdx.x == 0) least = UINT32_MAX;
  __syncthreads();
  atomicMin(&least, value);
  __syncthreads();
  value = least;
  __syncthreads();
  return value;
}

__device__ uint64_t block_sum_before(uint64_t value, uint64_t *total) {
  __shared__ pq_scan64::TempStorage scratch;
  pq_scan64(scratch).ExclusiveSum(value, value, *total);
  __syncthreads();
  return value;
}

/* A worker's share of the room. The next row starts from `spare`, so only text that an output
 * points to is kept. The threads of a block all hold the same, and thread 0 does what is done once.
 */
template <bool IS_BLOCK>
struct worker {
  pq_room now, spare;
  bool is_exhausted;

  __device__ static bool leads() { return !IS_BLOCK || threadIdx.x == 0; }

  template <class Item>
  __device__ static Item from_leader(Item item) {
    if constexpr (IS_BLOCK) item = from_first_thread(item);
    return item;
  }

  /* Once there is none left, requests are only added up, to tell the host how much to give. */
  __device__ bool refill(const evaluation &rows, uint32_t size) {
    constexpr uint32_t LEAST = 128;
    pq_word taken = is_exhausted ? size : max(size, LEAST);
    pq_word start = from_leader(leads() ? atomicAdd(&rows.found->room_used, taken) : 0);
    is_exhausted = start + taken > rows.room_size;
    if (!is_exhausted) now = spare = {rows.room + start, static_cast<size_t>(taken)};
    return !is_exhausted;
  }
};

/* ---- A row */

/* Apart, so that the common steps do not pay for these ones' registers. */
__device__ __noinline__ pq_cell apply_other(const pq_step &step, pq_cell a, pq_cell b, pq_cell c,
                                            pq_room *room) {
  return pq_apply_other(&step, a, b, c, room);
}

__device__ __noinline__ pq_cell may_join(const pq_key_filter &filter, pq_cell a) {
  return pq_may_join(&filter, a);
}

template <bool IS_BLOCK>
__device__ __noinline__ pq_cell apply_to_url(const pq_step &step, pq_cell a, pq_cell b,
                                             pq_room *room) {
  const pq_team team = {threadIdx.x, PQ_THREADS, block_least, block_sum_before};
  return pq_apply_to_url(IS_BLOCK ? &team : nullptr, &step, a, b, room);
}

/* For a row that has met an overflow, or a step that only SQLite can take. */
__device__ pq_row_flag give_up(const evaluation &rows, pq_cell cell, bool leads) {
  if (cell.type == PQ_CELL_OVERFLOW) {
    if (leads) rows.found->has_overflow = true;
    return PQ_ROW_DROPPED;
  }
  if (leads) atomicAdd(&rows.found->deferred_count, 1U);
  return PQ_ROW_DEFERRED;
}

/* The numbers from `first` up to `end`. */
struct interval {
  uint32_t first, end;
};

/* The row is in one of `stretches`. PQ_ROW_KEPT if it has passed these steps. */
template <bool IS_BLOCK>
__device__ pq_row_flag run_row(const evaluation &rows, uint32_t index, interval stretches,
                               interval steps, worker<IS_BLOCK> &room) {
  uint32_t row = rows.chosen[index];
  const pq_program &program = rows.program;
  const pq_stretch *first = rows.stretches + stretches.first;
  const pq_stretch &stretch = PQ_OWNER(first, stretches.end - stretches.first, first_row, row);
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

  for (uint32_t i = max(steps.first, stretch.first_step); i < steps.end; i++) {
    const pq_step &step = program.steps[i];
    uint32_t op = step.op;
    pq_cell cell = pq_cell_null();
    if (op == PQ_OP_KEEP || op == PQ_OP_OUTPUT) {
      cell = operand(step.a);
      if (!pq_cell_is_value(cell)) return give_up(rows, cell, room.leads());
      if (op == PQ_OP_KEEP && (cell.type == PQ_CELL_NULL || cell.integer == 0))
        return PQ_ROW_DROPPED;
      if (op == PQ_OP_KEEP) continue;
      if (pq_cell_has_bytes(cell)) room.spare = room.now;
      if (!room.leads()) continue;
      size_t place = size_t{step.index} * rows.chosen.count + index;
      rows.words[place] = static_cast<uint64_t>(cell.integer);
      rows.sizes[place] = cell.size;
      rows.types[place] = static_cast<uint8_t>(cell.type);
      continue;
    }
    if (op >= PQ_OP_ADD && op <= PQ_OP_COALESCE) {
      registers[step.out] = pq_apply_simple(&step, program.constants, operand(step.a),
                                            operand(step.b), operand(step.c));
      continue;
    }
    if (op == PQ_OP_MAY_JOIN) {
      registers[step.out] = may_join(rows.filters[step.index], operand(step.a));
      continue;
    }
    if (!IS_BLOCK && pq_is_url_op(op) && operand(step.a).size >= LONG_URL) {
      rows.found->has_long_rows = true;
      return PQ_ROW_LONG;
    }
    /* A step may take room twice, so each try asks for more than the one before. */
    for (uint32_t wanted = 0;;) {
      if (pq_is_url_op(op)) {
        cell = apply_to_url<IS_BLOCK>(step, operand(step.a), operand(step.b), &room.now);
      } else {
        if (room.leads()) {
          cell = op == PQ_OP_READ ? pq_read(&readers[step.index], slot, &room.now)
                                  : apply_other(step, operand(step.a), operand(step.b),
                                                operand(step.c), &room.now);
        }
        cell = room.from_leader(cell);
        room.now = room.from_leader(room.now);
      }
      if (cell.type != PQ_CELL_NO_ROOM) break;
      wanted += cell.size;
      if (room.refill(rows, wanted)) continue;
      cell = pq_cell_fallback();
      break;
    }
    /* As in SQLite, a sum that overflows fails the query even where the result does not use it. */
    if (op == PQ_OP_READ && cell.type == PQ_CELL_OVERFLOW) return give_up(rows, cell, room.leads());
    registers[step.out] = cell;
  }
  return PQ_ROW_KEPT;
}

__device__ uint32_t stretch_of(const evaluation &rows, uint32_t index) {
  return PQ_OWNER_INDEX(rows.stretches, rows.stretch_count, first_row, rows.chosen[index]);
}

/* The steps from `first` on, up to and with the next that drops rows. */
__device__ interval steps_from(const pq_program &program, uint32_t first) {
  uint32_t end = first;
  while (end < program.step_count && program.steps[end++].op != PQ_OP_KEEP) continue;
  return {first, end};
}

/* After each step that drops rows, the warp lists those that are left, so that the later steps
 * again have a row for every lane.
 * Sync: the lanes meet at a ballot between reading the list and writing it, and before each pass.
 */
__device__ void run_tile(const evaluation &rows, uint32_t start, uint16_t *list,
                         worker<false> &room) {
  uint32_t lane = threadIdx.x, count = min(rows.tile_size, rows.chosen.count - start);
  interval stretches = {stretch_of(rows, start), stretch_of(rows, start + count - 1) + 1};
  for (interval steps = steps_from(rows.program, rows.first_step);;
       steps = steps_from(rows.program, steps.end)) {
    bool is_last = steps.end == rows.program.step_count;
    uint32_t left = 0;
    for (uint32_t place = lane; place - lane < count; place += LANES) {
      uint32_t own = place < count && steps.first > rows.first_step ? list[place] : place;
      bool goes_on = false;
      if (place < count) {
        pq_row_flag flag = run_row(rows, start + own, stretches, steps, room);
        goes_on = flag == PQ_ROW_KEPT && !is_last;
        if (!goes_on) rows.flags[start + own] = flag;
      }
      if (is_last) continue;
      uint32_t lanes = __ballot_sync(PQ_ALL_LANES, goes_on);
      if (goes_on) list[left + __popc(lanes & ((1U << lane) - 1))] = static_cast<uint16_t>(own);
      left += __popc(lanes);
    }
    if (left == 0) return;
    count = left;
    __syncwarp();
  }
}

/* Grid:   a block of one warp to each tile of rows. The bounds ask for room for 20 warps, which
 *         leaves each thread the 96 registers that the steps need.
 * Errors: noted in the findings. With too little room, the rest of those mean nothing. */
__global__ void __launch_bounds__(4 * LANES, 5)
    evaluate_rows(const __grid_constant__ evaluation rows) {
  __shared__ uint16_t list[LARGEST_TILE];
  worker<false> room = {};
  run_tile(rows, blockIdx.x * rows.tile_size, list, room);
}

/* Grid: any number of blocks, which take the listed rows in turn, each from its first step.
 * Sync: all the threads of a block have the same registers, and so meet at every barrier. One ends
 *       each row, whose room the next may use. */
__global__ void __launch_bounds__(PQ_THREADS, 1)
    evaluate_long_rows(const __grid_constant__ evaluation rows, pq_row_list long_rows) {
  worker<true> room = {};
  for (uint32_t i = blockIdx.x; i < long_rows.count; i += gridDim.x) {
    pq_row_flag flag =
        run_row(rows, long_rows[i], {0, rows.stretch_count}, {0, rows.program.step_count}, room);
    if (threadIdx.x == 0) rows.flags[long_rows[i]] = flag;
    __syncthreads();
  }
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
    rows.filters = add(reduction.filters, reduction.filter_count);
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
      if (pq_state_is_sum(state.kind) && state.input < PQ_NO_ROW)
        surveys[state.input].is_summed = true;
    }
  }
  return start;
}

const findings *survey(pq_workspace &space, const evaluation &rows) {
  uint32_t blocks = pq_row_blocks(rows.chosen.count / 4 + 1);
  space.runner.launch(survey_outputs, rows.program.output_count * blocks, rows, blocks);
  return space.download(rows.found, rows.program.output_count + 1);
}

/* Large tiles leave more rows for the later steps, and many tiles fill the GPU. */
uint32_t tile_size_for(uint32_t row_count) {
  constexpr uint32_t ENOUGH_TILES = 6000, LEAST = 4 * LANES;
  return PQ_MAX(LEAST, PQ_MIN(row_count / ENOUGH_TILES / LANES * LANES, LARGEST_TILE));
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
    space.runner.launch_warps(evaluate_rows, (count - 1) / rows.tile_size + 1, rows);
    const findings *found = survey(space, rows);
    if (found && found->has_long_rows) {
      pq_row_list long_rows = pq_compact_rows(space, rows.flags, count, PQ_ROW_LONG);
      space.runner.launch(evaluate_long_rows, PQ_MIN(long_rows.count, MOST_TEAMS), rows, long_rows);
      found = survey(space, rows);
    }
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
  rows.tile_size = tile_size_for(chosen.count);
  rows.first_step = &program == reduction.inputs ? 0 : program.step_count;
  for (uint32_t i = 0; i < reduction.stretch_count; i++)
    rows.first_step = PQ_MIN(rows.first_step, reduction.stretches[i].first_step);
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
