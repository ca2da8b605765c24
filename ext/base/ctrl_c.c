#include "base/ctrl_c.h"

#include <signal.h>
#include <stdatomic.h>

static struct sigaction theirs;
static atomic_bool has_come;
static _Thread_local bool is_main, is_attending;

static void on_signal(int number, siginfo_t *facts, void *context) {
  atomic_store(&has_come, true);
  if (theirs.sa_flags & SA_SIGINFO) {
    theirs.sa_sigaction(number, facts, context);
  } else {
    theirs.sa_handler(number);
  }
}

/* Ours goes only before the first handler that it finds: a later one may itself call ours. */
void pq_ctrl_c_listen(void) {
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN) {
    return;
  }
  if (theirs.sa_handler == SIG_DFL) theirs = action;
  is_main = true;
  if (action.sa_handler != theirs.sa_handler) return;
  action.sa_sigaction = on_signal;
  action.sa_flags |= SA_SIGINFO;
  (void)sigaction(SIGINT, &action, NULL);
}

void pq_ctrl_c_attend(bool is_waiting) {
  is_attending = is_main && is_waiting;
  if (is_attending) atomic_store(&has_come, false);
}

bool pq_ctrl_c_is_heard(void) { return is_attending && atomic_load(&has_come); }
