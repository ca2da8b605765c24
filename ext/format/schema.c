#include "format/schema.h"

#include <string.h>

/* Written from the leaf backwards, so that a long path loses its start. */
const char *pq_node_path(const pq_node *node, char out[static 256]) {
  enum { ELLIPSIS = 3 };
  size_t start = 255;
  bool cut = false;
  out[start] = '\0';
  for (const pq_node *part = node; part->parent && !cut; part = part->parent) {
    size_t left = part->name_size + (part != node); /* with the dot after it */
    for (; left > 0 && start > ELLIPSIS; left--) {
      out[--start] = part->name[left - 1];
      if (out[start] == '\0') out[start] = left > part->name_size ? '.' : '_';
    }
    cut = left > 0;
  }
  if (cut) {
    while ((out[start] & 0xC0) == 0x80) start++; /* not inside a character */
    start -= ELLIPSIS;
    memset(out + start, '.', ELLIPSIS);
  }
  return memmove(out, out + start, 256 - start);
}
