/*   SELECT url_decode('a%20b'), url_decode('a+b%FF', 'form,replace'), url_encode('a b');
 *
 * An argument that equals a cursor's current cell is answered from that column's decoded copy,
 * which the scan makes in bulk. Any other is decoded here. */
#include "sqlite/functions/url_functions.h"

#include <string.h>

#include "base/memory.h"
#include "cpu/url.h"
#include "sqlite/functions/own_functions.h"
#include "sqlite/vtab/cursor.h"
#include "value/utf8.h"

typedef struct url_flags {
  pq_url_mode mode;
  bool replaces;
} url_flags;

/* Room for a result, which is on the stack if it is short. */
typedef struct buffer {
  uint8_t *bytes;
  size_t room;
  uint8_t local[8192];
} buffer;

/* Those of these routines that give false have set the result. */

static bool take_buffer(sqlite3_context *context, size_t size, buffer *out) {
  out->room = PQ_MAX(size, sizeof out->local);
  out->bytes = size <= sizeof out->local ? out->local : pq_malloc(size);
  if (!out->bytes) sqlite3_result_error_nomem(context);
  return out->bytes != NULL;
}

static bool fits_limit(sqlite3_context *context, size_t size) {
  if (size <= (size_t)sqlite3_limit(sqlite3_context_db_handle(context), SQLITE_LIMIT_LENGTH, -1)) {
    return true;
  }
  sqlite3_result_error_toobig(context);
  return false;
}

static void set_result(sqlite3_context *context, bool is_blob, pq_string string,
                       sqlite3_destructor_type destructor) {
  if (is_blob) {
    sqlite3_result_blob(context, string.bytes, (int)string.size, destructor);
  } else {
    sqlite3_result_text(context, (const char *)string.bytes, (int)string.size, destructor);
  }
}

static void give_buffer(sqlite3_context *context, bool is_blob, buffer *result, size_t size) {
  set_result(context, is_blob, (pq_string){result->bytes, size},
             result->bytes == result->local ? SQLITE_TRANSIENT : pq_free);
}

/* A blob's bytes, or anything else's text in UTF-8. Where text is in UTF-8 already it is read as a
 * blob, since SQLite would copy it to add a NUL. */
static bool read_argument(sqlite3_context *context, sqlite3_value *value, int type, bool is_utf8,
                          pq_string *out) {
  if (type == SQLITE_NULL) return false;
  bool is_ready = type == SQLITE_BLOB || (type == SQLITE_TEXT && is_utf8);
  const uint8_t *bytes = is_ready ? NULL : sqlite3_value_text(value);
  out->size = (size_t)sqlite3_value_bytes(value);
  if (is_ready) bytes = out->size > 0 ? sqlite3_value_blob(value) : (const void *)"";
  if (!bytes) sqlite3_result_error_nomem(context);
  out->bytes = bytes;
  return bytes != NULL;
}

static bool is_word(const char *text, size_t size, const char *word) {
  return size == strlen(word) && sqlite3_strnicmp(text, word, (int)size) == 0;
}

static bool read_flags(sqlite3_context *context, sqlite3_value *value, url_flags *out) {
  if (sqlite3_value_type(value) == SQLITE_NULL) return false;
  const char *text = (const char *)sqlite3_value_text(value);
  if (!text) {
    sqlite3_result_error_nomem(context);
    return false;
  }
  for (const char *end = text + sqlite3_value_bytes(value); text < end; text++) {
    text += strspn(text, " ");
    const char *word = text;
    while (text < end && *text != ',') text++;
    size_t size = (size_t)(text - word);
    while (size > 0 && word[size - 1] == ' ') size--;
    if (is_word(word, size, "form")) {
      out->mode = PQ_URL_FORM;
    } else if (is_word(word, size, "replace")) {
      out->replaces = true;
    } else if (size > 0) {
      pq_error error;
      pq_error_set(&error, "url_decode: unknown flag \"%.*s\": the flags are form and replace",
                   pq_shown_size(word, size, 80), word);
      sqlite3_result_error(context, error.message, -1);
      return false;
    }
  }
  return true;
}

static void give_mended(sqlite3_context *context, bool is_blob, pq_string broken) {
  size_t size = pq_utf8_mend(broken.bytes, broken.size, NULL);
  buffer result;
  if (!fits_limit(context, size) || !take_buffer(context, size, &result)) return;
  give_buffer(context, is_blob, &result, pq_utf8_mend(broken.bytes, broken.size, result.bytes));
}

static void decode(sqlite3_context *context, int count, sqlite3_value **arguments, bool is_utf8) {
  const pq_own_function *own = sqlite3_user_data(context);
  int type = sqlite3_value_type(arguments[0]);
  bool is_blob = type == SQLITE_BLOB;
  url_flags flags = {.mode = PQ_URL_PLAIN};
  pq_string encoded, decoded;
  if (count == 2 && !read_flags(context, arguments[1], &flags)) return;
  if (!read_argument(context, arguments[0], type, is_utf8, &encoded)) return;

  buffer result;
  result.bytes = result.local;
  pq_cursor *cursor =
      pq_cursor_find_decoded(own->connection->cursors, encoded, flags.mode, &decoded);
  if (!cursor) {
    if (!take_buffer(context, encoded.size, &result)) return;
    decoded.bytes = result.bytes;
    decoded.size =
        pq_url_decode(encoded.bytes, encoded.size, flags.mode, result.bytes, result.room);
  }
  if (flags.replaces && !pq_utf8_is_valid(decoded.bytes, decoded.size)) {
    give_mended(context, is_blob, decoded);
    if (result.bytes != result.local) pq_free(result.bytes);
  } else if (cursor) {
    /* Lent if the cell was: each change between lending and copying costs SQLite a malloc. */
    set_result(context, is_blob, decoded, pq_cursor_lend(cursor, encoded.size));
  } else {
    give_buffer(context, is_blob, &result, decoded.size);
  }
}

static void decode_in_utf8(sqlite3_context *context, int count, sqlite3_value **arguments) {
  decode(context, count, arguments, true);
}

static void decode_in_utf16(sqlite3_context *context, int count, sqlite3_value **arguments) {
  decode(context, count, arguments, false);
}

static bool is_unreserved(uint32_t byte) {
  return byte - '0' < 10 || (byte | 0x20) - 'a' < 26 || byte == '-' || byte == '.' || byte == '_' ||
         byte == '~';
}

static void encode(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  static const uint8_t digits[] = "0123456789ABCDEF";
  pq_string plain;
  if (!read_argument(context, arguments[0], sqlite3_value_type(arguments[0]), false, &plain))
    return;
  size_t size = plain.size;
  for (size_t i = 0; i < plain.size; i++) size += is_unreserved(plain.bytes[i]) ? 0 : 2;
  buffer result;
  if (!fits_limit(context, size) || !take_buffer(context, size, &result)) return;

  uint8_t *out = result.bytes;
  for (size_t i = 0; i < plain.size; i++) {
    uint8_t byte = plain.bytes[i];
    if (is_unreserved(byte)) {
      *out++ = byte;
    } else {
      *out++ = '%';
      *out++ = digits[byte >> 4];
      *out++ = digits[byte & 15];
    }
  }
  give_buffer(context, false, &result, size);
}

/* SQLite picks the routine that was registered for the database's encoding. These names are ours
 * even where the application has them. */
int pq_url_functions_register(pq_connection *connection) {
  static const pq_sql_function functions[] = {
      {"url_decode", 1, .call = decode_in_utf8},
      {"url_decode", 2, .call = decode_in_utf8},
      {"url_decode", 1, decode_in_utf16, .is_utf16 = true},
      {"url_decode", 2, decode_in_utf16, .is_utf16 = true},
      {"url_encode", 1, .call = encode},
  };
  return pq_own_functions_add(connection, &(pq_function_list){0}, functions, PQ_COUNT(functions));
}
