/* The Arrow type of a column, as a tree that also says where its buffers are among the decoded
 * leaves. docs/arrow.md is the specification. */
#ifndef PQ_ARROW_FIELD_H
#define PQ_ARROW_FIELD_H

#include "decode/cast.h"
#include "format/stored_schema.h"
#include "value/value.h"

struct ArrowSchema;

#define PQ_EXTENSION_NAME "ARROW:extension:name"
#define PQ_EXTENSION_METADATA "ARROW:extension:metadata"

typedef enum pq_field_kind {
  PQ_FIELD_NULL, /* Arrow's null type, which has no buffers */
  PQ_FIELD_LEAF,
  PQ_FIELD_STRUCT,
  PQ_FIELD_LIST, /* one child; a map is a list of structs, with another format */
} pq_field_kind;

typedef struct pq_arrow_field {
  pq_field_kind kind;
  const char *name, *format;
  pq_bytes metadata; /* in the C data interface's encoding; empty for none */
  bool is_nullable;
  /* It accepts another file's nulls, even where an extension type forbids it to be nullable. */
  bool takes_nulls;

  /* The leaf whose pq_array has this field's buffers, counted from the column's first. With no leaf
   * under it a field has no buffers there, and both levels are 0: it is then all null if it is
   * nullable, and else a list is all empty. */
  uint32_t leaf;
  uint32_t validity_level; /* its bitmap is pq_array.levels[validity_level - 1]; 0 if it has none */
  uint32_t offsets_level;  /* of a list: likewise */
  pq_cast cast;            /* of a leaf. Of a list, only `width`: that of an offset, 4 or 8 */

  struct pq_arrow_field *children;
  uint32_t child_count;

  bool has_sorted_keys;     /* of a map */
  pq_physical physical;     /* of a leaf */
  int32_t precision, scale; /* of a decimal; else 0 */
} pq_arrow_field;

/* The field of a top-level node, or of a struct's leaf that is not under a list, named as the file
 * names it. All of it is in the arena, and nothing points into the file. `stored` may be NULL. The
 * message of a failure names the column, but not the file. */
pq_status pq_field_make(const pq_node *node, const pq_stored_schema *stored,
                        const pq_mapping *mapping, pq_arena *arena, pq_arrow_field *out,
                        pq_error *error);

/* A nullable column of booleans, 64-bit integers, doubles or strings, which no file stores: a Hive
 * key. */
pq_arrow_field pq_field_of_key(const char *name, pq_physical physical);

/* Make a field and all the fields within it nullable, since other files may have nulls there. A
 * map's keys and entries are left alone, and the parts of Arrow's own extension types stay marked
 * as those types require. */
void pq_field_allow_nulls(pq_arrow_field *field);

/* fit.c: make another file's field come out as the stream's type `wanted`, where no value changes
 * by it: offsets of the other width, a wider integer or decimal, another time zone's name. Names of
 * a struct's fields may differ in letter case and order; field->children are put in the wanted
 * order. A null type fits anything. Otherwise PQ_INVALID, with a message that gives both types. */
pq_status pq_field_fit(pq_arrow_field *field, const pq_arrow_field *wanted, pq_error *error);

/* schema.c: a copy that owns its memory, as each child does, so that one may be moved out. */
pq_status pq_field_export(const pq_arrow_field *field, struct ArrowSchema *out, pq_error *error);

/* schema.c: pairs in the C data interface's encoding, kept in the arena; empty if there is none. */
pq_status pq_metadata_encode(const pq_key_value *pairs, size_t count, pq_arena *arena,
                             pq_bytes *out, pq_error *error);

/* schema.c: the value of a key in that encoding; empty if there is none. */
pq_bytes pq_metadata_find(pq_bytes metadata, const char *key);

/* schema.c: the metadata of the stream's schema: the file's key-value pairs, without the stored
 * schema. It is kept in the arena. */
pq_status pq_metadata_of_file(const pq_file *file, pq_arena *arena, pq_bytes *out, pq_error *error);

#endif
