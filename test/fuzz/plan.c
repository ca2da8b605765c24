/* The target for the compiler of SELECT. Its tables are those of test/lib/select_tables.py, whose
 * files are written beside the seeds, and two views. A plan must refer only to what it has. */
#define SQLITE_CORE /* so that SQLite is called directly */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "fuzz.h"
#include "plan/query.h"
#include "scan/survey.h"
#include "sqlite/affinity.h"
#include "sqlite/api.h"

static const pq_ordinary_column ordinary[] = {
    {"id", "INTEGER", "BINARY", false},    {"k", "INTEGER", "BINARY", false},
    {"n", "INTEGER", "BINARY", false},     {"x", "REAL", "BINARY", false},
    {"t", "TEXT", "BINARY", false},        {"folded", "TEXT", "NOCASE", false},
    {"trimmed", "TEXT", "RTRIM", false},   {"loose", "", "BINARY", false},
    {"mixed", "NUMERIC", "BINARY", false}, {"stamp", "TEXT", "BINARY", false},
};

static struct {
  const char *name, *file;
  pq_base_table base;
} tables[] = {
    {"p", "p.parquet", {.kind = PQ_BASE_PARQUET}},
    {"r", "r", {.kind = PQ_BASE_PARQUET}},
    {"u", "u.parquet", {.kind = PQ_BASE_PARQUET}},
    {"z", "z.parquet", {.kind = PQ_BASE_PARQUET}},
    {"o",
     NULL,
     {.kind = PQ_BASE_ORDINARY,
      .columns = ordinary,
      .column_count = PQ_COUNT(ordinary),
      .has_rowid = true,
      .row_count = 6}},
    {"q", NULL, {.kind = PQ_BASE_VIEW, .select = "SELECT id, k, s, coalesce(w, i) AS e FROM p"}},
    {"circle", NULL, {.kind = PQ_BASE_VIEW, .select = "SELECT * FROM circle"}},
};

static pq_status find_table(void *context, const pq_table_name *name, pq_base_table *out,
                            pq_error *error) {
  (void)context;
  pq_token token = name->is_call && name->argument_count ? name->arguments[0] : name->name;
  for (size_t i = 0; i < PQ_COUNT(tables); i++) {
    if (!pq_token_names(token, tables[i].name)) continue;
    *out = tables[i].base;
    out->handle = &tables[i];
    return PQ_OK;
  }
  return pq_fail(error, PQ_DECLINED, "no such table");
}

static bool is_builtin(void *context, const char *name) {
  (void)context;
  return strcmp(name, "upper") != 0;
}

static int take_routines(sqlite3 *db, char **message, const sqlite3_api_routines *routines) {
  (void)db, (void)message;
  sqlite3_api = routines;
  return SQLITE_OK;
}

static void execute(char *sql) {
  REQUIRE(sqlite3_exec(fuzz_sqlite(), sql, NULL, NULL, NULL) == SQLITE_OK);
  sqlite3_free(sql);
}

static const pq_table *open_table(const char *file) {
  static const pq_settings one_thread = {.threads = 1};
  char program[PATH_MAX] = "";
  REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
  *strrchr(program, '/') = '\0';
  char *path = sqlite3_mprintf("%s/seeds/tables/%s", program, file);
  pq_table *table = NULL;
  pq_error error = {0};
  REQUIRE(pq_table_open(path, &(pq_options){0}, &one_thread, &(pq_watch){0}, &table, &error) ==
          PQ_OK);
  sqlite3_free(path);
  return table;
}

/* Give SQLite an empty table with the same columns, or the same view. */
static void declare(const char *name, const pq_base_table *base) {
  if (base->select) {
    execute(sqlite3_mprintf("CREATE VIEW %s AS %s", name, base->select));
    return;
  }
  char *names = NULL;
  for (uint32_t i = 0; i < (base->table ? base->table->column_count : base->column_count); i++) {
    if (base->table && base->table->columns[i].hidden) continue;
    const char *column = base->table ? base->table->columns[i].name : base->columns[i].name;
    names = sqlite3_mprintf("%z%s%s", names, names ? ", " : "", column);
  }
  execute(sqlite3_mprintf("CREATE TABLE %s(%z)", name, names));
}

static const pq_query_host *host(void) {
  static pq_query_host self;
  if (self.fallback) return &self;
  REQUIRE(sqlite3_auto_extension((void (*)(void))take_routines) == SQLITE_OK);
  for (size_t i = 0; i < PQ_COUNT(tables); i++) {
    if (tables[i].file) tables[i].base.table = open_table(tables[i].file);
    declare(tables[i].name, &tables[i].base);
  }
  pq_fallback_retain();
  self = (pq_query_host){.fallback = pq_sqlite_fallback(),
                         .convert = pq_affinity_convert,
                         .find_table = find_table,
                         .is_builtin = is_builtin,
                         .is_builtin_collation = is_builtin};
  REQUIRE(pq_sqlite_dialect(&self.dialect, &(pq_error){0}) == PQ_OK);
  return &self;
}

/* No register is read before it is written, or after a PQ_OP_KEEP that follows its writing. */
static void check_program(const pq_program *program, const pq_query *root) {
  uint64_t written = 0;
  REQUIRE(program->register_count <= PQ_REGISTERS);
  for (uint32_t i = 0; i < program->step_count; i++) {
    const pq_step *step = &program->steps[i];
    const uint32_t operands[] = {step->a, step->b, step->c};
    for (size_t j = 0; j < PQ_COUNT(operands); j++) {
      REQUIRE(operands[j] < PQ_REGISTERS + program->constant_count);
      REQUIRE(operands[j] >= PQ_REGISTERS || written >> operands[j] & 1);
    }
    REQUIRE(step->op < PQ_OP_COUNT);
    REQUIRE(step->op != PQ_OP_READ || step->index < program->reader_count);
    REQUIRE(step->op != PQ_OP_OUTPUT || step->index < program->output_count);
    REQUIRE(step->op != PQ_OP_MAY_JOIN || step->index < root->filter_count);
    REQUIRE(step->op != PQ_OP_IN || step->index + step->count <= program->constant_count);
    if (step->op == PQ_OP_KEEP) written = 0;
    if (step->op == PQ_OP_KEEP || step->op == PQ_OP_OUTPUT) continue;
    REQUIRE(step->out < program->register_count);
    written |= (uint64_t)1 << step->out;
  }
}

static uint32_t source_width(const pq_query *query) {
  switch (query->source) {
    case PQ_SOURCE_SCAN:
      return query->table->column_count;
    case PQ_SOURCE_ORDINARY:
      return PQ_COUNT(ordinary) + 1;
    case PQ_SOURCE_VALUES:
      return query->value_width;
    case PQ_SOURCE_JOIN:
      REQUIRE(query->child_count == 2);
      return query->children[0]->column_count + query->children[1]->column_count;
    default:
      REQUIRE(query->child_count > 0);
      return query->children[0]->column_count;
  }
}

static bool is_column(const pq_query *query, uint32_t column) {
  if (column == PQ_JOIN_HAS_PROBE_ROW || column == PQ_JOIN_HAS_BUILD_ROW) {
    return query->source == PQ_SOURCE_JOIN;
  }
  if (column == PQ_COLUMN_FILE) return query->source == PQ_SOURCE_SCAN;
  return column == PQ_COLUMN_ROWID || column < source_width(query);
}

static void check_join(const pq_query *query, const pq_query *root) {
  const pq_join *join = &query->join;
  for (uint32_t i = 0; i < join->key_count; i++) {
    REQUIRE(i < query->children[0]->column_count && i < query->children[1]->column_count);
    REQUIRE(join->keys[i].filter == PQ_NO_KEY_FILTER || join->keys[i].filter < root->filter_count);
  }
  check_program(&join->condition, root);
  for (uint32_t i = 0; i < join->condition.reader_count; i++) {
    REQUIRE(is_column(query, join->condition_columns[i]));
  }
}

static void check_stage(const pq_query *query, uint32_t number, const pq_query *root) {
  const pq_stage *stage = &query->stages[number];
  check_program(&stage->program, root);
  for (uint32_t i = 0; i < stage->grouping_count; i++) {
    const pq_grouping *grouping = &stage->groupings[i];
    REQUIRE(grouping->target > number && grouping->target < query->stage_count);
    REQUIRE(grouping->key_count + grouping->state_count > 0);
    for (uint32_t j = 0; j < grouping->key_count; j++) {
      REQUIRE(grouping->keys[j] < stage->program.output_count);
    }
    for (uint32_t j = 0; j < grouping->state_count; j++) {
      uint32_t input = grouping->states[j].input;
      REQUIRE(input >= PQ_NO_ROW || input < stage->program.output_count);
    }
  }
}

static void check_query(const pq_query *query, const pq_query *root) {
  REQUIRE(query->stage_count > 0 && query->column_count > 0);
  REQUIRE(query->description && !strchr(query->description, '\n'));
  uint32_t outputs = query->stages[query->stage_count - 1].program.output_count;
  REQUIRE(query->column_count <= outputs);
  for (uint32_t i = 0; i < query->term_count; i++) REQUIRE(query->terms[i].column < outputs);
  for (uint32_t i = 0; i < query->stage_count; i++) check_stage(query, i, root);
  for (uint32_t i = 0; i < query->stages[0].program.reader_count; i++) {
    REQUIRE(is_column(query, query->inputs[i].column));
  }
  for (uint32_t i = 0; i < query->bound_count; i++) {
    REQUIRE(query->bounds[i].filter < root->filter_count);
  }
  for (uint32_t i = 0; i < query->child_count; i++) {
    const pq_query *child = query->children[i];
    REQUIRE(child->number < root->query_count && root->all[child->number] == child);
  }
  if (query->source == PQ_SOURCE_JOIN) check_join(query, root);
}

static void check_plan(const pq_query *root) {
  REQUIRE(root->query_count > 0);
  for (uint32_t i = 0; i < root->query_count; i++) check_query(root->all[i], root);
  if (root->cautious_plan) check_plan(root->cautious_plan);
}

/* SQLite may find a mistake that we do not. Otherwise it has as many result columns. */
static void check_columns(const pq_query *query, const char *text) {
  sqlite3_stmt *statement = NULL;
  if (sqlite3_prepare_v2(fuzz_sqlite(), text, -1, &statement, NULL) == SQLITE_OK) {
    REQUIRE(sqlite3_column_count(statement) == (int)query->column_count);
  }
  sqlite3_finalize(statement);
  for (uint32_t i = 0; i < query->column_count; i++) {
    REQUIRE(query->columns[i].declared);
    for (uint32_t j = 0; j < i; j++) {
      REQUIRE(pq_name_compare(query->columns[i].name, query->columns[j].name) != 0);
    }
  }
}

bool fuzz_plan(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  pq_query *query = NULL;
  pq_error error = {0};
  bool is_sound = fuzz_succeeded(pq_query_compile(text, host(), &query, &error), &error);
  if (is_sound) {
    check_plan(query);
    check_columns(query, text);
  }
  pq_query_free(query);
  free(text);
  return is_sound;
}
