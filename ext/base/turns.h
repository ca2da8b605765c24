/* Lets our threads take turns in a library that only one thread at a time may be in, such as SQLite
 * without its mutexes. The application may be in the library at any moment, except while it waits
 * for us, so our threads enter only then. */
#ifndef PQ_BASE_TURNS_H
#define PQ_BASE_TURNS_H

#include <stdbool.h>

/* Each of our threads that may want a turn calls this when it starts. */
void pq_turns_join(void);

/* Call these two around every wait for our threads. They do nothing on one of our own threads.
 * pq_turns_close() waits for the turns that have begun to end. */
void pq_turns_open(void);
void pq_turns_close(void);

/* Set this during a call that does not come from within the library. While such a call waits, the
 * application may still be in the library, so its waits give no turns. */
void pq_turns_abstain(bool abstains);

/* Call these two around a use of the library, which also needs a lock of its own. They do nothing
 * on the application's thread. */
void pq_turn_begin(void);
void pq_turn_end(void);

#endif
