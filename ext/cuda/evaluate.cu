/* A program's steps, a thread to a row. All lanes are at the same step, and a column's cells nearly
 * always have one type, so a warp seldom diverges. */
#include "cuda/block.cuh"
#include "cuda/reduce.cuh"
#include "expr/apply.h"

namespace {

/* A thread's share of the room. The next row starts from `spare`, so only text that an output
 * points to is kept. */
struct thread_room {
  pq_room now, spare;
  bool is_exhausted;

  /* Once there is none left, requests are only added up, to tell the host how much to give. */
  __device__ bool refill(const pq_evaluation &rows, uint32_t size) {
    constexpr uint32_t LEAST = 128;
    unsigned long long taken = is_exhausted ? size : max(size, LEAST);
    unsigned long long start = atomicAdd(&rows.findings->room_used, taken);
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

/* False if the row is dropped. */
__device__ bool run_row(const pq_evaluation &rows, uint32_t row, thread_room &room) {
  const pq_program &program = rows.program;
  const pq_stretch &stretch = PQ_OWNER(rows.stretches, rows.stretch_count, first_row, row);
  const pq_reader *readers = rows.readers + stretch.first_reader;
  uint32_t slot = stretch.slots ? stretch.slots[row - stretch.first_row] : row - stretch.first_row;
  pq_cell registers[PQ_REGISTERS];
  registers[0].type = PQ_CELL_NULL; /* or nvcc warns that none is set before it is read */
  auto operand = [&](uint32_t index) {
    return index < PQ_REGISTERS    ? registers[index]
           : index == PQ_REGISTERS ? pq_cell_null()
                                   : program.constants[index - PQ_REGISTERS];
  };
  room.now = room.spare;

  for (uint32_t i = stretch.first_step; i < program.step_count; i++) {
    const pq_step &step = program.steps[i];
    uint32_t op = step.op;
    pq_cell cell;
    if (op == PQ_OP_KEEP || op == PQ_OP_OUTPUT) {
      cell = operand(step.a);
      if (!pq_cell_is_value(cell)) {
        *(cell.type == PQ_CELL_OVERFLOW ? &rows.findings->has_overflow
                                        : &rows.findings->needs_fallback) = true;
        return false;
      }
      if (op == PQ_OP_KEEP && (cell.type == PQ_CELL_NULL || cell.integer == 0)) return false;
      if (op == PQ_OP_KEEP) continue;
      rows.outputs[size_t{step.index} * rows.row_count + row] = cell;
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
    registers[step.out] = cell;
  }
  return true;
}

/* Grid:   any number of blocks, whose threads take the rows in turn.
 * Errors: noted in the findings; the row is dropped. With too little room, they mean nothing. */
__global__ void __launch_bounds__(PQ_THREADS, 3)
    evaluate_rows(const __grid_constant__ pq_evaluation rows) {
  thread_room room = {};
  for (uint32_t row = blockIdx.x * PQ_THREADS + threadIdx.x; row < rows.row_count;
       row += gridDim.x * PQ_THREADS) {
    rows.leaders[row] = run_row(rows, row, room) ? row : PQ_DROPPED;
  }
}

}  // namespace

void pq_evaluate_rows(const pq_evaluation &rows, pq_runner &runner) {
  runner.launch(evaluate_rows, pq_row_blocks(rows.row_count), rows);
}
