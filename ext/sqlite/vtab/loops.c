#include "sqlite/vtab/loops.h"

#include "base/memory.h"
#include "sqlite/statements.h"

enum { LONGEST_SHORT_LIST = 8 };

static const uint32_t ALL_TERMS = UINT32_MAX;

/* One call of xFilter. */
typedef struct start {
  pq_loops *loops;
  const pq_loop *loop;
  const pq_vtab *vtab;
  sqlite3_value **values; /* of the terms */
} start;

static pq_suspicion suspicion_of(start self) {
  pq_connection *connection = self.vtab->connection;
  return (pq_suspicion){connection->db, &connection->caution, &self.loops->keywords,
                        self.loop->plan.columns};
}

static pq_watch watch_of(const pq_vtab *vtab) {
  return (pq_watch){pq_connection_interrupted, pq_connection_warn, vtab->connection};
}

static pq_status add_conditions(start self, uint32_t chosen, pq_conditions *out, pq_error *error) {
  const pq_terms *terms = &self.loop->plan.terms;
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < terms->count; i++) {
    if (!(chosen >> i & 1)) continue;
    status = pq_conditions_add(out, self.vtab, &terms->items[i], self.values[i], terms->is_utf16,
                               suspicion_of(self), error);
  }
  return status;
}

static pq_status make_request(start self, uint32_t chosen, pq_conditions *conditions,
                              pq_scan_request *out, pq_error *error) {
  pq_connection *connection = self.vtab->connection;
  pq_status status = add_conditions(self, chosen, conditions, error);
  *out = (pq_scan_request){
      .table = self.vtab->inputs[self.loop->plan.input]->table,
      .snapshot = &self.loops->reading->snapshot,
      .settings = connection->settings,
      .conditions = conditions->items,
      .condition_count = conditions->count,
      .length_limit = (uint64_t)sqlite3_limit(connection->db, SQLITE_LIMIT_LENGTH, -1),
      .watch = watch_of(self.vtab),
  };
  return status;
}

pq_status pq_loops_request(pq_loops *loops, const pq_loop *loop, const pq_vtab *vtab,
                           sqlite3_value **arguments, pq_conditions *conditions,
                           pq_scan_request *out, pq_error *error) {
  start self = {loops, loop, vtab, arguments + loop->plan.first_argument};
  return make_request(self, ALL_TERMS, conditions, out, error);
}

pq_status pq_loops_request_rest(pq_loops *loops, const pq_loop *loop, const pq_vtab *vtab,
                                int64_t rowid, pq_conditions *conditions, pq_scan_request *out,
                                pq_error *error) {
  if (!pq_conditions_borrow(conditions, &loop->steady) ||
      !pq_conditions_borrow(conditions, &loop->tests) ||
      !pq_conditions_start_at(conditions, rowid)) {
    return pq_no_memory(error);
  }
  return make_request((start){loops, loop, vtab, NULL}, 0, conditions, out, error);
}

/* ---- Which terms change */

/* A scan cannot apply a folded term, so that is always looked up. */
static pq_status remember_values(pq_loop *loop, sqlite3_value **values, pq_error *error) {
  for (uint32_t i = 0; i < loop->plan.terms.count; i++) {
    const pq_term *term = &loop->plan.terms.items[i];
    if (!pq_items_read(&loop->arena, term, values[i], &loop->values[i])) return pq_no_memory(error);
    bool is_long = loop->values[i].count > LONGEST_SHORT_LIST && loop->plan.is_indexed &&
                   pq_term_is_rechecked(term);
    loop->long_lists |= (uint32_t)is_long << i;
    loop->changing |= (uint32_t)(is_long || term->folding != PQ_FOLD_NONE) << i;
  }
  return PQ_OK;
}

/* SQLite does not say whether a list has changed, and reading a long one for each lookup would make
 * a join quadratic. So it is left to SQLite while the lookups meet fewer rows than it has items. */
static pq_status compare_values(pq_loop *loop, sqlite3_value **values, pq_error *error) {
  const pq_terms *terms = &loop->plan.terms;
  for (uint32_t i = 0; i < terms->count; i++) {
    uint32_t bit = 1U << i;
    if (loop->long_lists & bit &&
        loop->repeat.lookup.rows_tested / loop->starts > loop->values[i].count) {
      loop->long_lists &= ~bit;
    }
    if (loop->changing & bit) continue;
    bool are_same = false;
    if (!pq_items_compare(&loop->values[i], &terms->items[i], values[i], terms->is_utf16,
                          &are_same)) {
      return pq_no_memory(error);
    }
    if (are_same) continue;
    loop->changing |= bit;
    pq_repeat_drop(&loop->repeat);
  }
  return PQ_OK;
}

/* ---- Starting */

static pq_status keep_rows(start self, pq_loop *loop, pq_tests tests, pq_error *error) {
  uint32_t *columns = pq_calloc(loop->column_count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < loop->column_count; i++)
    pq_vtab_column(self.vtab, loop->columns[i], &columns[i]);
  pq_scan_request request;
  pq_conditions_clear(&loop->steady);
  pq_status status = make_request(self, ~loop->changing, &loop->steady, &request, error);
  request.columns = columns;
  request.column_count = loop->column_count;
  if (status == PQ_OK) status = pq_repeat_keep(&loop->repeat, &request, tests, error);
  pq_free(columns);
  return status == PQ_OK ? pq_conditions_check(&loop->steady, error) : status;
}

/* A plan with no term of a join most likely runs once, so its first start copies nothing. */
static pq_status start_files(start self, pq_loop *loop, pq_lookup **lookup, pq_error *error) {
  uint64_t first_copied = loop->plan.is_indexed ? 0 : 1;
  if (loop->starts < first_copied) return PQ_OK;
  if (loop->starts == first_copied) return remember_values(loop, self.values, error);
  if (loop->has_new_columns && loop->repeat.lookup.store) {
    pq_repeat_drop(&loop->repeat);
    loop->repeat.spent = 0; /* or each new column would cost a reading of the whole table */
  }
  loop->has_new_columns = false;
  pq_status status = compare_values(loop, self.values, error);
  if (status == PQ_OK)
    status = add_conditions(self, loop->changing & ~loop->long_lists, &loop->tests, error);
  if (status != PQ_OK) return status;
  pq_tests tests = {loop->tests.items, loop->tests.count};
  if (pq_repeat_should_keep(&loop->repeat, self.vtab->inputs[loop->plan.input]->table, tests)) {
    status = keep_rows(self, loop, tests, error);
    if (status != PQ_OK) return status;
  }
  pq_watch watch = watch_of(self.vtab);
  return pq_repeat_find(&loop->repeat, tests, &self.vtab->connection->settings, &watch, lookup,
                        error);
}

/* An equality whose value is no literal is most likely a join's, which will ask again. */
static pq_status start_query(start self, pq_loop *loop, pq_lookup **lookup, pq_feed **feed,
                             pq_error *error) {
  pq_loops *loops = self.loops;
  pq_status status = add_conditions(self, ALL_TERMS, &loop->tests, error);
  if (status != PQ_OK) return status;
  for (uint32_t i = 0; i < loop->plan.terms.count; i++) {
    if (pq_term_is_equality(&loop->plan.terms.items[i])) pq_result_keep_all(loops->result);
  }
  pq_tests tests = {loop->tests.items, loop->tests.count};
  return pq_result_start(loops->result, tests, lookup, feed, error);
}

void pq_loop_add_column(pq_loop *loop, uint32_t index) {
  if (loop->has_column[index]) return;
  loop->has_column[index] = loop->has_new_columns = true;
  loop->columns[loop->column_count++] = index;
}

/* EXISTS (SELECT * ...) names every column, and reads only those of its WHERE clause. */
static bool may_read_few(start self) {
  const pq_index_plan *plan = &self.loop->plan;
  uint64_t all = (UINT64_C(1) << PQ_MIN(self.vtab->visible_count, PQ_PLAN_COLUMNS)) - 1;
  return plan->is_indexed && (plan->columns & all) == all && !plan->order.is_taken &&
         pq_suspect_unread_columns(suspicion_of(self));
}

static void add_planned_columns(start self, pq_loop *loop) {
  const pq_vtab *vtab = self.vtab;
  const pq_terms *terms = &loop->plan.terms;
  for (const pq_term *term = terms->items; term < terms->items + terms->count; term++) {
    if (pq_term_column(vtab, term) < PQ_COLUMN_FILE)
      pq_loop_add_column(loop, (uint32_t)term->column);
  }
  for (uint32_t i = 0; i < loop->plan.order.term_count; i++) {
    int column = loop->plan.order.terms[i].iColumn;
    if (column >= 0) pq_loop_add_column(loop, (uint32_t)column);
  }
  if (!vtab->is_query && may_read_few(self)) return;
  for (uint32_t i = 0; i < PQ_MIN(vtab->column_count, PQ_PLAN_COLUMNS); i++) {
    if (loop->plan.columns >> i & 1 && pq_vtab_own_column(vtab, (int)i))
      pq_loop_add_column(loop, i);
  }
}

static void release_input(pq_loops *loops) {
  pq_result_free(loops->result);
  pq_reading_release(loops->reading);
  if (loops->source && loops->source->table) pq_vtab_source_leave(loops->source);
  loops->result = NULL;
  loops->reading = NULL;
  loops->source = NULL;
}

pq_status pq_loops_hold(pq_loops *loops, const pq_vtab *vtab, int input, pq_error *error) {
  if (loops->source && loops->input == input) return PQ_OK;
  release_input(loops);
  loops->input = input;
  pq_vtab_source *source = vtab->inputs[input];
  pq_status status = source->table
                         ? pq_vtab_source_enter(source, error)
                         : pq_result_open(vtab->connection, source, &loops->result, error);
  if (status != PQ_OK) return status;
  loops->source = source;
  return source->table ? pq_reading_hold(vtab->connection, source->table, &loops->reading, error)
                       : PQ_OK;
}

pq_status pq_loops_start(pq_loops *loops, pq_loop *loop, const pq_vtab *vtab,
                         sqlite3_value **arguments, pq_lookup **lookup, pq_feed **feed,
                         pq_error *error) {
  start self = {loops, loop, vtab, arguments + loop->plan.first_argument};
  const pq_index_plan *plan = &loop->plan;
  uint64_t used = plan->columns | (uint64_t)plan->has_unnamed_columns << PQ_PLAN_COLUMNS;
  pq_status status = pq_guards_read(&loops->guards, vtab, plan->input, used, error);
  if (status == PQ_OK)
    status = pq_suspect_check_start(suspicion_of(self), plan->keeps_or_whole, error);
  if (status != PQ_OK) return status;
  if (loop->starts == 0) add_planned_columns(self, loop);
  pq_conditions_clear(&loop->tests);
  status = vtab->is_query ? start_query(self, loop, lookup, feed, error)
                          : start_files(self, loop, lookup, error);
  loop->starts++;
  return status;
}

/* ---- Lifetime */

pq_loop *pq_loops_find(pq_loops *loops, const pq_vtab *vtab, int number, const char *text) {
  pq_loop *loop = loops->first;
  while (loop && (loop->text != text || loop->plan.input != number)) loop = loop->next;
  if (loop) return loop;

  loop = pq_calloc(1, sizeof *loop + vtab->column_count * (sizeof *loop->columns + sizeof(bool)));
  if (!loop) return NULL;
  *loop = (pq_loop){.next = loops->first,
                    .text = text,
                    .plan = pq_index_plan_read(number, text),
                    .tests = {.is_for_lookup = true}};
  loop->has_column = (bool *)(loop->columns + vtab->column_count);
  return loops->first = loop;
}

void pq_loops_open(pq_loops *loops, const pq_vtab *vtab) {
  if (vtab->open_cursors > 0) loops->opened_at = pq_statements_clock(vtab->connection->db);
}

bool pq_loops_has_heir(const pq_loops *loops, const pq_vtab *vtab, const pq_loops *successor) {
  return loops->source && !successor->first &&
         successor->opened_at == pq_statements_clock(vtab->connection->db);
}

void pq_loops_close(pq_loops *loops) {
  while (loops->first) {
    pq_loop *loop = loops->first;
    loops->first = loop->next;
    pq_repeat_drop(&loop->repeat);
    pq_conditions_free(&loop->steady);
    pq_conditions_free(&loop->tests);
    for (uint32_t i = 0; i < loop->plan.terms.count; i++) pq_free(loop->values[i].items);
    pq_arena_free(&loop->arena);
    pq_free(loop);
  }
  pq_guards_free(&loops->guards);
  release_input(loops);
}
