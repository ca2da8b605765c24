#include "sqlite/vtab/cursor.h"

#include <string.h>

#include "base/memory.h"
#include "base/workers.h"
#include "exec/lookup/ordered_lookup.h"
#include "exec/ordered_scan.h"
#include "scan/scan.h"
#include "sqlite/query/slots.h"
#include "sqlite/statements.h"
#include "sqlite/vtab/conditions.h"
#include "sqlite/vtab/index_plan.h"
#include "sqlite/vtab/vtab.h"
#include "sqlite/workarounds/redeclared.h"

/* A DISTINCT may have a LIMIT that SQLite does not tell of, so its first rows come from a scan. */
enum { DISTINCT_HEAD_ROWS = 4096 };

static PQ_COLD int fail_inherited(pq_cursor *cursor) {
  pq_error error;
  pq_table named = {.path = (char *)pq_vtab_source_name(pq_cursor_input(cursor))};
  return pq_cursor_fail(cursor, pq_scan_fail_inherited(&named, &error), &error);
}

static PQ_COLD int fail_redeclared(pq_cursor *cursor) {
  pq_error error;
  return pq_cursor_fail(cursor, pq_redeclared_refuse(pq_cursor_vtab(cursor), &error), &error);
}

/* ---- Cells that the rows do not have */

static void want(pq_cursor *cursor, uint32_t index) {
  pq_cell_source *source = &cursor->sources[index];
  if (source->wanted) return;
  source->wanted = true;
  cursor->wanted[cursor->wanted_count] = index;
  cursor->wanted_columns[cursor->wanted_count++] = source->column;
}

static int scan_rest(pq_cursor *cursor);
static int serve_duplicates(pq_cursor *cursor);

static PQ_COLD int fail_unplanned(pq_cursor *cursor, const pq_cell_source *source) {
  pq_error error;
  pq_error_set(&error,
               "SQLite did not say that it would read this column, so it was not sorted: write + "
               "before a term of ORDER BY or GROUP BY");
  return pq_cursor_fail_cell(cursor, source, PQ_UNSUPPORTED, &error);
}

/* A column that the rows do not have. The scan may end the run here, to read it from now on. */
static int read_unplanned(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                          size_t slot) {
  pq_error error;
  const pq_vector *vector = NULL;
  uint32_t index = (uint32_t)(source - cursor->sources);
  pq_loop_add_column(cursor->loop, index);
  if (!cursor->scan && cursor->rows.columns[source->column]) { /* a query's rows have them all */
    pq_cell_source kept = {.column = source->column};
    pq_cell_source_point(&kept, cursor->rows.columns[source->column], false);
    return kept.read(cursor, context, &kept, slot);
  }
  if (cursor->loop->plan.order.is_taken) return fail_unplanned(cursor, source);
  if (!cursor->scan) {
    want(cursor, index);
    int code = cursor->lookup ? scan_rest(cursor) : serve_duplicates(cursor);
    return code == SQLITE_OK ? source->read(cursor, context, source, cursor->row) : code;
  }
  pq_status status = pq_scan_fetch(cursor->scan, &cursor->rows, source->column, PQ_URL_NONE,
                                   (uint32_t)slot, &vector, &error);
  if (status != PQ_OK) return pq_cursor_fail(cursor, status, &error);
  want(cursor, index);
  pq_cell_source cell = {.column = source->column};
  pq_cell_source_point(&cell, vector, true);
  cursor->is_fetching = true;
  int code = cell.read(cursor, context, &cell, 0);
  cursor->is_fetching = false;
  return code;
}

/* Here source->column is a pq_extra. */
static int read_extra(pq_cursor *cursor, sqlite3_context *context, const pq_cell_source *source,
                      size_t slot) {
  (void)slot;
  int code = source->column == PQ_EXTRA_FILE ? serve_duplicates(cursor) : SQLITE_OK;
  if (code != SQLITE_OK) return code;
  int64_t rowid = 0;
  const char *text = NULL;
  pq_cursor_locate(cursor, &rowid, &text);
  if (source->column == PQ_EXTRA_PATH) text = pq_cursor_input(cursor)->text;
  if (source->column == PQ_EXTRA_OPTIONS) text = pq_cursor_input(cursor)->options;
  sqlite3_result_text(context, text, -1, SQLITE_TRANSIENT);
  return SQLITE_OK;
}

int pq_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  pq_cursor *cursor = (pq_cursor *)base;
  if ((uint32_t)index >= cursor->usable_count) return fail_redeclared(cursor);
  if (cursor->fork_count != pq_fork_count()) return fail_inherited(cursor);
  const pq_cell_source *source = &cursor->sources[index];
  return source->read(cursor, context, source, cursor->row);
}

/* SQLite tells by rowid which rows a RIGHT JOIN or a side of an OR has seen. */
int pq_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  pq_cursor *cursor = (pq_cursor *)base;
  if (cursor->loops.result) pq_result_note_rowid(cursor->loops.result);
  if (cursor->feed && cursor->fork_count != pq_fork_count()) return fail_inherited(cursor);
  int code = cursor->loop->plan.order.is_distinct ? serve_duplicates(cursor) : SQLITE_OK;
  if (code != SQLITE_OK) return code;
  int64_t rowid = 0;
  const char *path = NULL;
  pq_cursor_locate(cursor, &rowid, &path);
  *out = rowid;
  return SQLITE_OK;
}

/* ---- Cells that are percent-decoded in bulk */

static bool cell_equals(const pq_cursor *cursor, const pq_cell_source *source, pq_string string) {
  if (!cursor->scan || source->read == read_unplanned) return false;
  const pq_vector *vector = source->vector;
  if (vector->rule.kind != PQ_RULE_TEXT && vector->rule.kind != PQ_RULE_BLOB) return false;
  if (vector->is_constant || !pq_bit_is_set(source->validity, cursor->row)) return false;
  uint32_t size = 0;
  const uint8_t *bytes = pq_array_string(&vector->array, cursor->row, &size);
  return size == string.size && (bytes == string.bytes || memcmp(bytes, string.bytes, size) == 0);
}

/* If this fails the scan still goes on from the next row, and reports any fault that lasts. */
static PQ_COLD bool start_decoding(pq_cursor *cursor, pq_cell_source *source, pq_url_mode mode,
                                   pq_string *out) {
  source->url_copy = (uint8_t)mode;
  cursor->needs_duplicates = true; /* decoding in bulk is likely to save more */
  if (pq_cursor_input(cursor)->table->columns[source->column].is_url_decoded) return false;
  pq_error error;
  const pq_vector *vector = NULL;
  pq_status status = pq_scan_fetch(cursor->scan, &cursor->rows, source->column, mode, cursor->row,
                                   &vector, &error);
  return status == PQ_OK && pq_read_url_copy(vector, 0, out);
}

pq_cursor *pq_cursor_find_decoded(pq_cursor *first, pq_string encoded, pq_url_mode mode,
                                  pq_string *out) {
  pq_cursor *new_cursor = NULL;
  pq_cell_source *new_source = NULL;
  for (pq_cursor *cursor = first; cursor; cursor = cursor->next) {
    for (uint32_t i = 0; cursor->row < cursor->rows.count && i < cursor->wanted_count; i++) {
      pq_cell_source *source = &cursor->sources[cursor->wanted[i]];
      if (source->url_copy == mode) {
        if (!cell_equals(cursor, source, encoded)) continue;
        if (pq_read_url_copy(source->vector, cursor->row, out)) return cursor;
      } else if (!source->url_copy && !new_source && cell_equals(cursor, source, encoded)) {
        new_cursor = cursor;
        new_source = source;
      }
    }
  }
  return new_source && start_decoding(new_cursor, new_source, mode, out) ? new_cursor : NULL;
}

/* ---- Rows */

static void add_scans(const pq_cursor *cursor, pq_run_stats *out) {
  pq_run_stats own = {0};
  if (cursor->feed) {
    cursor->feed->stats(cursor->feed, &own.stats);
  } else if (cursor->scan) {
    pq_scan_stats(cursor->scan, &own.stats);
    own.stats.scans += cursor->loop->repeat.stats.scans;
  } else if (cursor->loop) {
    pq_repeat_stats(&cursor->loop->repeat, &own.stats);
  }
  pq_run_stats_add(out, &own);
}

static void read_stats(const sqlite3_vtab_cursor *base, pq_run_stats *out) {
  const pq_cursor *cursor = (const pq_cursor *)base;
  if (cursor->loops.result) {
    pq_result_add_stats(cursor->loops.result, out);
  } else {
    add_scans(cursor, out);
  }
  out->stats.rows_returned = cursor->rows_finished;
  if (cursor->rows.count > 0) out->stats.rows_returned += cursor->row + 1 - cursor->first_row;
}

static void close_source(pq_cursor *cursor) {
  pq_cursor_end_lease(cursor);
  if (cursor->feed) cursor->feed->close(cursor->feed);
  if (cursor->scan) {
    pq_stats stats;
    pq_scan_stats(cursor->scan, &stats);
    pq_repeat_charge(&cursor->loop->repeat, &stats);
  }
  pq_scan_close(cursor->scan);
  cursor->feed = NULL;
  cursor->scan = NULL;
  cursor->is_in_head = false;
}

static void end_scan(pq_cursor *cursor) {
  pq_connection_unfollow(pq_cursor_vtab(cursor)->connection, &cursor->base);
  if (!cursor->lookup) {
    close_source(cursor);
    pq_conditions_clear(&cursor->conditions);
  }
  cursor->lookup = NULL;
  cursor->rows.count = cursor->row = cursor->first_row = 0;
  cursor->rows_finished = 0;
}

static void point_at_rows(pq_cursor *cursor) {
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    pq_cell_source *source = &cursor->sources[cursor->wanted[i]];
    const pq_vector *vector = cursor->rows.columns[source->column];
    if (vector) {
      pq_cell_source_point(source, vector, cursor->scan != NULL);
    } else {
      source->read = read_unplanned;
    }
  }
  cursor->pointed = cursor->lookup;
}

static int next_found(pq_cursor *cursor) {
  pq_error error;
  pq_found found;
  pq_lookup *lookup = cursor->lookup;
  cursor->rows_finished += cursor->rows.count - cursor->first_row;
  cursor->rows.count = cursor->first_row = 0;
  pq_status status = pq_lookup_next(lookup, &found, &error);
  if (status == PQ_OK) status = pq_conditions_check(&cursor->loop->tests, &error);
  if (status != PQ_OK) return pq_cursor_fail(cursor, status, &error);
  if (!found.run) return SQLITE_OK;
  if (cursor->pointed != lookup || lookup->shown != found.run) {
    cursor->rows = pq_run_show(&lookup->store->shape, found.run);
    lookup->shown = found.run;
    point_at_rows(cursor);
  }
  cursor->row = cursor->first_row = found.start;
  cursor->rows.count = found.end;
  return SQLITE_OK;
}

static pq_status restart_at(pq_cursor *cursor, int64_t rowid, pq_error *error);

static pq_status fetch_rows(pq_cursor *cursor, pq_error *error) {
  pq_rows *rows = &cursor->rows;
  pq_status status = PQ_OK;
  if (cursor->is_in_head && cursor->rows_finished == DISTINCT_HEAD_ROWS) {
    cursor->needs_duplicates |= !pq_order_plan_may_drop_duplicates(pq_cursor_vtab(cursor));
    status = restart_at(cursor, pq_rows_rowid(rows, rows->count - 1) + 1, error);
  }
  if (status != PQ_OK) return status;
  status = cursor->feed ? cursor->feed->next(cursor->feed, rows, error)
                        : pq_scan_next(cursor->scan, rows, error);
  if (cursor->is_in_head)
    rows->count = PQ_MIN(rows->count, DISTINCT_HEAD_ROWS - (uint32_t)cursor->rows_finished);
  if (status != PQ_OK && cursor->loop->plan.order.is_taken && cursor->rows_finished == 0)
    return pq_order_plan_retreat(pq_cursor_vtab(cursor), status);
  return status == PQ_OK ? pq_conditions_check(&cursor->conditions, error) : status;
}

static __attribute__((noinline)) int next_rows(pq_cursor *cursor) {
  if (cursor->lookup) return next_found(cursor);
  if (!cursor->scan && !cursor->feed) return SQLITE_OK;
  pq_error error;
  pq_cursor_end_lease(cursor);
  cursor->rows_finished += cursor->rows.count;
  cursor->row = 0;
  pq_status status = fetch_rows(cursor, &error);
  if (status != PQ_OK || cursor->rows.count == 0) {
    cursor->rows.count = 0;
    end_scan(cursor);
    return pq_sqlite_report(status, &error, &cursor->base.pVtab->zErrMsg);
  }
  point_at_rows(cursor);
  return SQLITE_OK;
}

int pq_cursor_next(sqlite3_vtab_cursor *base) {
  pq_cursor *cursor = (pq_cursor *)base;
  return ++cursor->row < cursor->rows.count ? SQLITE_OK : next_rows(cursor);
}

int pq_cursor_eof(sqlite3_vtab_cursor *base) { return ((pq_cursor *)base)->rows.count == 0; }

/* ---- Scans */

/* The table may be one that an earlier statement left, for a path in another letter case. */
static pq_status check_spelling(const pq_vtab *vtab, pq_error *error) {
  const pq_vtab_source *input = vtab->inputs[0];
  bool spelt = false;
  pq_status status = pq_statements_spell(vtab->connection->db, input->text, &spelt, error);
  return status != PQ_OK || spelt ? status : pq_vtab_refuse_spelling(input->table->path, error);
}

static bool has_usable_columns(const pq_cursor *cursor, const pq_index_plan *plan) {
  int last = -1;
  for (uint32_t i = 0; i < plan->order.term_count; i++)
    last = PQ_MAX(last, plan->order.terms[i].iColumn);
  for (uint32_t i = 0; i < plan->terms.count; i++) last = PQ_MAX(last, plan->terms.items[i].column);
  return last < (int)cursor->usable_count;
}

/* Make the plan the cursor's own, unless it is. */
static pq_status enter_loop(pq_cursor *cursor, pq_loop *loop, pq_error *error) {
  if (cursor->loop == loop) return PQ_OK;
  const pq_vtab *vtab = pq_cursor_vtab(cursor);
  const pq_index_plan *plan = &loop->plan;
  if (plan->input < 0) return pq_vtab_advise_create(vtab, PQ_NO_ARGUMENTS, error);
  if (!has_usable_columns(cursor, plan)) return pq_redeclared_refuse(vtab, error);
  if (vtab->kind == PQ_VTAB_FILE && loop->starts == 0) {
    pq_status status = check_spelling(vtab, error);
    if (status != PQ_OK) return status;
  }
  cursor->length_limit = (uint32_t)sqlite3_limit(vtab->connection->db, SQLITE_LIMIT_LENGTH, -1);
  cursor->loop = loop;
  cursor->known_count = 0;
  return PQ_OK;
}

static pq_status open_scan(pq_cursor *cursor, pq_scan_request request, pq_error *error) {
  uint8_t *url_copies = pq_calloc(request.table->column_count, 1);
  if (!url_copies) return pq_no_memory(error);
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    url_copies[cursor->wanted_columns[i]] = cursor->sources[cursor->wanted[i]].url_copy;
  }
  request.columns = cursor->wanted_columns;
  request.column_count = cursor->wanted_count;
  request.url_copies = url_copies;
  pq_scan *scan = NULL;
  pq_status status = pq_scan_open(&request, &scan, error);
  pq_free(url_copies);
  if (status == PQ_OK) cursor->scan = scan;
  return status;
}

static pq_scan_request prepare_for_engine(pq_cursor *cursor) {
  pq_scan_request request = cursor->request;
  request.columns = cursor->wanted_columns;
  request.column_count = cursor->wanted_count;
  for (uint32_t i = 0; i < cursor->wanted_count; i++) {
    pq_cell_source *source = &cursor->sources[cursor->wanted[i]];
    source->fault_type = (uint8_t)pq_fault_type(&request.table->columns[source->column]);
  }
  return request;
}

/* For a DISTINCT: read on from this rowid, without duplicates unless they are needed. */
static pq_status restart_at(pq_cursor *cursor, int64_t rowid, pq_error *error) {
  close_source(cursor);
  if (!pq_conditions_start_at(&cursor->conditions, rowid)) return pq_no_memory(error);
  cursor->request.conditions = cursor->conditions.items;
  cursor->request.condition_count = cursor->conditions.count;
  if (cursor->needs_duplicates || cursor->wanted_count == 0)
    return open_scan(cursor, cursor->request, error);
  pq_scan_request request = prepare_for_engine(cursor);
  return pq_distinct_scan_open(&request, rowid, &cursor->loop->repeat, &cursor->feed, error);
}

/* Go on with a scan that starts with the current row, which has this rowid. */
static int resume(pq_cursor *cursor, int64_t rowid) {
  cursor->lookup = NULL;
  cursor->rows.count = cursor->row - cursor->first_row;
  cursor->first_row = 0;
  int code = next_rows(cursor);
  if (code != SQLITE_OK || (cursor->rows.count > 0 && pq_rows_rowid(&cursor->rows, 0) == rowid))
    return code;
  pq_error error;
  pq_error_set(&error, "%s: the file changed between two scans of one statement",
               pq_cursor_input(cursor)->table->path);
  return pq_cursor_fail(cursor, PQ_IO, &error);
}

/* SQLite is about to read what the engine did not compare, such as the rowid. It has not done so
 * for any earlier row, and so would not have for their duplicates. But from here on it needs all.
 */
static int serve_duplicates(pq_cursor *cursor) {
  if (!cursor->loop->plan.order.is_distinct) return SQLITE_OK;
  cursor->needs_duplicates = true;
  if (!cursor->feed) return SQLITE_OK;
  int64_t rowid = 0;
  const char *path = NULL;
  pq_cursor_locate(cursor, &rowid, &path);
  pq_error error;
  pq_status status = restart_at(cursor, rowid, &error);
  if (status == PQ_OK) return resume(cursor, rowid);
  end_scan(cursor);
  return pq_cursor_fail(cursor, status, &error);
}

/* Kept rows cannot fetch a column that they lack, so a scan takes over at the current row. */
static PQ_COLD int scan_rest(pq_cursor *cursor) {
  pq_error error;
  pq_scan_request request;
  int64_t rowid = pq_rows_rowid(&cursor->rows, cursor->row);
  pq_status status = pq_loops_request_rest(&cursor->loops, cursor->loop, pq_cursor_vtab(cursor),
                                           rowid, &cursor->conditions, &request, &error);
  if (status == PQ_OK) status = open_scan(cursor, request, &error);
  return status == PQ_OK ? resume(cursor, rowid) : pq_cursor_fail(cursor, status, &error);
}

/* `kept` may have the rows already, if they are to be sorted. */
static pq_status start_scan(pq_cursor *cursor, pq_lookup *kept, int count,
                            sqlite3_value **arguments, pq_error *error) {
  const pq_vtab *vtab = pq_cursor_vtab(cursor);
  pq_loop *loop = cursor->loop;
  const pq_order_plan *plan = &loop->plan.order;
  pq_status status = pq_loops_request(&cursor->loops, loop, vtab, arguments, &cursor->conditions,
                                      &cursor->request, error);
  if (status != PQ_OK) return status;
  cursor->request.may_renumber = cursor->request.table->can_prune_folders && !plan->is_distinct &&
                                 pq_reading_hides_rowids(vtab->connection);
  cursor->is_in_head = plan->is_distinct && !cursor->needs_duplicates;
  if (!plan->is_taken) return open_scan(cursor, cursor->request, error);
  pq_scan_order order = pq_order_plan_terms(plan, vtab);
  if (kept) {
    status = pq_ordered_lookup_open(&loop->repeat, &order, cursor->request.settings.host_memory,
                                    &cursor->feed, error);
  }
  if (status != PQ_OK || cursor->feed) return status;
  pq_scan_request request = prepare_for_engine(cursor);
  return pq_ordered_scan_open(&request, &order, pq_order_plan_size(plan, arguments + count),
                              &loop->repeat, &cursor->feed, error);
}

static pq_status start_rows(pq_cursor *cursor, int count, sqlite3_value **arguments,
                            pq_error *error) {
  pq_lookup *kept = NULL;
  pq_status status = pq_loops_start(&cursor->loops, cursor->loop, pq_cursor_vtab(cursor), arguments,
                                    &kept, &cursor->feed, error);
  for (; cursor->known_count < cursor->loop->column_count; cursor->known_count++) {
    want(cursor, cursor->loop->columns[cursor->known_count]);
    cursor->pointed = NULL;
  }
  if (status != PQ_OK || cursor->feed) return status;
  if (!kept || cursor->loop->plan.order.is_taken)
    return start_scan(cursor, kept, count, arguments, error);
  cursor->lookup = kept;
  return PQ_OK;
}

/* Whether a query's own statements may yet be prepared or stepped. */
static bool may_prepare(const pq_connection *connection) {
  bool awaits_query = connection->binding.has_query;
  for (const pq_cursor *at = connection->cursors; at; at = at->next) {
    if (!pq_cursor_vtab(at)->is_query) continue;
    if (!at->loops.result || pq_result_uses_sqlite(at->loops.result)) return true;
    awaits_query = false;
  }
  return awaits_query || connection->nesting.depth > 0;
}

/* A short form keeps its columns for as long as its statement is kept. */
static PQ_COLD int explain_failure(pq_cursor *cursor, int code) {
  const pq_vtab *vtab = pq_cursor_vtab(cursor);
  char **message = &cursor->base.pVtab->zErrMsg;
  if (code != SQLITE_ERROR || (vtab->kind != PQ_VTAB_CALL && vtab->kind != PQ_VTAB_FILE) ||
      !*message || !strstr(*message, "the file has no column") || vtab->is_query ||
      pq_vtab_source_is_unchanged(pq_cursor_input(cursor))) {
    return code;
  }
  char *longer = sqlite3_mprintf(
      "%s; it has changed since this statement was prepared, so prepare the "
      "statement again",
      *message);
  sqlite3_free(*message);
  *message = longer;
  return longer ? code : SQLITE_NOMEM;
}

/* A call's arguments are literals, which xBestIndex has already turned into an input. */
int pq_cursor_filter(sqlite3_vtab_cursor *base, int plan_number, const char *plan_text, int count,
                     sqlite3_value **arguments) {
  pq_cursor *cursor = (pq_cursor *)base;
  const pq_vtab *vtab = pq_cursor_vtab(cursor);
  pq_connection *connection = vtab->connection;
  pq_error error;
  bool is_followed = !cursor->member.group;
  if (is_followed) pq_connection_follow(connection, NULL, NULL); /* its counters need no copy */
  end_scan(cursor);
  cursor->fork_count = pq_fork_count();
  pq_loop *loop = pq_loops_find(&cursor->loops, vtab, plan_number, plan_text);
  pq_status status = loop ? enter_loop(cursor, loop, &error) : pq_no_memory(&error);
  if (status == PQ_OK) status = pq_loops_hold(&cursor->loops, vtab, plan_number, &error);
  if (connection->binding.sql) pq_connection_scan_started(connection, may_prepare(connection));
  if (status == PQ_OK) status = start_rows(cursor, count, arguments, &error);
  if (status != PQ_OK) return explain_failure(cursor, pq_cursor_fail(cursor, status, &error));
  cursor->is_guarded = cursor->loops.guards.count > 0 || cursor->conditions.guards.count > 0 ||
                       loop->steady.guards.count > 0 || loop->tests.guards.count > 0;
  if (is_followed) pq_connection_follow(connection, base, read_stats);
  int code = next_rows(cursor);
  return code == SQLITE_OK ? code : explain_failure(cursor, code);
}

int pq_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  pq_vtab *vtab = (pq_vtab *)base;
  size_t count = vtab->column_count;
  pq_cursor *cursor =
      pq_calloc(1, sizeof *cursor + count * (sizeof *cursor->sources + 2 * sizeof(uint32_t)));
  if (!cursor) return SQLITE_NOMEM;
  cursor->usable_count = vtab->usable_count;
  cursor->wanted = (uint32_t *)(void *)(cursor->sources + count);
  cursor->wanted_columns = cursor->wanted + count;
  for (uint32_t i = 0; i < count; i++) {
    pq_cell_source *source = &cursor->sources[i];
    pq_extra extra = pq_vtab_column(vtab, i, &source->column);
    source->read = extra == PQ_EXTRA_NONE ? read_unplanned : read_extra;
    if (extra != PQ_EXTRA_NONE) source->column = extra;
  }
  pq_loops_open(&cursor->loops, vtab);
  vtab->open_cursors++;
  vtab->connection->is_statement_ending = false;
  cursor->next = vtab->connection->cursors;
  vtab->connection->cursors = cursor;
  cursor->member = (pq_group_member){.cursor = &cursor->base, .read = read_stats};
  if (vtab->connection->nesting.group)
    pq_group_join(vtab->connection->nesting.group, &cursor->member);
  *out = &cursor->base;
  return SQLITE_OK;
}

/* A short form's statement may still be running when another table's cursors have all closed. */
static bool may_release_binding(const pq_vtab *vtab) {
  const pq_connection *connection = vtab->connection;
  if (vtab->open_cursors > 0 || connection->nesting.depth > 0) return false;
  for (const pq_cursor *at = connection->cursors; at && vtab->kind == PQ_VTAB_CREATED;
       at = at->next) {
    pq_vtab_kind kind = pq_cursor_vtab(at)->kind;
    if (kind == PQ_VTAB_CALL || kind == PQ_VTAB_FILE) return false;
  }
  return true;
}

int pq_cursor_close(sqlite3_vtab_cursor *base) {
  pq_cursor *cursor = (pq_cursor *)base;
  pq_vtab *vtab = pq_cursor_vtab(cursor);
  pq_connection *connection = vtab->connection;
  pq_cursor *newest = connection->cursors;
  bool has_heir = newest != cursor && pq_cursor_vtab(newest) == vtab &&
                  pq_loops_has_heir(&cursor->loops, vtab, &newest->loops);
  pq_group_leave(&cursor->member, !has_heir);
  end_scan(cursor);
  pq_conditions_free(&cursor->conditions);
  pq_cursor **link = &connection->cursors;
  while (*link != cursor) link = &(*link)->next;
  *link = cursor->next;
  if (has_heir) {
    newest->loops = cursor->loops;
  } else {
    pq_loops_close(&cursor->loops);
  }
  pq_free(cursor);

  pq_connection_cursor_closed(connection);
  vtab->open_cursors--;
  if (may_release_binding(vtab)) pq_binding_release(&connection->binding, false);
  if (vtab->slot) {
    pq_slot_cursor_closed(vtab->slot);
  } else if (vtab->is_query && connection->nesting.depth == 0) {
    pq_slots_trim(connection);
  }
  connection->is_statement_ending |= vtab->kind == PQ_VTAB_CALL || vtab->kind == PQ_VTAB_FILE;
  pq_connection_clear_left_tables(connection);
  return SQLITE_OK;
}
