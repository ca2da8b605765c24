/* The footer's entry is base64 of an Arrow IPC message: the marker 0xFFFFFFFF (left out by old
 * writers), a 32-bit size, and a FlatBuffer whose root table is a Message that holds a Schema.
 *
 * A FlatBuffer's table starts with the signed distance back to its vtable. That has 16-bit numbers:
 * its own size, the table's, and each slot's place in the table, or 0 if the slot has its default.
 * A string, vector or table in a slot is a 32-bit distance forwards; the first two start with their
 * length. Offsets may share a target, so that a small buffer can spell a huge tree: hence a budget.
 *
 * Every read is checked. The first fault sticks, and all reads after it give zeros. */
#include "format/stored_schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { MESSAGE_HEADER_TYPE = 1, MESSAGE_HEADER = 2, HEADER_IS_SCHEMA = 1, SCHEMA_FIELDS = 1 };
enum { FIELD_NAME, FIELD_TYPE_TYPE = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN, FIELD_PAIRS };
enum { FIELDS_IN_NODE = 2 }; /* a repeated node can be both a list and its element */
enum { BUDGET_FOR_BYTE = 16, LONGEST_ZONE = 255 };

typedef struct match {
  const pq_node *node;
  const pq_stored_field *field;
} match;

struct pq_stored_schema {
  match *matches; /* in the order of the nodes */
  size_t count;
  pq_stored_field root;
};

typedef struct reader {
  const uint8_t *data;
  size_t size;
  size_t bytes_left, fields_left; /* the budget */
  pq_arena *arena;
  bool is_damaged, is_short_of_memory;
} reader;

/* ---- Base64 */

static int base64_digit(uint8_t letter) {
  if (letter >= 'A' && letter <= 'Z') return letter - 'A';
  if (letter >= 'a' && letter <= 'z') return letter - 'a' + 26;
  if (letter >= '0' && letter <= '9') return letter - '0' + 52;
  if (letter == '+') return 62;
  return letter == '/' ? 63 : -1;
}

/* Gives the size, or 0 if the text is not base64. */
static size_t decode_base64(pq_bytes text, uint8_t *out) {
  while (text.size > 0 && text.data[text.size - 1] == '=') text.size--;
  size_t size = 0;
  uint32_t bits = 0, bit_count = 0;
  for (size_t i = 0; i < text.size; i++) {
    int digit = base64_digit(text.data[i]);
    if (digit < 0) return 0;
    bits = (bits & 0xFF) << 6 | (uint32_t)digit;
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      out[size++] = (uint8_t)(bits >> bit_count);
    }
  }
  return size;
}

/* ---- FlatBuffers. A place of 0 stands for something absent: only the root's offset is there. */

static bool require(reader *self, bool truth) {
  if (!truth) self->is_damaged = true;
  return !self->is_damaged;
}

static bool holds(reader *self, uint64_t at, uint64_t size) {
  return require(self, at <= self->size && size <= self->size - at);
}

static bool spend(reader *self, size_t *left, size_t amount) {
  if (!require(self, amount <= *left)) return false;
  *left -= amount;
  return true;
}

static uint32_t load(reader *self, uint64_t at, size_t size) {
  uint32_t number = 0;
  if (holds(self, at, size)) memcpy(&number, self->data + at, size);
  return number;
}

static uint64_t follow(reader *self, uint64_t at) { return at + load(self, at, 4); }

static uint64_t slot_place(reader *self, uint64_t table, unsigned slot) {
  if (!table) return 0;
  uint64_t vtable = table - (uint64_t)(int64_t)(int32_t)load(self, table, 4);
  uint32_t entry = 4 + 2 * slot;
  uint32_t distance = entry + 2 <= load(self, vtable, 2) ? load(self, vtable + entry, 2) : 0;
  return distance ? table + distance : 0;
}

static uint32_t slot_number(reader *self, uint64_t table, unsigned slot, size_t size,
                            uint32_t otherwise) {
  uint64_t at = slot_place(self, table, slot);
  return at ? load(self, at, size) : otherwise;
}

static uint64_t slot_target(reader *self, uint64_t table, unsigned slot) {
  uint64_t at = slot_place(self, table, slot);
  return at ? follow(self, at) : 0;
}

static pq_bytes slot_string(reader *self, uint64_t table, unsigned slot) {
  uint64_t at = slot_target(self, table, slot);
  uint32_t size = at ? load(self, at, 4) : 0;
  if (!at || !holds(self, at + 4, size) || !spend(self, &self->bytes_left, size)) {
    return (pq_bytes){self->data, 0};
  }
  return (pq_bytes){self->data + at + 4, size};
}

static uint32_t vector_length(reader *self, uint64_t vector) {
  uint32_t count = vector ? load(self, vector, 4) : 0;
  return holds(self, vector + 4, (uint64_t)count * 4) ? count : 0;
}

static uint64_t vector_table(reader *self, uint64_t vector, uint32_t index) {
  return follow(self, vector + 4 + (uint64_t)index * 4);
}

static void *allocate(reader *self, size_t count, size_t item_size) {
  void *items = pq_arena_alloc(self->arena, count, item_size);
  if (!items) self->is_damaged = self->is_short_of_memory = true;
  return items;
}

/* ---- Types */

static char letter_at(const char *letters, uint32_t index) {
  return index < strlen(letters) ? letters[index] : '?';
}

static void read_decimal(reader *self, uint64_t type, pq_stored_field *out) {
  static const struct {
    uint32_t bits;
    int32_t digits;
  } sizes[] = {{32, 9}, {64, 18}, {128, 38}, {256, 76}};
  out->precision = (int32_t)slot_number(self, type, 0, 4, 0);
  out->scale = (int32_t)slot_number(self, type, 1, 4, 0);
  uint32_t bits = slot_number(self, type, 2, 4, 128);
  for (size_t i = 0; i < PQ_COUNT(sizes); i++) {
    if (sizes[i].bits == bits && out->precision <= sizes[i].digits) out->width = bits / 8;
  }
  require(self, out->width != 0);
}

static void read_zone(reader *self, uint64_t type, pq_stored_field *out) {
  out->zone = slot_string(self, type, 1);
  require(self, out->zone.size <= LONGEST_ZONE);
  for (size_t i = 0; i < out->zone.size; i++) {
    require(self, out->zone.data[i] >= ' ' && out->zone.data[i] <= '~');
  }
}

static void read_type(reader *self, uint64_t type, pq_stored_field *out) {
  static const char *const plain[] = {
      [PQ_STORED_NULL] = "n",         [PQ_STORED_BINARY] = "z",     [PQ_STORED_UTF8] = "u",
      [PQ_STORED_BOOL] = "b",         [PQ_STORED_LIST] = "+l",      [PQ_STORED_STRUCT] = "+s",
      [PQ_STORED_LARGE_BINARY] = "Z", [PQ_STORED_LARGE_UTF8] = "U", [PQ_STORED_LARGE_LIST] = "+L"};
  static const char units[] = "smun";
  char *format = out->format;
  size_t room = sizeof out->format;
  switch (out->type) {
    case PQ_STORED_INT: {
      uint32_t bytes = slot_number(self, type, 0, 4, 0) / 8;
      format[0] = letter_at(slot_number(self, type, 1, 1, 0) ? "?cs?i???l" : "?CS?I???L", bytes);
      break;
    }
    case PQ_STORED_FLOAT:
      format[0] = letter_at("efg", slot_number(self, type, 0, 2, 0));
      break;
    case PQ_STORED_DECIMAL:
      read_decimal(self, type, out);
      break;
    case PQ_STORED_DATE:
      snprintf(format, room, "td%c", letter_at("Dm", slot_number(self, type, 0, 2, 1)));
      break;
    case PQ_STORED_TIME:
      snprintf(format, room, "tt%c", letter_at(units, slot_number(self, type, 0, 2, 1)));
      break;
    case PQ_STORED_TIMESTAMP:
      snprintf(format, room, "ts%c:", letter_at(units, slot_number(self, type, 0, 2, 0)));
      read_zone(self, type, out);
      break;
    case PQ_STORED_DURATION:
      snprintf(format, room, "tD%c", letter_at(units, slot_number(self, type, 0, 2, 1)));
      require(self, format[2] != '?');
      break;
    case PQ_STORED_FIXED_BINARY:
      snprintf(format, room, "w:%u", slot_number(self, type, 0, 4, 0));
      break;
    case PQ_STORED_MAP:
      snprintf(format, room, "+m");
      out->has_sorted_keys = slot_number(self, type, 0, 1, 0) != 0;
      break;
    default:
      if (out->type < PQ_COUNT(plain) && plain[out->type]) {
        snprintf(format, room, "%s", plain[out->type]);
      }
  }
}

/* ---- Fields */

static void read_pairs(reader *self, uint64_t vector, pq_stored_field *out) {
  uint32_t count = vector_length(self, vector);
  if (count == 0 || !spend(self, &self->bytes_left, count * sizeof *out->pairs)) return;
  out->pairs = allocate(self, count, sizeof *out->pairs);
  if (!out->pairs) return;
  out->pair_count = count;
  for (uint32_t i = 0; i < count; i++) {
    uint64_t pair = vector_table(self, vector, i);
    out->pairs[i].key = slot_string(self, pair, 0);
    out->pairs[i].value = slot_string(self, pair, 1);
  }
}

static void read_children(reader *self, uint64_t vector, unsigned depth, pq_stored_field *out) {
  uint32_t count = vector_length(self, vector);
  if (count == 0 || !require(self, depth < FIELDS_IN_NODE * PQ_MAX_DEPTH)) return;
  if (!spend(self, &self->fields_left, count)) return;
  out->children = allocate(self, count, sizeof *out->children);
  if (!out->children) return;
  out->child_count = count;
  for (uint32_t i = 0; i < count && !self->is_damaged; i++) {
    uint64_t field = vector_table(self, vector, i);
    pq_stored_field *child = &out->children[i];
    *child = (pq_stored_field){.name = slot_string(self, field, FIELD_NAME)};
    if (!slot_place(self, field, FIELD_DICTIONARY)) {
      child->type = (uint8_t)slot_number(self, field, FIELD_TYPE_TYPE, 1, 0);
    }
    read_type(self, slot_target(self, field, FIELD_TYPE), child);
    read_pairs(self, slot_target(self, field, FIELD_PAIRS), child);
    read_children(self, slot_target(self, field, FIELD_CHILDREN), depth + 1, child);
  }
}

static void read_message(reader *self, pq_stored_field *root) {
  size_t start = load(self, 0, 4) == UINT32_MAX ? 8 : 4;
  uint32_t size = load(self, start - 4, 4);
  if (!holds(self, start, size)) return;
  self->data += start;
  self->size = size;
  uint64_t message = follow(self, 0);
  require(self, slot_number(self, message, MESSAGE_HEADER_TYPE, 1, 0) == HEADER_IS_SCHEMA);
  uint64_t schema = slot_target(self, message, MESSAGE_HEADER);
  read_children(self, slot_target(self, schema, SCHEMA_FIELDS), 0, root);
}

/* ---- Matching the file's nodes to the stored schema's fields */

bool pq_stored_field_is_struct_of(const pq_stored_field *stored, const pq_node *group) {
  if (!stored || stored->type != PQ_STORED_STRUCT || stored->child_count != group->child_count) {
    return false;
  }
  const pq_node *node = group->first_child;
  for (uint32_t i = 0; i < stored->child_count; i++, node = node->next_sibling) {
    pq_bytes name = stored->children[i].name;
    if (name.size != node->name_size || memcmp(name.data, node->name, name.size) != 0) return false;
  }
  return true;
}

static void add_matches(pq_stored_schema *schema, const pq_stored_field *stored,
                        const pq_node *group) {
  if (!pq_stored_field_is_struct_of(stored, group)) return;
  const pq_node *node = group->first_child;
  for (uint32_t i = 0; i < stored->child_count; i++, node = node->next_sibling) {
    schema->matches[schema->count++] = (match){node, &stored->children[i]};
    add_matches(schema, &stored->children[i], node);
  }
}

static int order_nodes(const void *a, const void *b) {
  uintptr_t left = (uintptr_t)((const match *)a)->node, right = (uintptr_t)((const match *)b)->node;
  return (left > right) - (left < right);
}

const pq_stored_field *pq_stored_field_of(const pq_stored_schema *schema, const pq_node *node) {
  if (!schema) return NULL;
  match key = {node, NULL};
  const match *found = bsearch(&key, schema->matches, schema->count, sizeof key, order_nodes);
  return found ? found->field : NULL;
}

pq_status pq_stored_schema_read(const pq_file *file, pq_arena *arena, const pq_stored_schema **out,
                                pq_error *error) {
  *out = NULL;
  pq_bytes text = {0};
  for (uint32_t i = 0; i < file->key_value_count && !text.data; i++) {
    const pq_key_value *pair = &file->key_values[i];
    if (pq_bytes_spell(pair->key, PQ_STORED_SCHEMA_KEY)) text = pair->value;
  }
  if (text.size == 0) return PQ_OK;
  uint8_t *bytes = pq_arena_alloc(arena, text.size, 1);
  if (!bytes) return pq_no_memory(error);

  size_t size = decode_base64(text, bytes);
  reader self = {.data = bytes,
                 .size = size,
                 .bytes_left = BUDGET_FOR_BYTE * size,
                 .fields_left = FIELDS_IN_NODE * (size_t)file->schema.node_count,
                 .arena = arena};
  pq_stored_field root = {.type = PQ_STORED_STRUCT};
  read_message(&self, &root);
  if (self.is_short_of_memory) return pq_no_memory(error);
  if (self.is_damaged || !pq_stored_field_is_struct_of(&root, file->schema.nodes)) return PQ_OK;

  pq_stored_schema *schema = pq_arena_alloc(arena, 1, sizeof *schema);
  match *matches = pq_arena_alloc(arena, file->schema.node_count, sizeof *matches);
  if (!schema || !matches) return pq_no_memory(error);
  *schema = (pq_stored_schema){matches, 0, root};
  add_matches(schema, &root, file->schema.nodes);
  *out = schema;
  return PQ_OK;
}

/* ---- Units */

/* The formats of times are "tD" for a duration, "ts" for a timestamp, "tt" for a time of day and
 * "td" for a date, and then a letter for the unit. */
static pq_unit unit_of(const pq_stored_field *field) {
  static const char letters[] = "smun";
  const char *format = field->format;
  const char *letter = format[0] == 't' ? strchr(letters, format[2]) : NULL;
  if (!letter) return (pq_unit){0};
  return (pq_unit){true, format[1] == 's' || format[1] == 'd', (pq_time_unit)(letter - letters)};
}

/* Both schemas have their leaves in the same order. Counts them all, and stores those that fit. */
static void list_units(const pq_stored_field *field, pq_unit *units, size_t room, size_t *count) {
  if (field->child_count == 0 && field->type != PQ_STORED_STRUCT && (*count)++ < room)
    units[*count - 1] = unit_of(field);
  for (uint32_t i = 0; i < field->child_count; i++)
    list_units(&field->children[i], units, room, count);
}

pq_status pq_stored_units(const pq_file *file, pq_arena *arena, const pq_unit **out,
                          pq_error *error) {
  const pq_stored_schema *schema = NULL;
  pq_status status = pq_stored_schema_read(file, arena, &schema, error);
  if (status != PQ_OK) return status;
  size_t room = file->schema.leaf_count, count = 0;
  pq_unit *units = pq_arena_alloc(arena, room, sizeof *units);
  if (!units) return pq_no_memory(error);
  if (schema) list_units(&schema->root, units, room, &count);
  if (count != room) memset(units, 0, room * sizeof *units);
  *out = units;
  return PQ_OK;
}
