#include "arrow/tree.h"

#include "backend.h"
#include "base/memory.h"
#include "scan/runtime.h"

pq_backing *pq_backing_create(void) {
  pq_backing *backing = pq_calloc(1, sizeof *backing);
  if (!backing) return NULL;
  atomic_init(&backing->references, 1);
  backing->fork_count = pq_fork_count();
  return backing;
}

/* Give the buffers back to their pools. A forked child must not free CUDA's memory. */
static void give_back(const pq_backing *backing) {
  bool is_on_gpu = backing->event != NULL;
  if (is_on_gpu && backing->fork_count != pq_fork_count()) return;
  if (is_on_gpu) pq_gpu_event_destroy(backing->gpu, backing->event);
  pq_runtime_hold();
  for (size_t i = 0; i < PQ_COUNT(backing->buffers); i++) {
    if (!backing->buffers[i].data) continue;
    pq_buffer_adopt(is_on_gpu ? PQ_GPU_POOL : PQ_HOST_POOL, backing->limit, &backing->buffers[i]);
    pq_runtime_linger();
  }
  pq_runtime_release();
}

void pq_backing_release(pq_backing *backing) {
  if (!backing || atomic_fetch_sub(&backing->references, 1) > 1) return;
  give_back(backing);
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

pq_backing *pq_tree_backing(const struct ArrowArray *array) {
  return ((const parts *)array->private_data)->backing;
}
