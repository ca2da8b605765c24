/* Ctrl-C in Python, whose own handler only notes the signal until our call returns. Ours runs
 * before it, and ends the work that the main thread is waiting for.
 *
 * The call then fails, and Python raises KeyboardInterrupt in the next code that it runs, which may
 * be a program's clean-up. So one press is enough only in a call that the package guards, by
 * running code of its own first. Any other needs a second press. */
#ifndef PQ_BASE_CTRL_C_H
#define PQ_BASE_CTRL_C_H

#include <stdbool.h>

/* Put our handler before that of SIGINT, or back there. Only the main thread may call this. */
void pq_ctrl_c_listen(void);

/* A guarded call begins or ends on this thread. */
void pq_ctrl_c_guard(bool is_on);

/* This thread begins, or has ceased, to wait for our work. */
void pq_ctrl_c_attend(bool is_waiting);

/* Whether this thread's work should end. */
bool pq_ctrl_c_is_heard(void);

#endif
