#include "base/ctrl_c.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

#define SECOND_PRESS_NS 5000000000U /* so soon after another, a press counts twice */

static struct sigaction theirs;
static atomic_uint presses;
static atomic_uint_least64_t pressed_at;

/* Only presses since the call or the wait began count: Python has dealt with earlier ones. */
static _Thread_local struct {
  bool is_main, is_guarded, is_waiting;
  unsigned presses_before;
} own;

static void on_signal(int number, siginfo_t *facts, void *context) {
  uint64_t now = pq_now_ns();
  atomic_fetch_add(&presses, now - atomic_exchange(&pressed_at, now) < SECOND_PRESS_NS ? 2 : 1);
  if (theirs.sa_flags & SA_SIGINFO) {
    theirs.sa_sigaction(number, facts, context);
  } else {
    theirs.sa_handler(number);
  }
}

static bool is_pythons(const struct sigaction *action) {
  Dl_info handler, python;
  return dladdr(*(void *const *)&action->sa_handler, &handler) &&
         dladdr(dlsym(RTLD_DEFAULT, "PyErr_SetInterrupt"), &python) &&
         handler.dli_fbase == python.dli_fbase;
}

/* A handler that came after ours may itself call ours, unless it is Python's own. */
void pq_ctrl_c_listen(void) {
  struct sigaction action;
  own.is_main = true;
  if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || action.sa_sigaction == on_signal ||
      (theirs.sa_handler != SIG_DFL && !is_pythons(&action))) {
    return;
  }
  theirs = action;
  action.sa_sigaction = on_signal;
  action.sa_flags |= SA_SIGINFO;
  (void)sigaction(SIGINT, &action, NULL);
}

void pq_ctrl_c_guard(bool is_on) {
  own.is_guarded = is_on;
  own.presses_before = atomic_load(&presses);
}

void pq_ctrl_c_attend(bool is_waiting) {
  own.is_waiting = is_waiting;
  if (!own.is_guarded) own.presses_before = atomic_load(&presses);
}

bool pq_ctrl_c_is_heard(void) {
  if (!own.is_main) return false;
  unsigned count = atomic_load(&presses) - own.presses_before;
  return own.is_guarded ? count > 0 : own.is_waiting && count > 1;
}
