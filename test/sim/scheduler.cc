/* A thread runs until it waits or ends, and then switches straight to the next ready one.
 *
 * The order is chosen to expose missing barriers. Threads leave each meeting upwards or downwards,
 * by a seeded coin, and a warp runs as far ahead of the others as its own meetings let it. */
#include "scheduler.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#include "fiber.h"

__thread uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace pq_sim {
namespace {

/* After this many meetings a warp gives way, in case it is polling for another. */
constexpr unsigned warp_turn = 64;

struct thread_state {
  fiber context;
  site where;    /* of the meeting at which it waits */
  unsigned mask; /* the lanes that it waits for, at a warp call */
  int operation;
  bool ended;
};

struct scheduler {
  fiber host;
  thread_state threads[max_threads];
  void *slots[max_threads];
  unsigned warp_waiting[max_threads / warpSize]; /* a bit for each lane */
  uint16_t ready[max_threads];                   /* a ring, from head to tail */
  unsigned head, tail;
  unsigned fiber_count, thread_count, live_count, waiting_count, running;
  unsigned *thread_index; /* threadIdx.x of the host thread that has this scheduler */
  unsigned warp_meetings;
  uint64_t random;
  site barrier;
  void (*body)(void *);
  void *closure;
  scheduler *next_idle;

  bool coin() {
    random = random * 6364136223846793005u + 1442695040888963407u;
    return random >> 63;
  }

  void push_back(unsigned thread) { ready[tail++ % max_threads] = static_cast<uint16_t>(thread); }
  void push_front(unsigned thread) { ready[--head % max_threads] = static_cast<uint16_t>(thread); }

  void make_all_ready() {
    const bool upwards = coin();
    for (unsigned i = 0; i < thread_count; i++) push_back(upwards ? i : thread_count - 1 - i);
  }

  void run_next(fiber &from) {
    if (head == tail) {
      if (live_count) report_deadlock();
      from.switch_to(host);
      return;
    }
    *thread_index = running = ready[head++ % max_threads];
    if (&threads[running].context != &from) from.switch_to(threads[running].context);
  }

  void suspend() { run_next(threads[running].context); }

  [[noreturn]] void report_deadlock() {
    unsigned waiter = 0;
    while (threads[waiter].ended) waiter++;
    char cause[200];
    snprintf(cause, sizeof cause,
             "divergent barrier: it waits for threads that will not come (%u have exited, %u wait "
             "for the block, %u for their warp)",
             thread_count - live_count, waiting_count, live_count - waiting_count);
    *thread_index = waiter;
    fault(threads[waiter].where, cause);
  }

  /* A fiber serves one thread index, for block after block and launch after launch. */
  static void serve(void *argument) {
    auto *self = static_cast<scheduler *>(argument);
    for (;;) {
      self->body(self->closure);
      self->threads[self->running].ended = true;
      self->live_count--;
      self->suspend();
    }
  }
};

__thread scheduler *active;
__thread uint64_t phase;
__thread uint64_t launch_count;

std::mutex idle_lock;
scheduler *idle;

/* One more is made whenever more kernels overlap than before. It stands for the device, so it stays
 * off the host's heap, which tests measure. */
scheduler *make_scheduler() {
  void *memory =
      mmap(nullptr, sizeof(scheduler), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    perror("kernel stand-in: a scheduler");
    abort();
  }
  return new (memory) scheduler();
}

scheduler *take_scheduler() {
  std::lock_guard<std::mutex> guard(idle_lock);
  scheduler *taken = idle ? idle : make_scheduler();
  idle = taken->next_idle;
  return taken;
}

void return_scheduler(scheduler *taken) {
  std::lock_guard<std::mutex> guard(idle_lock);
  taken->next_idle = idle;
  idle = taken;
}

}  // namespace

void fault(site where, const char *cause) {
  fprintf(stderr, "kernel stand-in: %s:%d: block %u, thread %u: %s\n", where.file, where.line,
          blockIdx.x, threadIdx.x, cause);
  abort();
}

void run_grid(unsigned blocks, unsigned threads, void (*body)(void *), void *closure) {
  scheduler &s = *(active = take_scheduler());
  while (s.fiber_count < threads) s.threads[s.fiber_count++].context.start(scheduler::serve, &s);
  s.thread_count = threads;
  s.thread_index = &threadIdx.x;
  s.random = ++launch_count * 0x9e3779b97f4a7c15u;
  s.body = body;
  s.closure = closure;
  gridDim = {blocks, 1, 1};
  blockDim = {threads, 1, 1};

  const bool upwards = s.coin();
  for (unsigned block = 0; block < blocks; block++) {
    blockIdx.x = upwards ? block : blocks - 1 - block;
    for (unsigned i = 0; i < threads; i++) s.threads[i].ended = false;
    s.live_count = threads;
    phase++;
    s.make_all_ready();
    s.run_next(s.host);
  }
  active = nullptr;
  return_scheduler(&s);
}

void **arrive_in_block(void *slot, site where) {
  scheduler &s = *active;
  s.slots[s.running] = slot;
  s.threads[s.running].where = where;
  if (s.waiting_count++ == 0) {
    s.barrier = where;
  } else if (where.line != s.barrier.line ||
             (where.file != s.barrier.file && strcmp(where.file, s.barrier.file) != 0)) {
    char cause[300];
    snprintf(cause, sizeof cause, "divergent barrier: other threads wait at %s:%d", s.barrier.file,
             s.barrier.line);
    fault(where, cause);
  }
  if (s.waiting_count == s.thread_count) return s.slots;
  s.suspend();
  return nullptr;
}

void release_block() {
  scheduler &s = *active;
  s.waiting_count = 0;
  phase++;
  s.make_all_ready();
  s.suspend();
}

void **arrive_in_warp(unsigned *mask, int operation, void *slot, site where) {
  scheduler &s = *active;
  const unsigned lane = s.running % warpSize, first = s.running - lane;
  if (s.thread_count - first < warpSize) *mask &= (1u << (s.thread_count - first)) - 1;
  if (!(*mask >> lane & 1)) fault(where, "a warp call's mask lacks the calling lane");

  thread_state &self = s.threads[s.running];
  self.where = where;
  self.mask = *mask;
  self.operation = operation;
  s.slots[s.running] = slot;
  const unsigned waiting = s.warp_waiting[first / warpSize] |= 1u << lane;

  /* A lane that waits with another mask is at an earlier meeting, and may still come to this one.
   */
  bool complete = (waiting & *mask) == *mask;
  if (complete) {
    for_each_lane(*mask, [&](unsigned other) {
      const thread_state &peer = s.threads[first + other];
      complete &= peer.mask == self.mask && peer.operation == operation;
    });
  }
  if (complete) return s.slots + first;
  s.suspend();
  return nullptr;
}

void release_warp(unsigned mask) {
  scheduler &s = *active;
  const unsigned first = s.running - s.running % warpSize;
  s.warp_waiting[first / warpSize] &= ~mask;
  const bool gives_way = ++s.warp_meetings % warp_turn == 0;
  const unsigned flip = s.coin() ? warpSize - 1 : 0;
  for (unsigned i = 0; i < warpSize; i++) {
    const unsigned lane = i ^ flip;
    if (mask >> lane & 1) gives_way ? s.push_back(first + lane) : s.push_front(first + lane);
  }
  s.suspend();
}

uint64_t block_phase() { return phase; }

}  // namespace pq_sim
