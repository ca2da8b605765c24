/* regexp_like(), regexp_extract() and regexp_replace() on the host, by PCRE2. */
#ifndef PQ_JOB_REGEX_H
#define PQ_JOB_REGEX_H

#include "base/error.h"
#include "expr/regex_step.h"
#include "format/arena.h"

/* A compiled pattern, with what one thread needs to run it. */
typedef struct pq_regex pq_regex;

void pq_regex_free(pq_regex *self); /* accepts NULL */

/* Unmap the pages that PCRE2 keeps for the machine code of later patterns. */
void pq_regex_trim(void);

/* PQ_OP_REGEXP, of any cells. *kept is NULL or the pattern of this step's last call, and becomes
 * that of this one. The result is in the text or in the arena. A bad argument, or a match that goes
 * past a limit, gives a PQ_CELL_OVERFLOW with a message; the call itself fails only for lack of
 * memory. */
pq_status pq_regex_apply(pq_regex **kept, const pq_step *step, const pq_cell operands[3],
                         pq_arena *arena, pq_cell *out, pq_error *error);

#endif
