/* Ctrl-C in Python, whose own handler only notes the signal until our call returns. Ours runs
 * before it, and ends the work that the main thread is waiting for. A signal that comes at any
 * other time is Python's alone, so that it cannot end a later statement. */
#ifndef PQ_BASE_CTRL_C_H
#define PQ_BASE_CTRL_C_H

#include <stdbool.h>

/* Put our handler before that of SIGINT, or back there. Only the main thread may call this. */
void pq_ctrl_c_listen(void);

/* This thread begins, or has ceased, to wait for our work. */
void pq_ctrl_c_attend(bool is_waiting);

/* Whether this is the main thread, and the signal has come since it began to wait. */
bool pq_ctrl_c_is_heard(void);

#endif
