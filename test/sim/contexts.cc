#include "contexts.h"

#include <unistd.h>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct context {
  std::atomic<bool> exists, is_ruined;
} primary[pq_sim::device_count];

__thread context *current;

/* Values of CUresult. */
constexpr int success = 0, invalid_device = 101;

int device_of(const context *owned) { return static_cast<int>(owned - primary); }

int retain_primary(context **out, int device) {
  if (device < 0 || device >= pq_sim::device_count) return invalid_device;
  *out = &primary[device];
  if (!primary[device].exists.exchange(true) && getenv("PQ_SIM_LOG_CONTEXTS")) {
    dprintf(STDOUT_FILENO, "context on GPU %d\n", device);
  }
  return success;
}

int get_current(context **out) {
  *out = current;
  return success;
}

int set_current(context *chosen) {
  current = chosen;
  return success;
}

int get_id(const context *asked, unsigned long long *id) {
  *id = device_of(asked) + 1;
  return success;
}

int ruin(int device) {
  primary[device].is_ruined = true;
  return success;
}

}  // namespace

bool pq_sim::is_ruined(int device) { return primary[device].is_ruined; }

bool pq_sim::select_device(int device) {
  return !is_ruined(device) && retain_primary(&current, device) == success;
}

int pq_sim::current_device() {
  if (!current) retain_primary(&current, 0);
  return device_of(current);
}

void *parquet_gpu_sim_driver(const char *name) {
  const struct {
    const char *name;
    void *function;
  } functions[] = {
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void *>(retain_primary)},
      {"cuCtxGetCurrent", reinterpret_cast<void *>(get_current)},
      {"cuCtxSetCurrent", reinterpret_cast<void *>(set_current)},
      {"cuCtxGetId", reinterpret_cast<void *>(get_id)},
      {"ruin", reinterpret_cast<void *>(ruin)},
  };
  for (const auto &known : functions) {
    if (strcmp(known.name, name) == 0) return known.function;
  }
  return nullptr;
}
