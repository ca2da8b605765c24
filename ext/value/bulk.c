/* Walking a value from the top costs a mispredicted branch for each list in it. Here the leaves
 * come first instead: all the slots of a node are written side by side, each followed by a comma,
 * so that a list above them is one copy between brackets, whatever its length. */
#include "value/bulk.h"

#include "value/json.h"

enum {
  STRIDE = 64,    /* bytes copied at a time */
  PUNCTUATION = 5 /* the most that a slot adds to its children's text: `null,` */
};

/* The text is copied once for each level. */
enum { MOST_LEVELS = 8 };

static bool suits(const pq_shape *shape, unsigned level) {
  if (shape->kind == PQ_SHAPE_CELL) return true;
  if (level == MOST_LEVELS || (shape->kind != PQ_SHAPE_LIST && shape->kind != PQ_SHAPE_STRUCT))
    return false;
  for (uint32_t i = 0; i < shape->child_count; i++) {
    if (!suits(&shape->children[i], level + 1)) return false;
  }
  return shape->child_count > 0;
}

bool pq_bulk_suits(const pq_shape *shape) { return suits(shape, 0); }

static bool never_grow(pq_json *json, size_t size) {
  (void)json, (void)size;
  return false;
}

static uint32_t *take_starts(pq_json *json, size_t count) {
  if (!pq_json_room(json, (count + 1) * sizeof(uint32_t))) return NULL;
  uint32_t *starts = (void *)(json->at + (0 - pq_json_size(json)) % sizeof(uint32_t));
  json->at = (char *)(starts + count);
  return starts;
}

/* Room for text that is made by copy(), which reads and writes up to a stride too far. */
static char *start_copies(pq_json *json, size_t size) {
  return pq_json_room(json, STRIDE + size + STRIDE) ? json->at + STRIDE : NULL;
}

static inline void copy(char *out, const char *in, size_t size, size_t stride) {
  size_t done = 0;
  do {
    memcpy(out + done, in + done, stride);
    done += stride;
  } while (done < size);
}

static bool write_slots(pq_json *json, const pq_shape *shape, size_t first, size_t count,
                        uint32_t *starts);

static bool write_lists(pq_json *json, const pq_shape *shape, size_t first, size_t count,
                        uint32_t *starts) {
  const uint32_t *offsets = shape->offsets + first;
  uint32_t base = offsets[0];
  size_t item_count = offsets[count] - base;
  uint32_t *items = take_starts(json, item_count + 1);
  if (!items || !write_slots(json, shape->children, base, item_count, items)) return false;
  char *out = start_copies(json, items[item_count] - items[0] + count * PUNCTUATION);
  if (!out) return false;

  const char *text = json->start;
  const uint8_t *validity = shape->validity;
  uint32_t from = items[0];
  for (size_t i = 0; i < count; i++) {
    uint32_t to = items[offsets[i + 1] - base], size = to - from;
    starts[i] = (uint32_t)(out - text);
    if (pq_bit_is_set(validity, first + i)) {
      *out = '[';
      copy(out + 1, text + from, size, STRIDE);
      out = mempcpy(out + size + (size == 0), "],", 2);
    } else {
      out = mempcpy(out, "null,", 5);
    }
    from = to;
  }
  starts[count] = (uint32_t)(out - text);
  json->at = out;
  return true;
}

static bool write_structs(pq_json *json, const pq_shape *shape, size_t first, size_t count,
                          uint32_t *starts) {
  const pq_shape *fields = shape->children, *fields_end = fields + shape->child_count;
  uint32_t *items = take_starts(json, (count + 1) * shape->child_count), *item = items;
  if (!items) return false;
  size_t room = count * PUNCTUATION;
  for (const pq_shape *field = fields; field < fields_end; field++, item += count + 1) {
    if (!write_slots(json, field, first, count, item)) return false;
    room += count * field->label_size + item[count] - item[0];
  }
  char *out = start_copies(json, room);
  if (!out) return false;

  const char *text = json->start;
  for (size_t i = 0; i < count; i++) {
    starts[i] = (uint32_t)(out - text);
    if (!pq_bit_is_set(shape->validity, first + i)) {
      out = mempcpy(out, "null,", 5);
      continue;
    }
    *out++ = '{';
    item = items + i;
    for (const pq_shape *field = fields; field < fields_end; field++, item += count + 1) {
      size_t label_size = field->label_size, from = item[0], size = item[1] - from;
      copy(out, field->label, label_size, PQ_LABEL_PADDING);
      copy(out + label_size, text + from, size, STRIDE);
      out += label_size + size;
    }
    out = mempcpy(out - 1, "},", 2);
  }
  starts[count] = (uint32_t)(out - text);
  json->at = out;
  return true;
}

static bool write_slots(pq_json *json, const pq_shape *shape, size_t first, size_t count,
                        uint32_t *starts) {
  if (shape->kind == PQ_SHAPE_LIST) return write_lists(json, shape, first, count, starts);
  if (shape->kind == PQ_SHAPE_STRUCT) return write_structs(json, shape, first, count, starts);
  return pq_json_items(json, &shape->rule, shape->array, first, count, starts);
}

bool pq_bulk_write(pq_bulk *bulk, const pq_shape *shape, size_t first, size_t end) {
  pq_error unheard;
  pq_json json = {.start = bulk->text,
                  .at = bulk->text,
                  .end = bulk->text + PQ_BULK_SIZE,
                  .limit = PQ_BULK_SIZE,
                  .grow = never_grow,
                  .error = &unheard};
  uint32_t *starts = take_starts(&json, end - first + 1);
  if (!starts || !write_slots(&json, shape, first, end - first, starts)) return false;
  bulk->starts = starts;
  bulk->used = pq_json_size(&json);
  return true;
}
