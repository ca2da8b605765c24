/* A stream has one schema, and the fields of all its files have to come out as that. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arrow/field.h"
#include "arrow/parameters.h"
#include "base/memory.h"
#include "sql/token.h"

static bool has_format(const pq_arrow_field *field, const char *format) {
  return strcmp(field->format, format) == 0;
}

static bool is_one_of(const pq_arrow_field *field, const char *letters) {
  return field->format[1] == '\0' && strchr(letters, field->format[0]);
}

static bool is_extension(const pq_arrow_field *field, const char *name) {
  return pq_bytes_spell(pq_metadata_find(field->metadata, PQ_EXTENSION_NAME), name);
}

static void allow_nulls(pq_arrow_field *field, bool keeps_mark, bool parts_keep_marks);

/* Two extension types say which of their parts are marked as nullable. */
static void allow_nulls_within(pq_arrow_field *field, bool keep_marks) {
  if (has_format(field, "+m")) {
    pq_arrow_field *pair = field->children->children;
    field->has_sorted_keys = false;
    allow_nulls_within(&pair[0], keep_marks);
    allow_nulls(&pair[1], keep_marks, keep_marks);
    return;
  }
  bool is_variant = is_extension(field, "arrow.parquet.variant");
  keep_marks |= is_extension(field, "arrow.timestamp_with_offset");
  for (uint32_t i = 0; i < field->child_count; i++) {
    bool is_metadata = is_variant && strcmp(field->children[i].name, "metadata") == 0;
    allow_nulls(&field->children[i], keep_marks || is_metadata, keep_marks || is_variant);
  }
}

static void allow_nulls(pq_arrow_field *field, bool keeps_mark, bool parts_keep_marks) {
  field->takes_nulls = true;
  field->is_nullable |= !keeps_mark;
  allow_nulls_within(field, parts_keep_marks);
}

void pq_field_allow_nulls(pq_arrow_field *field) { allow_nulls(field, false, false); }

static bool takes_nulls(const pq_arrow_field *field) {
  return field->is_nullable || field->takes_nulls;
}

/* ---- A type in words, as pyarrow prints it */

typedef struct words {
  char text[400];
  size_t size;
} words;

static bool is_full(const words *out) { return out->size == sizeof out->text - 1; }

PQ_PRINTF(2, 3) static void say(words *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(out->text + out->size, sizeof out->text - out->size, format, arguments);
  va_end(arguments);
  out->size = PQ_MIN(out->size + (size_t)PQ_MAX(size, 0), sizeof out->text - 1);
}

static const char *plain_name(const pq_arrow_field *field) {
  static const char *const names[][2] = {{"n", "null"},
                                         {"b", "bool"},
                                         {"c", "int8"},
                                         {"C", "uint8"},
                                         {"s", "int16"},
                                         {"S", "uint16"},
                                         {"i", "int32"},
                                         {"I", "uint32"},
                                         {"l", "int64"},
                                         {"L", "uint64"},
                                         {"e", "halffloat"},
                                         {"f", "float"},
                                         {"g", "double"},
                                         {"z", "binary"},
                                         {"Z", "large_binary"},
                                         {"u", "string"},
                                         {"U", "large_string"},
                                         {"tdD", "date32"},
                                         {"ttm", "time32[ms]"},
                                         {"ttu", "time64[us]"},
                                         {"ttn", "time64[ns]"},
                                         {"tDs", "duration[s]"},
                                         {"tDm", "duration[ms]"},
                                         {"tDu", "duration[us]"},
                                         {"tDn", "duration[ns]"},
                                         {"+s", "struct"},
                                         {"+l", "list"},
                                         {"+L", "large_list"},
                                         {"+m", "map"}};
  for (size_t i = 0; i < PQ_COUNT(names); i++) {
    if (has_format(field, names[i][0])) return names[i][1];
  }
  return NULL;
}

static void describe(const pq_arrow_field *field, words *out) {
  const char *format = field->format, *name = plain_name(field);
  if (name) {
    say(out, "%s", name);
  } else if (field->precision > 0) {
    say(out, "decimal%u(%d, %d)", field->cast.width * 8, field->precision, field->scale);
  } else if (format[0] == 'w') {
    say(out, "fixed_size_binary[%s]", format + 2);
  } else {
    say(out, "timestamp[%.*ss%s%s]", format[2] != 's', format + 2, format[4] ? ", tz=" : "",
        format + 4);
  }
  if (format[0] != '+') return;
  const pq_arrow_field *group = has_format(field, "+m") ? field->children : field;
  say(out, "<");
  for (uint32_t i = 0; i < group->child_count && !is_full(out); i++) {
    if (i > 0) say(out, ", ");
    if (field->kind == PQ_FIELD_STRUCT) say(out, "%s: ", group->children[i].name);
    describe(&group->children[i], out);
  }
  say(out, ">");
}

static const char *in_words(const pq_arrow_field *field, words *out) {
  describe(field, out);
  if (is_full(out)) {
    out->size -= strlen("...");
    while ((out->text[out->size] & 0xC0) == 0x80) out->size--; /* not inside a character */
    say(out, "...");
  }
  return out->text;
}

/* Not inlined, so that the buffers are not in each frame of the recursion. */
__attribute__((noinline)) static pq_status fail_to_fit(const pq_arrow_field *field,
                                                       const pq_arrow_field *wanted,
                                                       pq_error *error) {
  words has = {0}, needs = {0};
  return pq_fail(error, PQ_INVALID, "its type %s does not fit the stream's %s%s",
                 in_words(field, &has), in_words(wanted, &needs),
                 takes_nulls(wanted) || !field->is_nullable ? "" : " not null");
}

/* ---- Extension types, whose parameters say what the values mean */

static pq_bytes parameters_of(const pq_arrow_field *field) {
  return pq_metadata_find(field->metadata, PQ_EXTENSION_METADATA);
}

static bool says_the_same(pq_bytes a, pq_bytes b) {
  return pq_parameters_hash(a) == pq_parameters_hash(b);
}

static const char *extension_in_words(const pq_arrow_field *field, words *out) {
  enum { MOST_SHOWN = 150 };
  pq_bytes name = pq_metadata_find(field->metadata, PQ_EXTENSION_NAME), rest = parameters_of(field);
  say(out, "%.*s", pq_shown_size(name.data, name.size, MOST_SHOWN), (const char *)name.data);
  if (rest.size > 0)
    say(out, "(%.*s)", pq_shown_size(rest.data, rest.size, MOST_SHOWN), (const char *)rest.data);
  return out->text;
}

/* Two extension types must agree. A field that has none fits an extension type, and the other way
 * round. Not inlined, as above. */
__attribute__((noinline)) static pq_status fit_extension(const pq_arrow_field *field,
                                                         const pq_arrow_field *wanted,
                                                         pq_error *error) {
  pq_bytes own = pq_metadata_find(field->metadata, PQ_EXTENSION_NAME);
  pq_bytes other = pq_metadata_find(wanted->metadata, PQ_EXTENSION_NAME);
  if (own.size == 0 || other.size == 0) return PQ_OK;
  if (says_the_same(own, other) && says_the_same(parameters_of(field), parameters_of(wanted)))
    return PQ_OK;
  words has = {0}, needs = {0};
  return pq_fail(error, PQ_INVALID, "its type %s does not fit the stream's %s",
                 extension_in_words(field, &has), extension_in_words(wanted, &needs));
}

/* ---- Leaves */

static bool resize(pq_arrow_field *field, uint32_t width) {
  uint32_t stored_width = field->physical == PQ_INT32 ? 4 : 8;
  field->cast = (pq_cast){width == stored_width ? PQ_CAST_NONE : PQ_CAST_RESIZE, width, 0};
  return true;
}

/* A uint32 is not widened, since the cast would take its top bit for a sign. */
static bool fit_integer(pq_arrow_field *field, const pq_arrow_field *wanted) {
  bool is_wider = wanted->cast.width > field->cast.width;
  bool holds = is_one_of(field, "CS") ? is_one_of(wanted, "sSiIlL")
                                      : is_one_of(field, "csi") && is_one_of(wanted, "sil");
  if (!is_wider || !holds) return false;
  resize(field, wanted->cast.width);
  if (is_one_of(field, "CS"))
    field->cast.kind = has_format(field, "C") ? PQ_CAST_UINT8 : PQ_CAST_UINT16;
  return true;
}

static bool fit_decimal(pq_arrow_field *field, const pq_arrow_field *wanted) {
  if (wanted->scale != field->scale || wanted->precision < field->precision) return false;
  if (field->cast.kind == PQ_CAST_BIG_ENDIAN) {
    field->cast.width = wanted->cast.width;
    return true;
  }
  return (field->physical == PQ_INT32 || wanted->cast.width >= 8) &&
         resize(field, wanted->cast.width);
}

static bool fit_leaf(pq_arrow_field *field, const pq_arrow_field *wanted) {
  enum { ZONE = 4 }; /* where it starts in a timestamp's format */
  if (has_format(field, wanted->format)) return true;
  if (field->precision > 0) return fit_decimal(field, wanted);
  if (field->cast.kind == PQ_CAST_STRINGS) {
    if (!is_one_of(wanted, is_one_of(field, "uU") ? "uUzZ" : "zZ")) return false;
    field->cast.width = wanted->cast.width;
    return true;
  }
  if (strncmp(field->format, "ts", 2) == 0) {
    return strncmp(field->format, wanted->format, ZONE) == 0 && field->format[ZONE] &&
           wanted->format[ZONE];
  }
  return fit_integer(field, wanted);
}

/* ---- Groups */

typedef struct named {
  const char *name;
  uint32_t place;
} named;

static int order_names(const void *a, const void *b) {
  const named *left = a, *right = b;
  int order = pq_name_compare(left->name, right->name);
  if (order == 0) order = strcmp(left->name, right->name);
  return order ? order : (left->place > right->place) - (left->place < right->place);
}

static void sort_names(const pq_arrow_field *group, named *out) {
  for (uint32_t i = 0; i < group->child_count; i++) out[i] = (named){group->children[i].name, i};
  qsort(out, group->child_count, sizeof *out, order_names);
}

/* For two structs with the same number of fields. */
static pq_status put_in_order(pq_arrow_field *field, const pq_arrow_field *wanted,
                              pq_error *error) {
  size_t count = field->child_count;
  if (count == 0) return PQ_OK;
  named *own = pq_calloc(2 * count, sizeof *own);
  pq_arrow_field *ordered = pq_calloc(count, sizeof *ordered);
  pq_status status = own && ordered ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK) {
    sort_names(field, own);
    sort_names(wanted, own + count);
  }
  for (size_t i = 0; status == PQ_OK && i < count; i++) {
    const named *other = &own[count + i];
    ordered[other->place] = field->children[own[i].place];
    if (pq_name_compare(own[i].name, other->name) != 0) status = fail_to_fit(field, wanted, error);
  }
  if (status == PQ_OK) memcpy(field->children, ordered, count * sizeof *ordered);
  pq_free(own);
  pq_free(ordered);
  return status;
}

static pq_status fit_children(pq_arrow_field *field, const pq_arrow_field *wanted,
                              pq_error *error) {
  for (uint32_t i = 0; i < field->child_count; i++) {
    pq_status status = pq_field_fit(&field->children[i], &wanted->children[i], error);
    if (status == PQ_INVALID) pq_error_prefix(error, "field \"%s\": ", field->children[i].name);
    if (status != PQ_OK) return status;
  }
  return PQ_OK;
}

pq_status pq_field_fit(pq_arrow_field *field, const pq_arrow_field *wanted, pq_error *error) {
  if (field->kind == PQ_FIELD_NULL && takes_nulls(wanted)) return PQ_OK;
  bool is_map = has_format(field, "+m");
  if (field->kind != wanted->kind || field->child_count != wanted->child_count ||
      is_map != has_format(wanted, "+m") || (field->is_nullable && !takes_nulls(wanted)) ||
      (field->kind == PQ_FIELD_LEAF && !fit_leaf(field, wanted))) {
    return fail_to_fit(field, wanted, error);
  }
  pq_status status = fit_extension(field, wanted, error);
  if (status != PQ_OK) return status;
  if (is_map) return fit_children(field->children, wanted->children, error);
  if (field->kind == PQ_FIELD_LIST) field->cast.width = wanted->cast.width;
  if (field->kind == PQ_FIELD_STRUCT) status = put_in_order(field, wanted, error);
  return status == PQ_OK ? fit_children(field, wanted, error) : status;
}
