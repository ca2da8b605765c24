#include "catalog/settings.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "sql/token.h"

typedef enum setting_id {
  DEVICE,
  GPU,
  THREADS,
  HOST_MEMORY,
  GPU_MEMORY,
  CACHE,
  PROGRESS,
  ROOTS, /* last, so that no failure can follow its allocation */
  SETTING_COUNT
} setting_id;

static const struct {
  const char *name, *variable;
} known[SETTING_COUNT] = {
    [DEVICE] = {"device", "PARQUET_GPU_DEVICE"},
    [GPU] = {"gpu", "PARQUET_GPU_GPU"},
    [THREADS] = {"threads", "PARQUET_GPU_THREADS"},
    [HOST_MEMORY] = {"host_memory", "PARQUET_GPU_HOST_MEMORY"},
    [GPU_MEMORY] = {"gpu_memory", "PARQUET_GPU_GPU_MEMORY"},
    [CACHE] = {"cache", "PARQUET_GPU_CACHE"},
    [PROGRESS] = {"progress", "PARQUET_GPU_PROGRESS"},
    [ROOTS] = {"roots", "PARQUET_GPU_ROOTS"},
};

static const char *const devices[] = {
    [PQ_DEVICE_AUTO] = "auto", [PQ_DEVICE_GPU] = "gpu", [PQ_DEVICE_CPU] = "cpu", NULL};

enum { MAX_GPU_INDEX = 63, LIST_SIZE = 256 };
#define MAX_BUDGET ((uint64_t)1 << 50)

const char *pq_typing_hint(const char *text) {
  for (; *text; text++) {
    if ((unsigned char)*text >= 0x80) {
      return " (it holds a character outside ASCII, such as a curly quote or a no-break space)";
    }
  }
  return "";
}

/* Whether `text` is this word, ignoring the spaces around it. */
static bool is_word(const char *text, const char *word) {
  pq_token token = pq_token_first(text);
  return token.size == strlen(word) && pq_token_next(token).kind == PQ_TOKEN_END &&
         (pq_token_is(token, word) || strncmp(token.text, word, token.size) == 0);
}

static void append(char list[static LIST_SIZE], const char *separator, const char *word) {
  size_t used = strlen(list);
  (void)snprintf(list + used, LIST_SIZE - used, "%s%s", used ? separator : "", word);
}

static pq_status refuse(const char *name, const char *text, const char *wanted, pq_error *error) {
  return pq_fail(error, PQ_INVALID, "%s must be %s, not \"%s\"%s", name, wanted, text,
                 pq_typing_hint(text));
}

pq_status pq_parse_choice(const char *name, const char *text, const char *const *choices, int *out,
                          pq_error *error) {
  char list[LIST_SIZE] = "";
  for (int i = 0; choices[i]; i++) {
    if (is_word(text, choices[i])) {
      *out = i;
      return PQ_OK;
    }
    append(list, choices[i + 1] ? ", " : " or ", choices[i]);
  }
  return refuse(name, text, list, error);
}

pq_status pq_parse_device(const char *name, const char *text, pq_device *out, pq_error *error) {
  int choice = 0;
  pq_status status = pq_parse_choice(name, text, devices, &choice, error);
  if (status == PQ_OK) *out = (pq_device)choice;
  return status;
}

pq_status pq_parse_switch(const char *name, const char *text, bool *out, pq_error *error) {
  static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
  for (size_t i = 0; i < PQ_COUNT(words); i++) {
    if (is_word(text, words[i])) {
      *out = i % 2 == 1;
      return PQ_OK;
    }
  }
  return refuse(name, text, "yes or no", error);
}

/* Read digits with an optional fraction, in any locale. Gives the rest, or NULL if none. */
static const char *read_number(const char *text, double *out) {
  const char *at = pq_token_first(text).text;
  if (*at < '0' || *at > '9') return NULL;
  double value = 0;
  double divisor = 1;
  for (; *at >= '0' && *at <= '9'; at++) value = value * 10 + (*at - '0');
  if (*at == '.') {
    for (at++; *at >= '0' && *at <= '9'; at++) {
      value = value * 10 + (*at - '0');
      divisor *= 10;
    }
  }
  *out = value / divisor;
  return at;
}

static pq_status parse_count(const char *name, const char *text, int least, int most, int *out,
                             pq_error *error) {
  double value = 0;
  const char *rest = read_number(text, &value);
  if (rest && is_word(rest, "") && value >= least && value <= most && value == (int)value) {
    *out = (int)value;
    return PQ_OK;
  }
  char wanted[LIST_SIZE];
  (void)snprintf(wanted, sizeof wanted, "a whole number from %d to %d", least, most);
  return refuse(name, text, wanted, error);
}

/* `others` completes the message with the words that may stand for a size. */
static pq_status parse_budget(const char *name, const char *text, const char *others, uint64_t *out,
                              pq_error *error) {
  static const char *const units[][3] = {{"", "b", "bytes"},
                                         {"k", "kb", "kib"},
                                         {"m", "mb", "mib"},
                                         {"g", "gb", "gib"},
                                         {"t", "tb", "tib"}};
  double value = 0;
  const char *rest = read_number(text, &value);
  for (size_t i = 0; rest && i < PQ_COUNT(units); i++) {
    if (is_word(rest, units[i][0]) || is_word(rest, units[i][1]) || is_word(rest, units[i][2])) {
      if (value >= (double)PQ_MIN_BUDGET && value <= (double)MAX_BUDGET) {
        *out = (uint64_t)value;
        return PQ_OK;
      }
      return refuse(name, text, "from 1MB to 1024TB", error);
    }
    value *= 1024;
  }
  char wanted[LIST_SIZE];
  (void)snprintf(wanted, sizeof wanted, "a size such as 512MB or 1.5GB%s", others);
  return refuse(name, text, wanted, error);
}

static pq_status parse_cache(const char *name, const char *text, uint64_t *out, pq_error *error) {
  bool is_on = true;
  if (!is_word(text, "auto") &&
      (is_word(text, "1") || pq_parse_switch(name, text, &is_on, error) != PQ_OK))
    return parse_budget(name, text, ", or auto or off", out, error);
  *out = is_on ? PQ_AUTO_SIZE : 0;
  return PQ_OK;
}

static pq_setting_value size_value(uint64_t size) {
  return (pq_setting_value){size == PQ_AUTO_SIZE ? "auto"
                            : size == 0          ? "off"
                                                 : NULL,
                            (int64_t)size};
}

size_t pq_setting_count(void) { return SETTING_COUNT; }

const char *pq_setting_name(size_t setting) { return known[setting].name; }

pq_status pq_setting_find(const char *name, size_t *setting, pq_error *error) {
  char list[LIST_SIZE] = "";
  for (size_t i = 0; i < SETTING_COUNT; i++) {
    if (is_word(name, known[i].name)) {
      *setting = i;
      return PQ_OK;
    }
    append(list, ", ", known[i].name);
  }
  return pq_fail(error, PQ_INVALID, "unknown setting \"%s\"%s; the settings are %s", name,
                 pq_typing_hint(name), list);
}

pq_setting_value pq_setting_get(const pq_settings *settings, size_t setting) {
  switch (setting) {
    case DEVICE:
      return (pq_setting_value){.text = devices[settings->device]};
    case GPU:
      return (pq_setting_value){.number = settings->gpu};
    case THREADS:
      return (pq_setting_value){.number = settings->threads};
    case PROGRESS:
      return (pq_setting_value){.number = settings->progress};
    case ROOTS:
      return (pq_setting_value){.text = pq_roots_text(&settings->roots)};
    case HOST_MEMORY:
      return size_value(settings->host_memory);
    case CACHE:
      return size_value(settings->cache);
    default:
      return size_value(settings->gpu_memory);
  }
}

/* `name` is what the user called it: the setting, or its environment variable. */
static pq_status set(pq_settings *settings, size_t setting, const char *name, const char *text,
                     pq_error *error) {
  switch (setting) {
    case DEVICE:
      return pq_parse_device(name, text, &settings->device, error);
    case GPU:
      return parse_count(name, text, 0, MAX_GPU_INDEX, &settings->gpu, error);
    case THREADS: {
      int threads = 0;
      pq_status status = parse_count(name, text, 1, PQ_MAX_THREADS, &threads, error);
      if (status == PQ_OK) settings->threads = (unsigned)threads;
      return status;
    }
    case PROGRESS:
      return pq_parse_switch(name, text, &settings->progress, error);
    case ROOTS:
      return pq_roots_narrow(&settings->roots, name, text, error);
    case HOST_MEMORY:
      return parse_budget(name, text, "", &settings->host_memory, error);
    case CACHE:
      return parse_cache(name, text, &settings->cache, error);
    default:
      if (!is_word(text, "auto"))
        return parse_budget(name, text, ", or auto", &settings->gpu_memory, error);
      settings->gpu_memory = PQ_AUTO_SIZE;
      return PQ_OK;
  }
}

pq_status pq_setting_set(pq_settings *settings, size_t setting, const char *text, pq_error *error) {
  return set(settings, setting, known[setting].name, text, error);
}

/* The numbers that a file of the process's control group starts with; 0 for each that it lacks. */
static void read_limits(const char *path, uint64_t out[2]) {
  char line[64] = "";
  FILE *file = fopen(path, "re");
  if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
  if (file) (void)fclose(file);
  char *rest = NULL;
  out[0] = strtoull(line, &rest, 10);
  out[1] = strtoull(rest, NULL, 10);
}

/* A container's share of the processors, rounded up; 0 if it has no limit. */
static long quota_cores(void) {
  uint64_t quota[2];
  read_limits("/sys/fs/cgroup/cpu.max", quota);
  return quota[0] > 0 && quota[1] > 0 ? (long)((quota[0] - 1) / quota[1] + 1) : 0;
}

/* The machine's memory, or less where a container or a limit on address space says so. */
static uint64_t usable_memory(void) {
  static const char *const files[] = {"/sys/fs/cgroup/memory.max",
                                      "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
  uint64_t size = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < PQ_COUNT(files); i++) {
    uint64_t limit[2];
    read_limits(files[i], limit);
    if (limit[0] > 0) size = PQ_MIN(size, limit[0]);
  }
  struct rlimit space;
  return getrlimit(RLIMIT_AS, &space) == 0 ? PQ_MIN(size, space.rlim_cur) : size;
}

static unsigned usable_cores(void) {
  cpu_set_t allowed;
  long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
  long quota = quota_cores();
  if (quota > 0) cores = PQ_MIN(cores, quota);
  return (unsigned)PQ_MAX(1, PQ_MIN(cores, PQ_MAX_THREADS));
}

pq_status pq_settings_init(pq_settings *settings, pq_error *error) {
  *settings = (pq_settings){
      .device = PQ_DEVICE_AUTO,
      .threads = usable_cores(),
      .host_memory = PQ_MAX(usable_memory() / 4 >> 20 << 20, PQ_MIN_BUDGET),
      .gpu_memory = PQ_AUTO_SIZE,
      .cache = PQ_AUTO_SIZE,
  };
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < SETTING_COUNT; i++) {
    const char *text = getenv(known[i].variable);
    if (text && *text) status = set(settings, i, known[i].variable, text, error);
  }
  return status;
}

uint64_t pq_settings_gpu_budget(const pq_settings *settings, uint64_t free_memory) {
  uint64_t most = settings->gpu_memory == PQ_AUTO_SIZE ? free_memory / 2 : free_memory / 10 * 9;
  return PQ_MIN(settings->gpu_memory, PQ_MAX(most, PQ_MIN_BUDGET));
}

uint64_t pq_settings_gpu_cache(const pq_settings *settings, uint64_t gpu_budget) {
  return settings->cache == PQ_AUTO_SIZE ? gpu_budget / 2
                                         : PQ_MIN(settings->cache, gpu_budget / 4 * 3);
}

uint64_t pq_settings_host_cache(const pq_settings *settings) {
  const uint64_t most = 256 << 20;
  return PQ_MIN(PQ_MIN(settings->host_memory / 32, most), settings->cache);
}

void pq_settings_free(pq_settings *settings) { pq_roots_free(&settings->roots); }
