/* What all scans in the process share: threads, buffers kept for reuse, the cache and the GPU. */
#ifndef PQ_SCAN_RUNTIME_H
#define PQ_SCAN_RUNTIME_H

#include <stdbool.h>
#include <stdint.h>

#include "catalog/settings.h"

/* Each connection and Arrow stream holds the runtime while it is open. When the last lets go, kept
 * buffers and the cache are freed. Neither call starts a thread or touches CUDA first. */
void pq_runtime_hold(void);
void pq_runtime_release(void);

/* Hold the runtime for one more second. Between one Arrow stream and the next there is no
 * connection to hold it, and fresh memory costs more than decoding into it. */
void pq_runtime_linger(void);

typedef struct pq_runtime_memory {
  uint64_t host_in_use, host_held; /* bytes in scans' hands; that plus what is kept or cached */
  uint64_t gpu_in_use, gpu_held;
} pq_runtime_memory;

pq_runtime_memory pq_runtime_memory_now(void);

/* Free kept buffers and cached data down to each limit that a change of settings has lowered, as
 * far as scans allow. The other limits are left alone, since other connections may have higher
 * ones. */
void pq_runtime_trim(const pq_settings *before, const pq_settings *after);

/* Free all of them. */
void pq_runtime_clear(void);

#endif
