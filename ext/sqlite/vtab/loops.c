#include "sqlite/vtab/loops.h"

#include "base/memory.h"
#include "exec/ordered.h"
#include "sqlite/affinity.h"
#include "sqlite/statements.h"

struct pq_loop {
  pq_loop *next;
  const char *text; /* the plan's, of which only the address is compared */
  const pq_table *table;
  pq_repeat *repeat;
  uint32_t columns[]; /* room for all of the table's, if the plan cannot name those that it uses */
};

static pq_loop *find_loop(pq_loops *loops, const char *text, const pq_table *table) {
  pq_loop *loop = loops->first;
  while (loop && (loop->text != text || loop->table != table)) loop = loop->next;
  if (loop) return loop;

  loop = pq_calloc(1, sizeof *loop + table->column_count * sizeof *loop->columns);
  pq_repeat *repeat = loop ? pq_repeat_create() : NULL;
  if (!repeat) {
    pq_free(loop);
    return NULL;
  }
  *loop = (pq_loop){loops->first, text, table, repeat};
  pq_fallback_retain(); /* or each lookup would set it up again */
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
                         const char *text, pq_scan_request *request, pq_repeat **repeat,
                         pq_feed **feed, pq_error *error) {
  pq_status status = pq_reading_hold(vtab->connection, request->table, &loops->reading, error);
  if (status != PQ_OK) return status;
  request->snapshot = &loops->reading->snapshot;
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

void pq_loops_open(pq_loops *loops, const pq_vtab *vtab) {
  if (vtab->open_cursors > 0) loops->opened_at = pq_statements_clock(vtab->connection->db);
}

void pq_loops_close(pq_loops *loops, pq_loops *successor) {
  if (loops->reading && successor && !successor->reading &&
      successor->opened_at == pq_statements_clock(loops->reading->connection->db)) {
    *successor = *loops;
    return;
  }
  while (loops->first) {
    pq_loop *loop = loops->first;
    loops->first = loop->next;
    pq_repeat_free(loop->repeat);
    pq_fallback_release();
    pq_free(loop);
  }
  pq_reading_release(loops->reading);
}
