#include "arrow/tree.h"

#include "backend.h"
#include "base/memory.h"

pq_backing *pq_backing_create(void) {
  pq_backing *backing = pq_calloc(1, sizeof *backing);
  if (!backing) return NULL;
  atomic_init(&backing->references, 1);
  backing->fork_count = pq_fork_count();
  return backing;
}

/* CUDA's memory is not a forked child's to free. */
void pq_backing_release(pq_backing *backing) {
  if (!backing || atomic_fetch_sub(&backing->references, 1) > 1) return;
  bool is_own = backing->fork_count == pq_fork_count();
  for (size_t i = 0; i < PQ_COUNT(backing->buffers); i++) {
    const pq_buffer *buffer = &backing->buffers[i];
    if (buffer->data && (is_own || buffer->allocator == &pq_plain_memory))
      buffer->allocator->release(buffer->allocator, buffer->data);
  }
  if (backing->event && is_own) pq_gpu_event_destroy(backing->gpu, backing->event);
  pq_free(backing);
}

typedef struct parts {
  pq_backing *backing;
  const void *buffers[3];
  struct ArrowArray children[]; /* and then a pointer to each */
} parts;

static void release(struct ArrowArray *array) {
  parts *own = array->private_data;
  for (int64_t i = 0; i < array->n_children; i++) {
    if (own->children[i].release) own->children[i].release(&own->children[i]);
  }
  pq_backing_release(own->backing);
  pq_free(own);
  array->release = NULL;
}

pq_status pq_tree_make(pq_backing *backing, uint32_t length, uint32_t buffer_count,
                       uint32_t child_count, struct ArrowArray *out, pq_error *error) {
  parts *own = pq_calloc(1, sizeof *own + child_count * (sizeof *out + sizeof(void *)));
  if (!own) return pq_no_memory(error);
  own->backing = backing;
  atomic_fetch_add(&backing->references, 1);
  *out =
      (struct ArrowArray){.length = length,
                          .n_buffers = buffer_count,
                          .n_children = child_count,
                          .buffers = own->buffers,
                          .children = (struct ArrowArray **)(void *)(own->children + child_count),
                          .release = release,
                          .private_data = own};
  for (uint32_t i = 0; i < child_count; i++) out->children[i] = &own->children[i];
  return PQ_OK;
}
