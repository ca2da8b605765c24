#include "sqlite/query/trust.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/schema.h"
#include "sqlite/query/texts.h"

/* Each of these calls the function of its own name. */
static const char *const OPERATORS[] = {"like",
                                        "glob",
                                        "regexp",
                                        "match",
                                        "->",
                                        "->>",
                                        "current_date",
                                        "current_time",
                                        "current_timestamp",
                                        NULL};

static pq_status check_call(const pq_function_list *functions, bool is_trusted, pq_token token,
                            pq_error *error) {
  char *name = pq_token_value(token);
  if (!name) return pq_no_memory(error);
  pq_status status = PQ_OK;
  for (const pq_listed_function *at = functions->first; at && status == PQ_OK; at = at->next) {
    bool is_safe = !(at->flags & SQLITE_DIRECTONLY) && (is_trusted || at->flags & SQLITE_INNOCUOUS);
    if (!is_safe && pq_name_compare(at->name, name) == 0)
      status = pq_fail(error, PQ_INVALID, "unsafe use of %s()", name);
  }
  pq_free(name);
  return status;
}

static bool trusts_schema(sqlite3 *db) {
  int is_trusted = 0;
  (void)sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, -1, &is_trusted);
  return is_trusted != 0;
}

/* Older SQLite reads 0x1in as a number and a keyword, which these checks would not see. */
static bool may_hide_a_word(pq_token token) {
  return token.kind == PQ_TOKEN_NUMBER && sqlite3_strnicmp(token.text, "0x", 2) == 0 &&
         strspn(token.text + 2, "0123456789abcdefABCDEF_") < token.size - 2;
}

pq_status pq_trust_check_calls(sqlite3 *db, const pq_function_list *functions, const char *sql,
                               pq_error *error) {
  bool is_trusted = trusts_schema(db);
  pq_status status = PQ_OK;
  for (pq_token at = pq_token_first(sql); at.kind != PQ_TOKEN_END && status == PQ_OK;) {
    pq_token next = pq_token_next(at);
    if (at.kind == PQ_TOKEN_PARAMETER)
      return pq_fail(error, PQ_INVALID, "parameters are not allowed in a stored query");
    if (may_hide_a_word(at))
      return pq_fail(error, PQ_INVALID, "unrecognized token: \"%.*s\"", (int)at.size, at.text);
    bool is_name = at.kind == PQ_TOKEN_WORD || pq_token_is_quoted(at);
    if ((is_name && pq_token_is(next, "(")) || pq_token_is_any(at, OPERATORS)) {
      status = functions->first ? check_call(functions, is_trusted, at, error)
                                : pq_fail(error, PQ_INVALID,
                                          "a stored query cannot call functions while PRAGMA "
                                          "function_list is denied");
    }
    at = next;
  }
  return status;
}

static bool names_any(pq_token token, const char *const *names) {
  while (*names && !pq_token_names(token, *names)) names++;
  return *names != NULL;
}

/* SQLite does not say which modules are INNOCUOUS. These of its own are, but FTS3 and FTS4 only in
 * some versions. Ours keep to the rules for stored tables themselves. */
static bool is_harmless(sqlite3 *db, const pq_object *object, pq_token name) {
  static const char *const created[] = {"parquet_gpu", "parquet_gpu_query", "fts5", "rtree",
                                        "rtree_i32",   "geopoly",           NULL};
  static const char *const if_trusted[] = {"fts3", "fts4", NULL};
  static const char *const eponymous[] = {"json_each",  "json_tree",       "jsonb_each",
                                          "jsonb_tree", "generate_series", NULL};
  if (object->kind == PQ_OBJECT_NONE) return names_any(name, eponymous);
  if (object->kind != PQ_OBJECT_VIRTUAL) return true;
  pq_token module = pq_object_module(object);
  return names_any(module, created) || (names_any(module, if_trusted) && trusts_schema(db));
}

pq_status pq_trust_check_table(pq_connection *connection, const char *schema,
                               const pq_mention *mention, pq_arena *arena, const char **out,
                               pq_error *error) {
  const char *name = pq_keep_token(arena, mention->name);
  const char *named_schema =
      mention->schema.kind == PQ_TOKEN_END ? schema : pq_keep_token(arena, mention->schema);
  if (!name || !named_schema) return pq_no_memory(error);
  if (pq_name_compare(named_schema, schema) != 0) {
    return pq_fail(error, PQ_INVALID, "a stored query cannot reference objects in database %s",
                   named_schema);
  }
  pq_object object;
  pq_status status = pq_schema_find(connection, schema, name, arena, &object, error);
  if (status == PQ_DECLINED) {
    pq_error_prefix(error, "unsafe use of ");
    return PQ_INVALID;
  }
  if (status != PQ_OK) return status;
  if (is_harmless(connection->db, &object, mention->name)) {
    *out = object.quoted ? object.quoted : pq_keep_format(arena, "\"%w\".\"%w\"", schema, name);
    return *out ? PQ_OK : pq_no_memory(error);
  }
  if (object.kind == PQ_OBJECT_NONE && !mention->is_call)
    return pq_fail(error, PQ_INVALID, "no such table: %s.%s", schema, name);
  return pq_fail(error, PQ_INVALID, "unsafe use of virtual table \"%s\"", name);
}
