/* The probe side. A task takes one piece of a lot, one run of a window, or one chunk of matches. */
#include "cpu/exec/join.h"

#include "cpu/exec/join_build.h"
#include "cpu/exec/join_keys.h"
#include "cpu/exec/slices.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

enum {
  FEW_ROWS = 4096, /* take less time than waking another thread does */
  ROWS_AHEAD = 16, /* whose groups are on their way to the cache */
};

typedef struct prober {
  const pq_join_index *index;
  const pq_probe_lot *lot;
  const pq_pair_window *window;
  const pq_chunk **matches;
} prober;

static pq_status run_tasks(const pq_backend_call *call, size_t task_count, uint32_t row_count,
                           pq_task *task, prober all, pq_error *error) {
  pq_crew crew = call->context->crew;
  crew.threads = PQ_MIN(crew.threads, row_count / FEW_ROWS + 1);
  return pq_parallel_for(&crew, task_count, task, &all, error);
}

/* A mark that is only read stays in the cache of every thread. */
static inline void mark(uint8_t *marks, uint32_t row) {
  if (!__atomic_load_n(&marks[row], __ATOMIC_RELAXED))
    __atomic_store_n(&marks[row], 1, __ATOMIC_RELAXED);
}

/* The group of a later row of a piece, or some other; or NULL if there are no groups. */
static inline const pq_key_group *group_ahead(const pq_join_index *index, const pq_pairing *pairing,
                                              size_t row, size_t end) {
  uint32_t leader = pairing->leaders[PQ_MIN(row, end - 1)];
  return index->groups ? &index->groups[leader == PQ_MISSING_ROW ? 0 : leader] : NULL;
}

static pq_status count_piece(void *context, size_t number, pq_error *error) {
  (void)error;
  const prober *all = context;
  const pq_join_index index = *all->index;
  const pq_pairing pairing = all->lot->pairing;
  pq_probe_piece *piece = &all->lot->pieces[number];
  uint64_t total = 0;
  for (size_t row = piece->first_row, end = row + piece->row_count; row < end; row++) {
    __builtin_prefetch(group_ahead(&index, &pairing, row + ROWS_AHEAD, end));
    pairing.ends[row] = total += pq_pair_count(&index, &pairing, row);
  }
  piece->pair_count = total;
  return PQ_OK;
}

static pq_status match_piece(void *context, size_t number, pq_error *error) {
  const prober *all = context;
  const pq_pairing *pairing = &all->lot->pairing;
  const pq_probe_piece *piece = &all->lot->pieces[number];
  uint32_t *leaders = pairing->leaders + piece->first_row;
  uint32_t count = piece->row_count;
  pq_find_leaders(all->index, piece->columns, 0, count, leaders);
  if (all->index->marks_groups) {
    EACH_ROW if (leaders[i] != PQ_MISSING_ROW) mark(all->index->marks, leaders[i]);
  }
  if (pairing->firsts) memset(pairing->firsts + piece->first_row, 0xFF, count * sizeof(uint32_t));
  return pairing->ends ? count_piece(context, number, error) : PQ_OK;
}

static pq_status match(const pq_backend_call *call, const pq_join_index *index, pq_probe_lot *lot,
                       pq_error *error) {
  return run_tasks(call, lot->piece_count, lot->row_count, match_piece,
                   (prober){.index = index, .lot = lot}, error);
}

static pq_status count_pairs(const pq_backend_call *call, const pq_join_index *index,
                             pq_probe_lot *lot, pq_error *error) {
  return run_tasks(call, lot->piece_count, lot->row_count, count_piece,
                   (prober){.index = index, .lot = lot}, error);
}

static pq_status list_run(void *context, size_t number, pq_error *error) {
  (void)error;
  const prober *all = context;
  const pq_join_index index = *all->index;
  const pq_pairing pairing = all->lot->pairing;
  const pq_pair_run run = all->window->runs[number];
  uint32_t first_row = run.piece->first_row;
  const uint64_t *ends = pairing.ends + first_row;
  uint32_t *restrict probe_rows = all->window->probe_rows + run.place;
  uint32_t *restrict build_rows = all->window->build_rows + run.place;
  uint32_t row = pq_pair_probe_row(ends, run.piece->row_count, run.first);
  uint32_t pair = (uint32_t)(run.first - (row > 0 ? ends[row - 1] : 0));
  size_t end_row = first_row + run.piece->row_count;
  for (size_t i = 0; i < run.count; row++, pair = 0) {
    if (index.groups) {
      size_t near = first_row + row + ROWS_AHEAD;
      __builtin_prefetch(group_ahead(&index, &pairing, near + ROWS_AHEAD, end_row));
      __builtin_prefetch(&index.members[group_ahead(&index, &pairing, near, end_row)->first]);
    }
    for (size_t end = PQ_MIN(ends[row] - run.first, run.count); i < end; i++) {
      probe_rows[i] = row;
      build_rows[i] = pq_pair_build_row(&index, &pairing, first_row + row, pair++);
    }
  }
  if (all->window->kept) memset(all->window->kept + run.place, 0xFF, run.count * sizeof(uint32_t));
  return PQ_OK;
}

static pq_status list_pairs(const pq_backend_call *call, const pq_join_index *index,
                            const pq_probe_lot *lot, const pq_pair_window *window,
                            pq_error *error) {
  return run_tasks(call, window->run_count, window->pair_count, list_run,
                   (prober){index, lot, window, NULL}, error);
}

static pq_status accept_chunk(void *context, size_t number, pq_error *error) {
  (void)error;
  const prober *all = context;
  const pq_chunk *chunk = all->matches[number];
  const uint64_t *rows = chunk->columns[0].words, *places = chunk->columns[1].words;
  const pq_pair_window window = *all->window;
  uint32_t *firsts = all->lot->pairing.firsts;
  uint8_t *marks = all->index->marks;
  size_t count = chunk->row_count;
  EACH_ROW {
    uint32_t build_row = window.build_rows[places[i]];
    if (window.kept) window.kept[places[i]] = 0;
    if (marks) mark(marks, build_row);
    if (!firsts || (i > 0 && rows[i] == rows[i - 1])) continue;
    uint32_t *first = &firsts[rows[i]];
    uint32_t seen = __atomic_load_n(first, __ATOMIC_RELAXED);
    while (build_row < seen && !__atomic_compare_exchange_n(first, &seen, build_row, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }
  return PQ_OK;
}

static pq_status keep_outer_pairs(void *context, size_t number, pq_error *error) {
  (void)error;
  const prober *all = context;
  const pq_pair_window window = *all->window;
  const pq_pair_run *run = &window.runs[number];
  const uint32_t *firsts = all->lot->pairing.firsts + run->piece->first_row;
  for (size_t i = run->place; i < run->place + run->count; i++) {
    if (firsts[window.probe_rows[i]] == PQ_MISSING_ROW && window.build_rows[i] == PQ_MISSING_ROW)
      window.kept[i] = 0;
  }
  return PQ_OK;
}

static pq_status accept_pairs(const pq_backend_call *call, const pq_join_index *index,
                              const pq_probe_lot *lot, const pq_pair_window *window,
                              const pq_chunk *matches, pq_error *error) {
  size_t count = 0;
  for (const pq_chunk *chunk = matches; chunk; chunk = chunk->next) count++;
  prober all = {index, lot, window, pq_calloc(count, sizeof(pq_chunk *))};
  if (!all.matches) return pq_no_memory(error);
  for (size_t i = 0; matches; matches = matches->next) all.matches[i++] = matches;
  pq_status status = run_tasks(call, count, window->pair_count, accept_chunk, all, error);
  if (status == PQ_OK && lot->pairing.outer == PQ_OUTER_ALWAYS)
    status = run_tasks(call, window->run_count, window->pair_count, keep_outer_pairs, all, error);
  pq_free((void *)all.matches);
  return status;
}

typedef struct mark_reader {
  const pq_join_index *index;
  uint32_t first;
  bool wanted;
  uint32_t *out;
} mark_reader;

static void read_slice(void *context, uint32_t first, uint32_t count) {
  const mark_reader all = *(mark_reader *)context;
  const pq_join_index index = *all.index;
  for (uint32_t i = first; i < first + count; i++)
    all.out[i] = pq_is_marked(&index, all.first + i) == all.wanted ? 0 : PQ_MISSING_ROW;
}

static pq_status read_marks(const pq_backend_call *call, const pq_join_index *index, uint32_t first,
                            uint32_t count, bool wanted, uint32_t *out, pq_error *error) {
  return pq_for_slices(call->context, count, read_slice, &(mark_reader){index, first, wanted, out},
                       error);
}

const pq_join_methods pq_cpu_joins = {.measure = pq_cpu_measure_keys,
                                      .fill_filter = pq_cpu_fill_filter,
                                      .insert = pq_cpu_insert_rows,
                                      .group = pq_cpu_group_rows,
                                      .match = match,
                                      .count = count_pairs,
                                      .list_pairs = list_pairs,
                                      .accept = accept_pairs,
                                      .read_marks = read_marks};
