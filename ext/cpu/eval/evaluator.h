/* Running a reduction's program on one thread, a step at a time over a chunk of rows. */
#ifndef PQ_CPU_EVAL_EVALUATOR_H
#define PQ_CPU_EVAL_EVALUATOR_H

#include "base/pool.h"
#include "cpu/eval/vector.h"
#include "job/reduction.h"
#include "job/regex.h"

/* A dictionary this small, or dates this close together, are evaluated once for each value. So is a
 * larger dictionary, but only by the steps that cost the most. */
enum { PQ_MEMO_ENTRIES = 8192, PQ_MEMOS = 24 };

/* What one step has made of each code so far in this stretch. */
typedef struct pq_memo {
  pq_buffer memory;
  pq_cell *entries; /* the last is for NULL */
  uint8_t *is_known;
  uint32_t unknown_count, types;
  uint64_t edition;
} pq_memo;

typedef struct pq_step_notes {
  pq_memo *memo;
  pq_cell constant; /* its result, if all its operands are constant */
  bool has_constant;
} pq_step_notes;

typedef struct pq_evaluator {
  const pq_reduction *reduction;
  pq_account *account;
  pq_bench bench;
  pq_register registers[PQ_REGISTERS];
  pq_register *outputs;
  pq_slab *slabs;
  pq_buffer memory; /* of the slabs */

  /* The rows that are left: `slots`, or if that is NULL those from `first_slot` on. */
  const pq_stretch *stretch;
  const uint32_t *slots;
  uint32_t first_slot;
  uint32_t kept_slots[PQ_CHUNK];

  pq_stepper passing, lasting; /* for the chunk's text, and for that of the notes */
  size_t lasting_size;
  pq_step_notes *notes;
  pq_regex **patterns; /* for each step: the last that it compiled, or NULL */
  int64_t *first_days; /* for each reader of dates: the day of code 0, or INT64_MAX */
  bool calls_on_days;  /* it has a date function of a DATE column, for which codes beat counts */
  pq_memo memos[PQ_MEMOS];
  uint32_t memo_count; /* in use */
  uint64_t edition;
} pq_evaluator;

/* *self starts as zeros. Close it also after a failure. */
pq_status pq_evaluator_open(pq_evaluator *self, const pq_reduction *reduction, pq_account *account,
                            uint32_t most_rows, pq_error *error);
void pq_evaluator_close(pq_evaluator *self);

/* Evaluate `count` rows of a stretch. The outputs have the bench.count rows that are kept, and
 * last until the next call. */
pq_status pq_evaluator_run(pq_evaluator *self, const pq_stretch *stretch, uint32_t first,
                           uint32_t count, pq_error *error);

static inline uint32_t pq_evaluator_slot(const pq_evaluator *self, size_t row) {
  return self->slots ? self->slots[row] : self->first_slot + (uint32_t)row;
}

/* load.c. Each gives false, with nothing made, if the chunk does not have that form. */
bool pq_load_numbers(pq_evaluator *self, const pq_reader *reader, pq_register *out);
/* Without entries, of which a dictionary may have `most`. */
bool pq_load_codes(pq_evaluator *self, uint32_t index, uint32_t most, pq_register *out);
bool pq_load_ticks(pq_evaluator *self, const pq_reader *reader, pq_register *out);
bool pq_load_strings(pq_evaluator *self, const pq_reader *reader, pq_register *out);

#endif
