#include "fiber.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#ifndef PQ_SIM_UCONTEXT
/* The switch pushes the callee-saved registers, changes stacks and pops the other fiber's. A new
 * fiber's stack is laid out to return into the trampoline, with its function in r12 and its
 * argument in rbx. */
extern "C" void pq_sim_switch(void **save, void *resume);
extern "C" void pq_sim_trampoline();
asm(R"(
  .pushsection .text
  .p2align 4
  .type pq_sim_switch, @function
pq_sim_switch:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
  .size pq_sim_switch, . - pq_sim_switch

  .type pq_sim_trampoline, @function
pq_sim_trampoline:
  .cfi_startproc
  .cfi_undefined rip
  mov %rbx, %rdi
  call *%r12
  ud2
  .cfi_endproc
  .size pq_sim_trampoline, . - pq_sim_trampoline
  .popsection
)");
#endif

namespace pq_sim {

void fiber::start(void (*entry)(void *), void *argument) {
  const size_t guard = static_cast<size_t>(sysconf(_SC_PAGESIZE)), size = 256 << 10;
  void *memory = mmap(nullptr, guard + size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory, guard, PROT_NONE) != 0) {
    perror("kernel stand-in: a fiber's stack");
    abort();
  }
  /* Stacks that all ended on a page boundary would compete for a few cache sets. */
  static std::atomic<unsigned> count;
  char *stack = static_cast<char *>(memory) + guard;
  stack_ = stack;
  stack_size_ = size - count++ * 5 % 64 * 64;
  entry_ = entry;
  argument_ = argument;
  const auto self = reinterpret_cast<uintptr_t>(this);

#ifdef PQ_SIM_UCONTEXT
  void (*from_halves)(unsigned, unsigned) = [](unsigned high, unsigned low) {
    begin(reinterpret_cast<fiber *>(static_cast<uintptr_t>(uint64_t{high} << 32 | low)));
  };
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack;
  context_.uc_stack.ss_size = stack_size_;
  context_.uc_link = nullptr;
  makecontext(&context_, reinterpret_cast<void (*)()>(from_halves), 2,
              static_cast<unsigned>(uint64_t{self} >> 32), static_cast<unsigned>(self));
#else
  enum { r15, r14, r13, r12, rbx, rbp, return_address, frame_words };
  uintptr_t *frame = reinterpret_cast<uintptr_t *>(stack + stack_size_ - 16) - frame_words;
  frame[r12] = reinterpret_cast<uintptr_t>(&begin);
  frame[rbx] = self;
  frame[return_address] = reinterpret_cast<uintptr_t>(&pq_sim_trampoline);
  stack_pointer_ = frame;
#endif
}

void fiber::begin(fiber *self) {
  self->resumed(nullptr);
  self->entry_(self->argument_);
}

void fiber::switch_to(fiber &next) {
  void *fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  next.previous_ = this;
  __sanitizer_start_switch_fiber(&fake_stack, next.stack_, next.stack_size_);
#endif
#ifdef PQ_SIM_UCONTEXT
  swapcontext(&context_, &next.context_);
#else
  pq_sim_switch(&stack_pointer_, next.stack_pointer_);
#endif
  resumed(fake_stack);
}

void fiber::resumed([[maybe_unused]] void *fake_stack) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &previous_->stack_, &previous_->stack_size_);
#endif
}

}  // namespace pq_sim
