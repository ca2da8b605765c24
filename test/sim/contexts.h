/* The stand-in's driver: two devices, each with a primary context that is created on first use, and
 * a current context for each host thread. */
#ifndef PQ_SIM_CONTEXTS_H
#define PQ_SIM_CONTEXTS_H

namespace pq_sim {

constexpr int device_count = 2;

/* Make a device's primary context current, creating it if need be. False, with nothing changed, if
 * the context is ruined. With PQ_SIM_LOG_CONTEXTS set, each creation prints a line. */
bool select_device(int device);

/* The device of this thread's context. A thread that has none gets that of GPU 0, as in CUDA. */
int current_device();

bool is_ruined(int device);

}  // namespace pq_sim

/* The driver's function of that name, or NULL. The name of this one is exported, so that a test can
 * play the application. "ruin" is the stand-in's own: it takes a device, whose calls then fail. */
extern "C" __attribute__((visibility("default"))) void *parquet_gpu_sim_driver(const char *name);

#endif
