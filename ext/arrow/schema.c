/* Fields and metadata in the forms of Arrow's C data interface. Metadata is a 32-bit count of
 * pairs, then each key and value after its 32-bit size. */
#include "arrow/field.h"
#include "base/memory.h"
#include "parquet_gpu.h"
#include "value/utf8.h"

static void release_schema(struct ArrowSchema *schema) {
  for (int64_t i = 0; i < schema->n_children; i++) {
    struct ArrowSchema *child = schema->children[i];
    if (child->release) child->release(child);
  }
  pq_free(schema->private_data);
  schema->release = NULL;
}

static const char *append(char **at, const void *bytes, size_t size) {
  char *start = *at;
  if (size > 0) memcpy(start, bytes, size);
  *at += size;
  return start;
}

/* One block holds the children's structs, the pointers to them, the metadata and the two texts. */
pq_status pq_field_export(const pq_arrow_field *field, struct ArrowSchema *out, pq_error *error) {
  const char *name = field->name ? field->name : ""; /* a Hive key need not be UTF-8 */
  size_t count = field->child_count, given_size = strlen(name) + 1;
  size_t name_size = pq_utf8_mend((const uint8_t *)name, given_size, NULL);
  size_t format_size = strlen(field->format) + 1;
  size_t children_size = count * (sizeof(struct ArrowSchema) + sizeof(struct ArrowSchema *));
  char *block = pq_calloc(children_size + field->metadata.size + format_size + name_size, 1);
  *out = (struct ArrowSchema){0};
  if (!block) return pq_no_memory(error);

  struct ArrowSchema *children = (void *)block;
  char *at = block + children_size;
  if (field->metadata.size > 0) {
    out->metadata = append(&at, field->metadata.data, field->metadata.size);
  }
  out->format = append(&at, field->format, format_size);
  pq_utf8_mend((const uint8_t *)name, given_size, (uint8_t *)at);
  out->name = at;
  out->flags = (field->is_nullable ? ARROW_FLAG_NULLABLE : 0) |
               (field->has_sorted_keys ? ARROW_FLAG_MAP_KEYS_SORTED : 0);
  out->children = count > 0 ? (struct ArrowSchema **)(void *)(children + count) : NULL;
  out->private_data = block;
  out->release = release_schema;
  for (size_t i = 0; i < count; i++) {
    pq_status status = pq_field_export(&field->children[i], &children[i], error);
    if (status != PQ_OK) {
      release_schema(out);
      return status;
    }
    out->children[out->n_children++] = &children[i];
  }
  return PQ_OK;
}

static void append_size(char **at, size_t size) {
  int32_t number = (int32_t)size;
  append(at, &number, sizeof number);
}

pq_status pq_metadata_encode(const pq_key_value *pairs, size_t count, pq_arena *arena,
                             pq_bytes *out, pq_error *error) {
  *out = (pq_bytes){0};
  if (count == 0) return PQ_OK;
  size_t size = sizeof(int32_t) * (1 + 2 * count);
  for (size_t i = 0; i < count; i++) size += pairs[i].key.size + pairs[i].value.size;
  char *at = pq_arena_alloc(arena, size, 1);
  if (!at) return pq_no_memory(error);
  *out = (pq_bytes){(const uint8_t *)at, size};
  append_size(&at, count);
  for (size_t i = 0; i < count; i++) {
    append_size(&at, pairs[i].key.size);
    append(&at, pairs[i].key.data, pairs[i].key.size);
    append_size(&at, pairs[i].value.size);
    append(&at, pairs[i].value.data, pairs[i].value.size);
  }
  return PQ_OK;
}

static pq_bytes take_sized(const uint8_t **at) {
  int32_t size = 0;
  memcpy(&size, *at, sizeof size);
  pq_bytes taken = {*at + sizeof size, (size_t)size};
  *at = taken.data + taken.size;
  return taken;
}

pq_bytes pq_metadata_find(pq_bytes metadata, const char *key) {
  if (metadata.size == 0) return metadata;
  for (const uint8_t *at = metadata.data + sizeof(int32_t); at < metadata.data + metadata.size;) {
    bool is_wanted = pq_bytes_spell(take_sized(&at), key);
    pq_bytes value = take_sized(&at);
    if (is_wanted) return value;
  }
  return (pq_bytes){0};
}

pq_status pq_metadata_of_file(const pq_file *file, pq_arena *arena, pq_bytes *out,
                              pq_error *error) {
  pq_key_value *pairs = pq_calloc(file->key_value_count, sizeof *pairs);
  if (!pairs) return pq_no_memory(error);
  size_t count = 0;
  for (uint32_t i = 0; i < file->key_value_count; i++) {
    const pq_key_value *pair = &file->key_values[i];
    if (!pq_bytes_spell(pair->key, PQ_STORED_SCHEMA_KEY)) pairs[count++] = *pair;
  }
  pq_status status = pq_metadata_encode(pairs, count, arena, out, error);
  pq_free(pairs);
  return status;
}
