/* A stack and the registers to resume on it. A fiber is never freed: its owner reuses it. */
#ifndef PQ_SIM_FIBER_H
#define PQ_SIM_FIBER_H

#include <cstddef>

/* swapcontext() makes a system call, which is most of its cost; x86-64 has a switch of its own. */
#if !defined(__x86_64__) && !defined(PQ_SIM_UCONTEXT)
#define PQ_SIM_UCONTEXT 1
#endif
#ifdef PQ_SIM_UCONTEXT
#include <ucontext.h>
#endif

namespace pq_sim {

/* One that was never started stands for the host thread that switches away from it. */
class fiber {
 public:
  /* Give it a stack. The first switch to it calls entry(argument), which must not return. */
  void start(void (*entry)(void *), void *argument);
  /* Suspend this fiber, which is the running one, until another switches to it. */
  void switch_to(fiber &next);

 private:
  static void begin(fiber *self);
  void resumed(void *fake_stack);

#ifdef PQ_SIM_UCONTEXT
  ucontext_t context_;
#else
  void *stack_pointer_ = nullptr;
#endif
  void (*entry_)(void *) = nullptr;
  void *argument_ = nullptr;
  fiber *previous_ = nullptr; /* who switched here; AddressSanitizer reports that one's stack */
  const void *stack_ = nullptr;
  size_t stack_size_ = 0;
};

}  // namespace pq_sim
#endif
