/* What parquet_gpu_config() reads and sets. Each connection has its own. */
#ifndef PQ_CATALOG_SETTINGS_H
#define PQ_CATALOG_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "io/roots.h"

typedef enum pq_device { PQ_DEVICE_AUTO, PQ_DEVICE_GPU, PQ_DEVICE_CPU } pq_device;

/* The least that either memory budget may be set to. */
#define PQ_MIN_BUDGET ((uint64_t)1 << 20)
#define PQ_AUTO_SIZE ((uint64_t)1 << 51) /* more than any that can be set */
enum { PQ_MAX_THREADS = 256 };

typedef struct pq_settings {
  pq_device device;
  int gpu;              /* the CUDA device's index */
  unsigned threads;     /* 1 to PQ_MAX_THREADS; by default the cores that the process may use */
  uint64_t host_memory; /* bytes; by default a quarter of the machine's */
  uint64_t gpu_memory;  /* bytes, or PQ_AUTO_SIZE */
  uint64_t cache;       /* likewise; 0 for none */
  bool progress;
  pq_roots roots;               /* a copy of the settings only borrows them */
  struct pq_manifest *manifest; /* NULL but in a sharded statement; borrowed */
} pq_settings;

/* The defaults, changed by PARQUET_GPU_<NAME> in the environment. Nothing is left to free after a
 * failure. */
pq_status pq_settings_init(pq_settings *settings, pq_error *error);
void pq_settings_free(pq_settings *settings);

/* The budget on a GPU that had this many bytes free when it started. */
uint64_t pq_settings_gpu_budget(const pq_settings *settings, uint64_t free_memory);

/* The most that each side of the cache may hold. */
uint64_t pq_settings_gpu_cache(const pq_settings *settings, uint64_t gpu_budget);
uint64_t pq_settings_host_cache(const pq_settings *settings);

/* The setting called `name`, in any letter case, as a number below pq_setting_count(). */
pq_status pq_setting_find(const char *name, size_t *setting, pq_error *error);

size_t pq_setting_count(void);
const char *pq_setting_name(size_t setting);

typedef struct pq_setting_value {
  const char *text; /* "" if it is not set, or NULL if the value is `number` */
  int64_t number;
} pq_setting_value;

pq_setting_value pq_setting_get(const pq_settings *settings, size_t setting);

/* Set it from text such as "gpu", "8" or "512MB". A failure changes nothing. */
pq_status pq_setting_set(pq_settings *settings, size_t setting, const char *text, pq_error *error);

/* Readers of the values that options share with settings. `name` is for the message. */
pq_status pq_parse_device(const char *name, const char *text, pq_device *out, pq_error *error);
pq_status pq_parse_switch(const char *name, const char *text, bool *out, pq_error *error);

/* *out becomes the place of `text` among `choices`, a list that ends with NULL. */
pq_status pq_parse_choice(const char *name, const char *text, const char *const *choices, int *out,
                          pq_error *error);

/* A hint to add to a message that quotes `text`, where a wrong text could look right to the eye.
 * Often "". */
const char *pq_typing_hint(const char *text);

#endif
