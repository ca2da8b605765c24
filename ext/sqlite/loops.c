/* A plan's text belongs to one prepared statement, so its address tells an heir whether the loops
 * that it was left are from its own. */
#include "sqlite/loops.h"

#include "base/memory.h"
#include "scan/ordered.h"
#include "sqlite/affinity.h"

struct pq_loop {
  pq_loop *next;
  const char *text; /* only compared */
  const pq_table *table;
  pq_repeat *repeat;
  uint32_t columns[]; /* room for all of the table's, if the plan cannot name those that it uses */
};

static void free_loops(pq_loops *loops) {
  while (loops->first) {
    pq_loop *loop = loops->first;
    loops->first = loop->next;
    pq_repeat_free(loop->repeat);
    pq_affinity_release();
    pq_free(loop);
  }
}

static pq_loop *find_loop(pq_loops *loops, const char *text, const pq_table *table) {
  pq_loop *loop = loops->first;
  while (loop && (loop->text != text || loop->table != table)) loop = loop->next;
  if (!loop && !loops->has_run) free_loops(loops);
  loops->has_run = true;
  if (loop) return loop;

  loop = pq_calloc(1, sizeof *loop + table->column_count * sizeof *loop->columns);
  pq_repeat *repeat = loop ? pq_repeat_create() : NULL;
  if (!repeat) {
    pq_free(loop);
    return NULL;
  }
  *loop = (pq_loop){loops->first, text, table, repeat};
  pq_affinity_retain(); /* or each lookup would set it up again */
  return loops->first = loop;
}

/* Kept rows cannot fetch a column later, so they get all those that the plan might use. */
static uint32_t list_columns(const pq_vtab *vtab, const pq_index_plan *plan, uint32_t *out) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < vtab->column_count; i++) {
    uint32_t column = 0;
    if (i < PQ_PLAN_COLUMNS && !(plan->columns >> i & 1)) continue;
    if (pq_vtab_column(vtab, i, &column) == PQ_EXTRA_NONE) out[count++] = column;
  }
  return count;
}

pq_status pq_loops_start(pq_loops *loops, const pq_vtab *vtab, const pq_index_plan *plan,
                         const char *text, const pq_scan_request *request, pq_repeat **repeat,
                         pq_feed **feed, pq_error *error) {
  pq_loop *loop = find_loop(loops, text, request->table);
  if (!loop) return pq_no_memory(error);
  *repeat = loop->repeat;
  if (plan->order.is_taken) return pq_ordered_open(request, loop->repeat, feed, error);

  pq_scan_request kept = *request;
  if (plan->has_unnamed_columns) {
    kept.columns = loop->columns;
    kept.column_count = list_columns(vtab, plan, loop->columns);
  }
  return pq_repeat_serve(loop->repeat, &kept, feed, error);
}

void pq_loops_close(pq_loops *loops, pq_loops *heir) {
  if (!heir || heir->has_run || heir->first) {
    free_loops(loops);
    return;
  }
  /* A cursor that never ran has not checked what it was left, which may be an earlier run's. */
  for (pq_loop *loop = loops->first; loop && !loops->has_run; loop = loop->next) {
    pq_repeat_doubt(loop->repeat);
  }
  heir->first = loops->first;
  loops->first = NULL;
}
