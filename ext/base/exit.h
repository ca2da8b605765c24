/* What exit() waits for, so that CUDA is not torn down under our threads. */
#ifndef PQ_BASE_EXIT_H
#define PQ_BASE_EXIT_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call these two around work that exit() must not cut short, such as starting CUDA or freeing its
 * memory. They may be on different threads. False, with nothing begun, once the process exits. */
bool pq_exit_delay(void);
void pq_exit_allow(void);

/* Wait until no such work is under way. After pq_exit_begin(), none begins. */
void pq_exit_wait(void);
void pq_exit_begin(void);
bool pq_exit_has_begun(void);

/* From the first call of this on, exit() also waits for scans that are reading ahead. Their driver
 * threads count themselves while they are awake. */
void pq_exit_note_gpu(void);
void pq_exit_count_drivers(int change);

#ifdef __cplusplus
}
#endif
#endif
