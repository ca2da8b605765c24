/* Makes the extension's calls fail, from outside. The linker sends each call of a function that has
 * a WRAP here to it (see faults.mk), so the library itself has no switch for this. */
#ifndef PQ_FAULTS_INJECT_H
#define PQ_FAULTS_INJECT_H

#include <stdbool.h>

typedef enum fault_kind {
  FAULT_SQLITE,   /* SQLite's allocations */
  FAULT_MEMORY,   /* ours, and those of the codecs */
  FAULT_READ,     /* reading a file, its size or a folder */
  FAULT_OPEN,     /* getting a descriptor */
  FAULT_DISK,     /* writing or growing a temporary file */
  FAULT_THREAD,   /* starting one */
  FAULT_PINNED,   /* cudaHostAlloc */
  FAULT_DEVICE,   /* cudaMalloc */
  FAULT_CALL,     /* copies, streams, events and waits */
  FAULT_LAUNCH,   /* a kernel does not run, and the next call says so */
  FAULT_RUIN,     /* any CUDA call, and with it all that follow */
  FAULT_HIDDEN,   /* CUDA sees no GPU */
  FAULT_OLD,      /* the driver is older than the runtime */
  FAULT_OCCUPIED, /* there is no room for a context */
  FAULT_KIND_COUNT,
} fault_kind;

/* The call of this kind with this number, from 1, will fail, and if `persists` all after it. */
void fault_arm(fault_kind kind, long number, bool persists);
bool fault_disarm(void); /* whether any call failed */
bool fault_strikes(fault_kind kind);

/* What has been taken and not given back. */
typedef struct holdings {
  _Atomic long blocks, mappings, unjoined_threads, running_threads;
  _Atomic long device_blocks, pinned_blocks, streams, events;
} holdings;
extern holdings held;

/* While it is set, this thread's allocations are the stand-in's own: not counted, never failed. */
extern _Thread_local bool is_in_stand_in;

void fault_watch_sqlite(void); /* before SQLite's first use */

#define WRAP(type, name, ...)      \
  type __real_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__)

#endif
