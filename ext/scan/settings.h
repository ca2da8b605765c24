/* What parquet_gpu_config() reads and sets. Each connection has its own. */
#ifndef PQ_SCAN_SETTINGS_H
#define PQ_SCAN_SETTINGS_H

#include <stdint.h>

#include "base/error.h"

typedef enum pq_device { PQ_DEVICE_AUTO, PQ_DEVICE_GPU, PQ_DEVICE_CPU } pq_device;

/* The least that either memory budget may be set to. */
#define PQ_MIN_BUDGET ((uint64_t)1 << 20)
enum { PQ_MAX_THREADS = 256 };

typedef struct pq_settings {
  pq_device device;
  int gpu;              /* the CUDA device's index */
  unsigned threads;     /* 1 to PQ_MAX_THREADS; by default the cores that the process may use */
  uint64_t host_memory; /* bytes; 1 GiB by default */
  uint64_t gpu_memory;  /* bytes; 8 GiB by default; never more than half of what was free is used */
} pq_settings;

/* The defaults, changed by PARQUET_GPU_<NAME> in the environment. */
pq_status pq_settings_init(pq_settings *settings, pq_error *error);

#endif
