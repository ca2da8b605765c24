#include "sqlite/query/host.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sqlite/affinity.h"
#include "sqlite/collations.h"
#include "sqlite/encoding.h"
#include "sqlite/fallback.h"
#include "sqlite/functions/own_functions.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/probe.h"
#include "sqlite/query/texts.h"
#include "sqlite/workarounds/redeclared.h"

typedef struct pq_verdict {
  struct pq_verdict *next;
  const char *name;
  int argument_count; /* that a function takes */
  bool is_collation, is_builtin;
} pq_verdict;

/* A name that was looked for in the schema. */
typedef struct pq_lookup {
  struct pq_lookup *next;
  const char *schema, *name; /* the schema is NULL for any */
  const pq_base *base;       /* NULL if nothing had that name */
} pq_lookup;

pq_status pq_host_open(pq_scope *scope, pq_slots *slots, const char *text, pq_host **out,
                       pq_error *error) {
  pq_host *self = *out = pq_calloc(1, sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (pq_host){.references = 1,
                    .connection = scope->connection,
                    .scope = scope,
                    .slots = slots,
                    .text = text};
  self->is_utf16 = !pq_database_is_utf8(self->connection->db, &self->failure);
  return pq_sqlite_failure_status(self->failure, error);
}

pq_host *pq_host_retain(pq_host *self) {
  self->references++;
  return self;
}

void pq_host_release(pq_host *self) {
  if (!self || --self->references > 0) return;
  for (const pq_base *at = self->bases; at; at = at->next) pq_vtab_source_release(at->source);
  pq_arena_free(&self->arena);
  pq_free(self);
}

/* ---- The authorizer's view of a table */

static bool is_word_byte(char c) {
  return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
}

static bool may_name(const char *text, const char *name) {
  size_t size = strlen(name);
  if (size == 0 || strpbrk(name, "'\"`")) return true;
  for (const char *at = text; *at; at++) {
    if ((*at | ' ') == (*name | ' ') && sqlite3_strnicmp(at, name, (int)size) == 0 &&
        (at == text || !is_word_byte(at[-1])) && !is_word_byte(at[size])) {
      return true;
    }
  }
  return false;
}

static pq_ordinary_column column_at(const pq_base_table *table, uint32_t index) {
  if (table->kind != PQ_BASE_PARQUET) return table->columns[index];
  const pq_table_column *column = &table->table->columns[index];
  return (pq_ordinary_column){column->name, column->declared, NULL, column->hidden};
}

/* Asks about each column of the table that the text could read. */
static pq_status check_reads(pq_host *self, const pq_base *view, const pq_base_table *table,
                             const char *quoted, pq_error *error) {
  static const char *const implicit[] = {"rowid", "_rowid_", "oid", "_file"};
  bool is_parquet = table->kind == PQ_BASE_PARQUET;
  const char *text = view ? view->table.select : self->text;
  uint32_t width = is_parquet ? table->table->column_count : table->column_count, count = 0;
  pq_ordinary_column *read = pq_calloc(width + PQ_COUNT(implicit), sizeof *read);
  if (!read) return pq_no_memory(error);
  bool reads_all = pq_text_may_read_all(text);
  for (uint32_t i = 0; i < width; i++) {
    pq_ordinary_column column = column_at(table, i);
    if ((reads_all && !column.is_hidden) || may_name(text, column.name)) read[count++] = column;
  }
  size_t implicit_count = is_parquet ? PQ_COUNT(implicit) : table->has_rowid ? 3 : 0;
  for (size_t i = 0; i < implicit_count; i++) {
    if (may_name(text, implicit[i]))
      read[count++] = (pq_ordinary_column){.name = implicit[i], .declared = ""};
  }
  pq_status status = pq_probe_columns(self->connection, quoted, view ? view->object.name : NULL,
                                      read, count, error);
  pq_free(read);
  return status;
}

/* The authorizer is asked about a view's own columns too. */
static pq_status check_view(pq_host *self, const pq_base *base, pq_error *error) {
  sqlite3_stmt *all = NULL;
  char *sql = sqlite3_mprintf(PQ_MARK_STORED "SELECT * FROM %s", base->object.quoted);
  pq_status status = pq_nested_judge_owned(self->connection, sql, &all, error);
  uint32_t count = (uint32_t)sqlite3_column_count(all);
  pq_ordinary_column *columns = pq_arena_alloc(&self->arena, count, sizeof *columns);
  if (!columns) status = pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < count; i++) {
    const char *type = sqlite3_column_decltype(all, (int)i);
    columns[i] = (pq_ordinary_column){.name = sqlite3_column_name(all, (int)i),
                                      .declared = type ? type : ""};
    if (!columns[i].name) status = pq_no_memory(error);
  }
  if (status == PQ_OK) {
    pq_base_table table = {.kind = PQ_BASE_VIEW, .columns = columns, .column_count = count};
    status = check_reads(self, base->view, &table, base->object.quoted, error);
  } else if (!pq_is_fatal(status) && !pq_is_mistake(status, error)) {
    status = pq_fail(error, PQ_DECLINED, "the view \"%s\", of which not all can be read",
                     base->object.name);
  }
  pq_nested_finalize(self->connection, all);
  return status;
}

/* ---- Tables */

/* SQLite reads the result of another query for the engine. */
static pq_status describe_result(pq_host *self, pq_base *base, const char *quoted,
                                 pq_error *error) {
  const pq_vtab_source *source = base->source;
  if (!source->is_like_table || self->is_utf16)
    return pq_fail(error, PQ_DECLINED,
                   "a table of parquet_gpu_query over more than one SELECT of paths");
  pq_ordinary_column *columns = pq_arena_alloc(&self->arena, source->column_count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < source->column_count; i++) {
    columns[i] = (pq_ordinary_column){source->columns[i].name, source->columns[i].declared,
                                      pq_vtab_source_collation(source, i), false};
  }
  base->table = (pq_base_table){.kind = PQ_BASE_ORDINARY,
                                .columns = columns,
                                .column_count = source->column_count,
                                .row_count = (uint64_t)PQ_MIN(source->row_count, 1e18)};
  base->rowid = pq_rowid_name(&base->table);
  base->table.has_rowid = base->rowid != NULL;
  base->quoted = quoted;
  return PQ_OK;
}

static pq_status take_source(pq_host *self, pq_base *base, pq_vtab_source *source,
                             const char *quoted, pq_error *error) {
  if (!quoted) return pq_no_memory(error);
  base->source = source;
  base->table = (pq_base_table){.kind = PQ_BASE_PARQUET, .table = source->table};
  pq_status status = source->table ? PQ_OK : describe_result(self, base, quoted, error);
  if (status == PQ_OK) status = check_reads(self, base->view, &base->table, quoted, error);
  if (status == PQ_OK) pq_vtab_source_retain(source);
  return status;
}

/* SQLite shows which table a name stands for by asking that table for a plan. The caller releases
 * *out. */
static pq_status find_source(pq_connection *connection, const pq_object *object,
                             pq_vtab_source **out, pq_error *error) {
  pq_status status = PQ_DECLINED;
  sqlite3_stmt *statement = NULL;
  connection->nesting.judged = NULL;
  pq_token module = pq_object_module(object);
  if (pq_token_names(module, "parquet_gpu") || pq_token_names(module, "parquet_gpu_query")) {
    char *sql = sqlite3_mprintf(PQ_MARK_STORED "SELECT 1 FROM %s", object->quoted);
    status = pq_nested_judge_owned(connection, sql, &statement, error);
  }
  pq_vtab *vtab = status == PQ_OK ? (pq_vtab *)connection->nesting.judged : NULL;
  if (vtab) status = pq_redeclared_check(vtab, error);
  if (vtab && status == PQ_OK && !vtab->may_be_redeclared) {
    *out = pq_vtab_source_retain(vtab->inputs[0]);
  } else if (!pq_is_fatal(status) && !pq_is_mistake(status, error)) {
    status = pq_fail(error, PQ_DECLINED, "the virtual table \"%s\"", object->name);
  }
  pq_nested_finalize(connection, statement);
  return status;
}

static pq_status take_virtual(pq_host *self, pq_base *base, pq_error *error) {
  pq_vtab_source *source = NULL;
  pq_status status = find_source(self->connection, &base->object, &source, error);
  if (source) status = take_source(self, base, source, base->object.quoted, error);
  pq_vtab_source_release(source);
  return status;
}

static pq_status take_object(pq_host *self, pq_base *base, pq_error *error) {
  const pq_object *object = &base->object;
  if (object->kind == PQ_OBJECT_VIRTUAL) return take_virtual(self, base, error);
  if (object->kind == PQ_OBJECT_VIEW) {
    pq_status status = pq_object_describe_view(object, &self->arena, &base->table, error);
    return status == PQ_OK ? check_view(self, base, error) : status;
  }
  if (self->is_utf16)
    return pq_fail(error, PQ_DECLINED, "the table \"%s\" of a UTF-16 database", object->name);
  base->quoted = object->quoted;
  pq_status status = pq_object_describe_table(object, self->connection, &self->arena, &base->table,
                                              &base->rowid, error);
  return status == PQ_OK ? check_reads(self, base->view, &base->table, object->quoted, error)
                         : status;
}

static pq_mention mention_of(const pq_table_name *name) {
  pq_mention mention = {.schema = name->schema, .name = name->name, .is_call = name->is_call};
  if (name->argument_count > PQ_MAX_ARGUMENTS) return mention;
  mention.argument_count = name->argument_count;
  for (uint32_t i = 0; i < name->argument_count; i++) mention.arguments[i] = name->arguments[i];
  return mention;
}

static pq_status look_up(pq_host *self, const char *schema, const char *name, pq_object *out,
                         pq_error *error) {
  pq_lookup *lookup = pq_arena_alloc(&self->arena, 1, sizeof *lookup);
  if (!lookup) return pq_no_memory(error);
  *lookup = (pq_lookup){.next = self->lookups, .schema = schema, .name = name};
  self->lookups = lookup;
  return pq_schema_find(self->connection, schema, name, &self->arena, out, error);
}

/* A stored view or query finds only the tables of its own database. */
static pq_status find_object(pq_host *self, const pq_table_name *name, pq_object *out,
                             pq_error *error) {
  const pq_base *view = name->view;
  const char *schema = view ? view->object.schema : self->scope->author.schema;
  if (view && strcmp(schema, "temp") == 0) schema = NULL;
  const char *text = pq_keep_token(&self->arena, name->name);
  if (!text) return pq_no_memory(error);
  if (name->is_call) return pq_fail(error, PQ_DECLINED, "the table-valued function %s()", text);
  if (!schema && name->schema.kind != PQ_TOKEN_END) {
    schema = pq_keep_token(&self->arena, name->schema);
    if (!schema) return pq_no_memory(error);
  }
  pq_status status = look_up(self, schema, text, out, error);
  if (status != PQ_OK || out->kind != PQ_OBJECT_NONE) return status;
  return pq_fail(error, PQ_DECLINED, "the table \"%s\"", text);
}

static bool is_same(const pq_base *known, const pq_base *wanted) {
  if (known->view != wanted->view) return false;
  if (!wanted->object.quoted) return !known->object.quoted && known->source == wanted->source;
  return known->object.quoted && strcmp(known->object.quoted, wanted->object.quoted) == 0;
}

static pq_status take_path(pq_host *self, const pq_mention *mention, pq_base *base,
                           pq_error *error) {
  const pq_slot *slot = NULL;
  pq_status status = pq_scope_slot(self->scope, mention, base->source, self->slots, &slot, error);
  if (status != PQ_OK) return status;
  const char *quoted = pq_keep_format(&self->arena, "\"%s\"", slot->name);
  return take_source(self, base, base->source, quoted, error);
}

static pq_status find_table(void *context, const pq_table_name *name, pq_base_table *out,
                            pq_error *error) {
  pq_host *self = context;
  pq_mention mention = mention_of(name);
  pq_base wanted = {.view = name->view};
  pq_status status =
      name->view ? PQ_OK : pq_scope_source(self->scope, &mention, &wanted.source, error);
  if (status == PQ_OK && !wanted.source) status = find_object(self, name, &wanted.object, error);
  if (status != PQ_OK) return status;

  pq_base *base = self->bases;
  while (base && !is_same(base, &wanted)) base = base->next;
  if (!base) {
    base = pq_arena_alloc(&self->arena, 1, sizeof *base);
    if (!base) return pq_no_memory(error);
    *base = wanted;
    status = base->source ? take_path(self, &mention, base, error) : take_object(self, base, error);
    if (status != PQ_OK) return status;
    base->table.handle = base;
    base->next = self->bases;
    self->bases = base;
  }
  if (base->object.quoted) self->lookups->base = base;
  *out = base->table;
  return PQ_OK;
}

/* ---- Running a plan again */

bool pq_host_reads_only_virtual_tables(const pq_host *self) {
  const pq_base *at = self->bases;
  while (at && at->table.kind == PQ_BASE_PARQUET && at->object.quoted) at = at->next;
  return !at;
}

static pq_status check_lookup(pq_connection *connection, const pq_lookup *lookup, pq_error *error) {
  pq_arena arena = {0};
  pq_object now;
  pq_vtab_source *source = NULL;
  pq_status status = pq_schema_find(connection, lookup->schema, lookup->name, &arena, &now, error);
  if (status == PQ_OK && now.kind != (lookup->base ? PQ_OBJECT_VIRTUAL : PQ_OBJECT_NONE))
    status = PQ_DECLINED;
  if (status == PQ_OK && lookup->base) status = find_source(connection, &now, &source, error);
  if (source && source != lookup->base->source) status = PQ_DECLINED;
  pq_vtab_source_release(source);
  pq_arena_free(&arena);
  return status;
}

pq_status pq_host_check_names(const pq_host *self, bool *are_same, pq_error *error) {
  pq_status status = PQ_OK;
  for (const pq_lookup *at = self->lookups; at && status == PQ_OK; at = at->next)
    status = check_lookup(self->connection, at, error);
  *are_same = status == PQ_OK;
  return pq_is_fatal(status) ? status : PQ_OK;
}

/* ---- Functions and collations */

static void note_status(pq_host *self, pq_status status) {
  pq_sqlite_note_failure(pq_sqlite_code(status), &self->failure);
}

pq_status pq_host_functions(pq_host *self, const pq_function_list **out, pq_error *error) {
  if (!self->has_functions)
    pq_function_list_read(self->connection->db, &self->arena, &self->functions, &self->failure);
  self->has_functions = true;
  *out = &self->functions;
  return pq_sqlite_failure_status(self->failure, error);
}

static bool judge_function(pq_host *self, pq_verdict *verdict) {
  enum { USUAL_COUNT = 2 }; /* every function of a varying count of arguments takes so many */
  pq_error error;
  const pq_function_list *functions = NULL;
  if (pq_host_functions(self, &functions, &error) != PQ_OK) return false;
  unsigned listed = 0, added = 0;
  for (const pq_listed_function *at = functions->first; at; at = at->next) {
    if (pq_name_compare(at->name, verdict->name) != 0) continue;
    listed++;
    added += !at->is_builtin;
    verdict->argument_count =
        PQ_MAX(verdict->argument_count, at->argument_count < 0 ? USUAL_COUNT : at->argument_count);
  }
  if (listed == 0 || added != pq_own_function_count(self->connection, verdict->name)) return false;
  pq_status status =
      pq_probe_function(self->connection, verdict->name, verdict->argument_count, NULL, &error);
  note_status(self, status);
  return status == PQ_OK;
}

/* A table of that name would be called in its place. It is run by the same code as json_extract(),
 * and an authorizer may hide its columns. */
static bool judge_json_each(pq_host *self) {
  static const pq_ordinary_column columns[] = {{.name = "key", .declared = ""},
                                               {.name = "value", .declared = ""},
                                               {.name = "json", .declared = ""},
                                               {.name = "root", .declared = ""}};
  pq_error error;
  pq_object object;
  pq_status status = look_up(self, NULL, "json_each", &object, &error);
  if (status == PQ_OK && object.kind != PQ_OBJECT_NONE) status = PQ_DECLINED;
  if (status == PQ_OK)
    status = pq_probe_columns(self->connection, "json_each('[]')", NULL, columns, PQ_COUNT(columns),
                              &error);
  note_status(self, status);
  return status == PQ_OK && judge_function(self, &(pq_verdict){.name = "json_extract"});
}

static bool ask(pq_host *self, const char *name, bool is_collation) {
  pq_verdict *verdict = self->verdicts;
  while (verdict && (verdict->is_collation != is_collation || strcmp(verdict->name, name) != 0))
    verdict = verdict->next;
  if (verdict) return verdict->is_builtin;
  verdict = pq_arena_alloc(&self->arena, 1, sizeof *verdict);
  name = pq_keep(&self->arena, name);
  if (!verdict || !name) {
    self->failure = SQLITE_NOMEM;
    return false;
  }
  *verdict = (pq_verdict){.next = self->verdicts, .name = name, .is_collation = is_collation};
  verdict->is_builtin = is_collation
                            ? pq_collation_is_unreplaced(self->connection->db, name, &self->failure)
                        : strcmp(name, "json_each") == 0 ? judge_json_each(self)
                                                         : judge_function(self, verdict);
  self->verdicts = verdict;
  return verdict->is_builtin;
}

static bool is_builtin(void *context, const char *name) { return ask(context, name, false); }

static bool is_builtin_collation(void *context, const char *name) {
  return ask(context, name, true);
}

/* An authorizer may blank a function only within a view. */
static pq_status check_calls_in_views(pq_host *self, pq_error *error) {
  pq_status status = PQ_OK;
  for (const pq_base *view = self->bases; view; view = view->next) {
    if (view->table.kind != PQ_BASE_VIEW) continue;
    for (const pq_verdict *at = self->verdicts; at && status == PQ_OK; at = at->next) {
      if (at->is_collation || !at->is_builtin || strcmp(at->name, "json_each") == 0 ||
          !may_name(view->table.select, at->name))
        continue;
      status = pq_probe_function(self->connection, at->name, at->argument_count, view->object.name,
                                 error);
    }
  }
  return status;
}

/* ---- Parameters */

static pq_status find_parameter(void *context, pq_token token, pq_cell *out, pq_error *error) {
  const pq_parameters *bound = ((pq_host *)context)->scope->parameters;
  size_t number = strtoul(token.text + 1, NULL, 10);
  *out = bound ? pq_cell_null() : pq_cell_integer(1);
  if (!bound || number == 0 || number > bound->count) return PQ_OK;
  return pq_value_to_cell(bound->values[number - 1], out) ? PQ_OK : pq_no_memory(error);
}

/* ---- Compiling */

pq_plan_size pq_plan_measure(const pq_query *plan) {
  pq_plan_size size = {0};
  for (uint32_t i = 0; i < plan->query_count; i++) {
    const pq_query *query = plan->all[i];
    if (query->source == PQ_SOURCE_ORDINARY)
      size.ordinary_rows += (double)((const pq_base *)query->handle)->table.row_count;
    if (query->source != PQ_SOURCE_SCAN) continue;
    size.parquet_rows += (double)query->table->row_count;
    size.filtered_rows += query->estimated_rows;
    size.file_count += query->table->file_count;
    size.scan_count++;
  }
  return size;
}

/* The engine reads every row of an ordinary table, where SQLite may look a few up in an index. A
 * lookup costs several times as much as a row. */
static pq_status check_worth(const pq_query *plan, pq_error *error) {
  enum { FEW_ROWS = 10000, ROWS_FOR_A_LOOKUP = 8 };
  pq_plan_size size = pq_plan_measure(plan);
  if (size.scan_count == 0) return pq_fail(error, PQ_DECLINED, PQ_READS_NO_PARQUET);
  if (size.ordinary_rows <= FEW_ROWS + ROWS_FOR_A_LOOKUP * size.filtered_rows) return PQ_OK;
  return pq_fail(error, PQ_DECLINED,
                 "a join of about %.0f rows of ordinary tables to %.0f of Parquet",
                 size.ordinary_rows, size.filtered_rows);
}

/* The fallback for the constant parts of expressions. */
typedef struct folder {
  pq_fallback base;
  pq_host *host;
} folder;

/* Our own steps know nothing of the clock or the time zone, and leave such a date to SQLite. */
static pq_status fold(pq_fallback *base, const pq_step *step, const pq_cell operands[3],
                      pq_arena *arena, pq_cell *out, pq_error *error) {
  pq_fallback *sqlite = pq_sqlite_fallback();
  ((folder *)base)->host->may_hold_time |= step->op == PQ_OP_DATE_CALL;
  return sqlite->apply(sqlite, step, operands, arena, out, error);
}

static pq_status fold_json(pq_fallback *base, pq_cell text, pq_arena *arena, pq_cell *out,
                           pq_error *error) {
  (void)base;
  pq_fallback *sqlite = pq_sqlite_fallback();
  return sqlite->read_json(sqlite, text, arena, out, error);
}

pq_status pq_host_compile(pq_host *self, const char *sql, bool is_part, pq_query **out,
                          pq_error *error) {
  unsigned failures = pq_affinity_failures();
  folder constants = {{fold, fold_json}, self};
  pq_query_host host = {
      .fallback = &constants.base,
      .convert = pq_affinity_convert,
      .find_table = find_table,
      .is_builtin = is_builtin,
      .is_builtin_collation = is_builtin_collation,
      .parameter = self->scope->is_prepared ? find_parameter : NULL,
      .context = self,
      .is_utf16 = self->is_utf16,
      .takes_ticks = self->scope->takes_ticks && !is_part,
      .is_part = is_part || self->scope->is_prepared,
      .ignores_affinity = !is_part,
      .wants_only_names = self->wants_only_names,
  };
  *out = NULL;
  pq_connection *connection = self->connection;
  pq_status status =
      connection->has_dialect ? PQ_OK : pq_sqlite_dialect(&connection->dialect, error);
  connection->has_dialect = status == PQ_OK;
  host.dialect = connection->dialect;
  if (status == PQ_OK) status = pq_query_compile(sql, &host, out, error);
  if (pq_affinity_failures() != failures) self->failure = SQLITE_NOMEM;
  if (status == PQ_OK) status = check_worth(*out, error);
  if (status == PQ_OK) status = check_calls_in_views(self, error);
  if (self->failure != SQLITE_OK) status = pq_sqlite_failure_status(self->failure, error);
  if (status != PQ_OK) {
    pq_query_free(*out);
    *out = NULL;
  }
  return status;
}
