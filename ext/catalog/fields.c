#include "catalog/fields.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sql/token.h"

enum {
  NUMBER_SIZE = 12,    /* "_", a uint32_t and a NUL */
  LONGEST_PATH = 1024, /* a leaf with a longer path gets no name */
  /* The most bytes for all paths, each of which repeats its groups' names; later leaves get no
   * name. */
  PATHS_SIZE = 32 << 20,
};

static const pq_named_field *field_at(const void *item) {
  return *(const pq_named_field *const *)item;
}

static bool is_spelt_as_stored(const pq_named_field *field) {
  return field->spelling == field->node->name;
}

static bool is_inner(const pq_named_field *field) { return field->owner != NULL; }

static int order_names(const void *a, const void *b) {
  return pq_name_compare(field_at(a)->name, field_at(b)->name);
}

/* Sort by name. Among fields with equal names, the one that keeps the name comes first. */
static int order_claims(const void *a, const void *b) {
  int order = order_names(a, b);
  if (order == 0) order = is_inner(field_at(a)) - is_inner(field_at(b));
  if (order == 0 && !is_inner(field_at(a)))
    order = is_spelt_as_stored(field_at(b)) - is_spelt_as_stored(field_at(a));
  return order ? order : (field_at(a) > field_at(b)) - (field_at(a) < field_at(b));
}

static int compare_spellings(const pq_named_field *left, const pq_named_field *right) {
  int order = is_inner(left) - is_inner(right);
  return order ? order : strcmp(left->spelling, right->spelling);
}

static int order_spellings(const void *a, const void *b) {
  const pq_named_field *left = field_at(a), *right = field_at(b);
  int order = compare_spellings(left, right);
  return order ? order
               : (left->occurrence > right->occurrence) - (left->occurrence < right->occurrence);
}

static const pq_named_field *search(const pq_named_field *key, pq_named_field *const *sorted,
                                    uint32_t count, int (*order)(const void *, const void *)) {
  const void *found =
      bsearch((const void *)&key, (const void *)sorted, count, sizeof(void *), order);
  return found ? field_at(found) : NULL;
}

const pq_named_field *pq_fields_find_name(const pq_fields *fields, const char *name) {
  return search(&(pq_named_field){.name = name}, fields->by_name, fields->count, order_names);
}

const pq_named_field *pq_fields_find_spelling(const pq_fields *fields, const char *spelling,
                                              uint32_t occurrence, bool is_inner) {
  pq_named_field key = {
      .spelling = spelling, .occurrence = occurrence, .owner = is_inner ? fields->items : NULL};
  return search(&key, fields->by_spelling, fields->count, order_spellings);
}

static const char *spell(const pq_node *node, uint32_t index, pq_arena *arena) {
  if (node->name_size == 0) {
    char text[sizeof "column" + NUMBER_SIZE];
    return pq_arena_text(arena, text, (size_t)snprintf(text, sizeof text, "column%u", index));
  }
  if (strlen(node->name) == node->name_size) return node->name;
  char *copy = pq_arena_text(arena, node->name, node->name_size);
  for (uint32_t i = 0; copy && i < node->name_size; i++) {
    if (copy[i] == '\0') copy[i] = '_';
  }
  return copy;
}

/* On entry each occurrence is the field's place in the file. */
static void count_occurrences(pq_fields *fields) {
  pq_named_field **sorted = fields->by_spelling;
  qsort((void *)sorted, fields->count, sizeof(void *), order_spellings);
  for (uint32_t i = 0; i < fields->count; i++) {
    bool again = i > 0 && compare_spellings(sorted[i - 1], sorted[i]) == 0;
    sorted[i]->occurrence = again ? sorted[i - 1]->occurrence + 1 : 0;
  }
}

/* Make duplicate names unique with a numeric suffix, skipping names that other fields already have.
 * Two suffixed names cannot collide, since they would need the same stem, and a stem's numbers only
 * rise. */
static bool add_suffixes(pq_fields *fields) {
  pq_named_field **sorted = fields->by_name;
  qsort((void *)sorted, fields->count, sizeof(void *), order_claims);

  char **renamed = NULL; /* kept aside, since the search needs the list as it was sorted */
  uint32_t number = 0;
  for (uint32_t i = 1; i < fields->count; i++) {
    if (pq_name_compare(sorted[i - 1]->name, sorted[i]->name) != 0) {
      number = 0;
      continue;
    }
    if (!renamed) {
      renamed = (char **)pq_arena_alloc(&fields->arena, fields->count, sizeof *renamed);
      if (!renamed) return false;
      memset((void *)renamed, 0, fields->count * sizeof *renamed);
    }
    size_t size = strlen(sorted[i]->name) + NUMBER_SIZE;
    renamed[i] = pq_arena_alloc(&fields->arena, size, 1);
    if (!renamed[i]) return false;
    do {
      (void)snprintf(renamed[i], size, "%s_%u", sorted[i]->name, ++number);
    } while (pq_fields_find_name(fields, renamed[i]));
  }
  if (!renamed) return true;

  for (uint32_t i = 1; i < fields->count; i++) {
    if (renamed[i]) sorted[i]->name = renamed[i];
  }
  qsort((void *)sorted, fields->count, sizeof(void *), order_names);
  return true;
}

static void add_field(pq_fields *fields, pq_named_field field) {
  uint32_t place = fields->count++;
  field.occurrence = place;
  fields->items[place] = field;
  fields->by_spelling[place] = fields->by_name[place] = &fields->items[place];
}

static bool is_struct(const pq_node *node) {
  return !node->is_leaf && node->repetition != PQ_REPEATED &&
         node->logical.kind != PQ_LOGICAL_VARIANT;
}

static const char *join(const char *head, const char *tail, pq_arena *arena) {
  size_t size = strlen(head) + strlen(tail) + 1;
  char *text = pq_arena_alloc(arena, size, 1);
  if (text) (void)snprintf(text, size, "%s%s", head, tail);
  return text;
}

/* The leaves of one top-level field. */
typedef struct leaf_lister {
  pq_fields *fields;
  const pq_named_field *owner;
  size_t paths_size;
  char path[LONGEST_PATH + 1]; /* below the owner, each name after a dot */
} leaf_lister;

static bool add_leaves(leaf_lister *self, const pq_node *group, size_t length) {
  pq_arena *arena = &self->fields->arena;
  const pq_named_field *owner = self->owner;
  size_t owner_size = strnlen(owner->name, LONGEST_PATH);
  uint32_t index = 0;
  for (const pq_node *node = group->first_child; node; node = node->next_sibling, index++) {
    if (node->is_leaf ? node->repetition == PQ_REPEATED : !is_struct(node)) continue;
    const char *name = spell(node, index, arena);
    if (!name) return false;
    size_t end = length + 1 + strlen(name);
    if (owner_size + end > LONGEST_PATH || self->paths_size > PATHS_SIZE) continue;
    (void)snprintf(self->path + length, sizeof self->path - length, ".%s", name);
    if (!node->is_leaf) {
      if (!add_leaves(self, node, end)) return false;
      continue;
    }
    self->paths_size += owner_size + end;
    pq_named_field leaf = {.node = node, .owner = owner};
    leaf.name = leaf.spelling = join(owner->spelling, self->path, arena);
    if (owner->name != owner->spelling) leaf.name = join(owner->name, self->path, arena);
    if (!leaf.name || !leaf.spelling) return false;
    add_field(self->fields, leaf);
  }
  return true;
}

/* The top-level fields are named first, so that the leaves of structs cannot affect their names. */
pq_status pq_fields_make(const pq_schema *schema, pq_fields *out, pq_error *error) {
  *out = (pq_fields){.top_count = schema->nodes[0].child_count};
  size_t most = schema->node_count - 1;
  out->items = pq_arena_alloc(&out->arena, most, sizeof *out->items);
  out->by_spelling = (pq_named_field **)pq_arena_alloc(&out->arena, most, sizeof(void *));
  out->by_name = (pq_named_field **)pq_arena_alloc(&out->arena, most, sizeof(void *));
  if (!out->items || !out->by_spelling || !out->by_name) return pq_no_memory(error);

  for (const pq_node *node = schema->nodes[0].first_child; node; node = node->next_sibling) {
    const char *spelling = spell(node, out->count, &out->arena);
    if (!spelling) return pq_no_memory(error);
    add_field(out, (pq_named_field){.node = node, .spelling = spelling, .name = spelling});
  }
  bool ok = add_suffixes(out);
  leaf_lister lister = {.fields = out};
  for (uint32_t i = 0; ok && i < out->top_count; i++) {
    lister.owner = &out->items[i];
    if (is_struct(lister.owner->node)) ok = add_leaves(&lister, lister.owner->node, 0);
  }
  if (ok && out->count > out->top_count) ok = add_suffixes(out);
  count_occurrences(out);
  return ok ? PQ_OK : pq_no_memory(error);
}

void pq_fields_free(pq_fields *fields) { pq_arena_free(&fields->arena); }
