#include "sqlite/query/scope.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/references.h"
#include "sqlite/query/schema.h"
#include "sqlite/query/texts.h"
#include "sqlite/query/trust.h"

typedef struct pq_replacement {
  struct pq_replacement *next;
  const char *original, *text;
  size_t original_size;
} pq_replacement;

void pq_scope_free(pq_scope *self) {
  for (size_t i = 0; i < self->source_count; i++) pq_vtab_source_release(self->sources[i]);
  pq_free((void *)self->sources);
}

/* ---- Options */

/* The comma after the option that starts here, or the end. */
static pq_token end_of_option(pq_token at) {
  while (at.kind != PQ_TOKEN_END && !pq_token_is(at, ","))
    at = pq_token_is(at, "(") ? pq_skip_parentheses(at) : pq_token_next(at);
  return at;
}

static bool has_option(const char *options, pq_token name) {
  pq_token at = pq_token_first(options);
  while (at.kind != PQ_TOKEN_END && !pq_token_names_same(at, name))
    at = pq_token_next(end_of_option(at));
  return at.kind != PQ_TOKEN_END;
}

/* NULL if memory is short. */
static const char *add_defaults(const char *options, const char *defaults, pq_arena *arena) {
  if (pq_token_first(options).kind == PQ_TOKEN_END) return defaults;
  sqlite3_str *all = sqlite3_str_new(NULL);
  for (pq_token at = pq_token_first(defaults); at.kind != PQ_TOKEN_END;) {
    pq_token end = end_of_option(at);
    if (!pq_token_is(at, ",") && !has_option(options, at))
      sqlite3_str_appendf(all, "%.*s\n,", (int)(end.text - at.text), at.text);
    at = pq_token_next(end);
  }
  sqlite3_str_appendall(all, options);
  return pq_keep_finished(arena, all);
}

/* ---- Sources */

static pq_vtab_source *find_source(const pq_scope *self, bool is_query, const char *text,
                                   const char *options) {
  for (size_t i = 0; i < self->source_count; i++) {
    pq_vtab_source *source = self->sources[i];
    if ((source->query != NULL) == is_query && strcmp(source->text, text) == 0 &&
        strcmp(source->options, options) == 0) {
      return source;
    }
  }
  return NULL;
}

static pq_status open_source(pq_scope *self, bool is_query, const char *text, const char *options,
                             pq_vtab_source **out, pq_error *error) {
  *out = find_source(self, is_query, text, options);
  if (*out) return PQ_OK;
  if (!pq_grow((void *)&self->sources, &self->source_capacity, self->source_count + 1,
               sizeof(pq_vtab_source *))) {
    return pq_no_memory(error);
  }
  pq_connection *connection = self->connection;
  const char *schema = self->author.is_creating ? NULL : self->author.schema;
  connection->nesting.depth += is_query;
  pq_status status = is_query
                         ? self->open_query(connection, text, options, self->author, out, error)
                         : pq_vtab_source_open(connection, text, options, schema, out, error);
  connection->nesting.depth -= is_query;
  if (status == PQ_OK) self->sources[self->source_count++] = *out;
  return status;
}

static pq_status open_call(pq_scope *self, const pq_mention *call, bool is_query, pq_arena *arena,
                           pq_vtab_source **out, pq_error *error) {
  if (call->argument_count == 0)
    return pq_vtab_refuse_call(&(pq_vtab){.is_query = is_query}, call->name, error);
  const char *text = pq_keep_token(arena, call->arguments[0]);
  const char *options = call->argument_count > 1 ? pq_keep_token(arena, call->arguments[1]) : "";
  if (options) options = add_defaults(options, self->options, arena);
  return text && options ? open_source(self, is_query, text, options, out, error)
                         : pq_no_memory(error);
}

/* A schema that cannot be read has no table. */
static pq_status has_table(const pq_scope *self, const char *name, pq_arena *arena, bool *out,
                           pq_error *error) {
  pq_object object;
  pq_error failure;
  pq_status status =
      pq_schema_find(self->connection, self->author.schema, name, arena, &object, &failure);
  *out = status == PQ_OK && object.kind != PQ_OBJECT_NONE;
  return pq_is_fatal(status) ? pq_fail(error, status, "%s", failure.message) : PQ_OK;
}

bool pq_mention_is_our_call(const pq_mention *mention) {
  return mention->is_call && (pq_token_names(mention->name, "parquet_gpu") ||
                              pq_token_names(mention->name, "parquet_gpu_query"));
}

static bool may_be_path(const pq_mention *mention) {
  return !mention->is_call && mention->schema.kind == PQ_TOKEN_END &&
         pq_token_is_quoted(mention->name);
}

pq_status pq_scope_is_short_form(const pq_scope *self, const pq_mention *mention, bool *out,
                                 pq_error *error) {
  *out = pq_mention_is_our_call(mention);
  if (!may_be_path(mention)) return PQ_OK;
  pq_arena arena = {0};
  const pq_form *form = &self->connection->file_form;
  const char *name = pq_keep_token(&arena, mention->name);
  pq_status status = name ? PQ_OK : pq_no_memory(error);
  if (name && form->claims(form->context, name, mention->name.text[0])) {
    bool is_table = false;
    status = has_table(self, name, &arena, &is_table, error);
    int failure = SQLITE_OK;
    *out = !is_table && pq_binding_may_take(&self->connection->binding, name, &failure);
    if (status == PQ_OK) status = pq_sqlite_failure_status(failure, error);
  }
  pq_arena_free(&arena);
  return status;
}

/* In a query's text, a name in single quotes is a path before it is a table. Any other is a path
 * only by the rule of the short form. */
static pq_status open_path(pq_scope *self, const pq_mention *mention, pq_arena *arena,
                           pq_vtab_source **out, pq_error *error) {
  const char *name = pq_keep_token(arena, mention->name);
  if (!name) return pq_no_memory(error);
  bool is_path = true, is_table = false;
  if (mention->name.kind == PQ_TOKEN_NAME || self->is_prepared) {
    pq_status status = pq_scope_is_short_form(self, mention, &is_path, error);
    if (status != PQ_OK || !is_path) return status;
  }
  pq_status status = open_source(self, false, name, self->options, out, error);
  if (status == PQ_OK || pq_is_fatal(status)) return status;
  pq_status search = has_table(self, name, arena, &is_table, error);
  return search != PQ_OK || is_table ? search : status;
}

pq_status pq_scope_source(pq_scope *self, const pq_mention *mention, pq_vtab_source **out,
                          pq_error *error) {
  *out = NULL;
  pq_arena arena = {0};
  pq_status status = PQ_OK;
  if (pq_mention_is_our_call(mention)) {
    status = open_call(self, mention, pq_token_names(mention->name, "parquet_gpu_query"), &arena,
                       out, error);
  } else if (may_be_path(mention)) {
    status = open_path(self, mention, &arena, out, error);
  }
  pq_arena_free(&arena);
  return status;
}

pq_status pq_scope_slot(pq_scope *self, const pq_mention *mention, pq_vtab_source *source,
                        pq_slots *slots, const pq_slot **out, pq_error *error) {
  return pq_slots_take(slots, self->connection, source, source->query ? "query" : source->text,
                       mention->is_call, out, error);
}

/* ---- The text for SQLite */

static bool is_part(const pq_slots *parts, pq_token name) {
  for (size_t i = 0; parts && i < parts->count; i++) {
    if (pq_token_names(name, parts->items[i]->name)) return true;
  }
  return false;
}

/* `table` is quoted, and `last` is the mention's last token. */
static const char *under_own_name(const char *table, const pq_mention *mention, pq_token last,
                                  pq_arena *arena) {
  if (!table) return NULL;
  if (mention->is_after_in || pq_starts_alias(pq_token_next(last)))
    return pq_keep_format(arena, " %s ", table);
  return pq_keep_format(arena, " %s AS %.*s ", table, (int)mention->name.size, mention->name.text);
}

/* If SQLite saw a common table's scope otherwise than we do, it would look for a table of that
 * name, which nobody has checked. So in a stored text the name gets an ending that no table has. */
static const char *rename_common(const pq_reference *reference, const char *ending,
                                 pq_arena *arena) {
  const pq_mention *mention = &reference->mention;
  const char *name = pq_keep_token(arena, mention->name);
  const char *quoted = name ? pq_keep_format(arena, "\"%w%s\"", name, ending) : NULL;
  if (reference->kind == PQ_REFERS_TO_COMMON && !mention->is_call)
    return under_own_name(quoted, mention, mention->name, arena);
  return quoted ? pq_keep_format(arena, " %s ", quoted) : NULL;
}

/* Leaves out->text NULL if the reference can stay as it is. */
static pq_status replace(pq_scope *self, const pq_reference *reference, pq_slots *slots,
                         pq_arena *arena, pq_resolved *resolved, pq_replacement *out,
                         pq_error *error) {
  const pq_mention *mention = &reference->mention;
  pq_token last = mention->name;
  pq_vtab_source *source = NULL;
  const pq_slot *slot = NULL;
  bool is_table = reference->kind == PQ_REFERS_TO_TABLE;
  pq_status status = is_table ? pq_scope_source(self, mention, &source, error) : PQ_OK;
  if (status == PQ_OK && source) status = pq_scope_slot(self, mention, source, slots, &slot, error);
  resolved->reads_schema |= is_table && (!source || source->query);
  if (status != PQ_OK || (!slot && !self->author.schema)) return status;
  if (slot) {
    if (mention->is_call) last = pq_token_next(mention->arguments[mention->argument_count - 1]);
    out->text = under_own_name(pq_keep_format(arena, "\"%s\"", slot->name), mention, last, arena);
  } else if (is_table) {
    const char *checked = NULL;
    status = pq_trust_check_table(self->connection, self->author.schema, mention, arena, &checked,
                                  error);
    if (status != PQ_OK) return status;
    out->text = pq_keep_format(arena, " %s ", checked);
  } else {
    out->text = rename_common(reference, resolved->ending, arena);
  }
  out->original = mention->schema.kind == PQ_TOKEN_END ? mention->name.text : mention->schema.text;
  out->original_size = (size_t)(last.text + last.size - out->original);
  return out->text ? PQ_OK : pq_no_memory(error);
}

pq_status pq_scope_resolve(pq_scope *self, const char *text, const pq_slots *parts, pq_slots *slots,
                           pq_arena *arena, pq_resolved *out, pq_error *error) {
  *out = (pq_resolved){0};
  if (self->author.schema) {
    sqlite3_uint64 number = 0;
    sqlite3_randomness(sizeof number, &number);
    sqlite3_snprintf(sizeof out->ending, out->ending, " #%016llx", number);
  }
  pq_references references;
  pq_status status = pq_references_find(text, &references, error);
  if (status == PQ_OK && references.may_lack_some && self->author.schema)
    status = pq_fail(error, PQ_TOO_BIG, "a stored query has too many levels of parentheses");
  const char *mark = self->author.schema ? PQ_MARK_STORED : PQ_MARK_OWN;
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendall(sql, mark);
  for (size_t i = 0; status == PQ_OK && i < references.count; i++) {
    if (is_part(parts, references.items[i].mention.name)) continue;
    pq_replacement *each = pq_arena_alloc(arena, 1, sizeof *each);
    if (each) *each = (pq_replacement){.next = out->replacements};
    status = each ? replace(self, &references.items[i], slots, arena, out, each, error)
                  : pq_no_memory(error);
    if (status != PQ_OK || !each->text) continue;
    sqlite3_str_append(sql, text, (int)(each->original - text));
    sqlite3_str_appendall(sql, each->text);
    text = each->original + each->original_size;
    out->replacements = each;
  }
  pq_free(references.items);
  sqlite3_str_appendall(sql, text);
  out->sql = pq_keep_finished(arena, sql);
  if (status != PQ_OK) return status;
  if (!out->sql) return pq_no_memory(error);
  out->select = out->sql + strlen(mark);
  return PQ_OK;
}

/* SQLite cuts the space from the end of a name. */
static size_t match(const pq_replacement *replacement, const char *text) {
  size_t size = strlen(replacement->text) - 1;
  if (strncmp(text, replacement->text, size) != 0) return 0;
  return size + (text[size] == ' ');
}

const char *pq_resolved_restore(const pq_resolved *self, const char *text, pq_arena *arena) {
  if (!text || !strstr(text, " \"")) return pq_keep(arena, text);
  sqlite3_str *out = sqlite3_str_new(NULL);
  while (*text) {
    const pq_replacement *best = NULL;
    size_t longest = 0;
    for (const pq_replacement *at = self->replacements; at && *text == ' '; at = at->next) {
      size_t size = match(at, text);
      if (size > longest) best = at, longest = size;
    }
    sqlite3_str_append(out, best ? best->original : text, best ? (int)best->original_size : 1);
    text += best ? longest : 1;
  }
  return pq_keep_finished(arena, out);
}

void pq_resolved_restore_message(const pq_resolved *self, pq_error *error) {
  size_t size = strlen(self->ending);
  for (char *at = error->message; size > 0 && (at = strstr(at, self->ending)) != NULL;)
    memmove(at, at + size, strlen(at + size) + 1);
}
