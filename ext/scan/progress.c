#include "scan/progress.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum { FIRST_DRAW_NS = 500000000, REDRAW_NS = 100000000 };
#define CLEAR_TO_END "\033[K"

static atomic_bool line_is_taken;

void pq_progress_start(pq_progress *progress, bool is_wanted) {
  *progress = (pq_progress){.is_on = is_wanted && isatty(STDERR_FILENO)};
  if (!progress->is_on) return;
  progress->started = pq_now_ns();
  progress->next_draw = progress->started + FIRST_DRAW_NS;
}

static void draw(const pq_progress *progress, double seconds) {
  static const char *const units[] = {"", "k", "M", "G"};
  double rate = (double)progress->rows / seconds;
  size_t unit = 0;
  for (; rate >= 1000 && unit + 1 < PQ_COUNT(units); unit++) rate /= 1000;
  char left[32] = "?:??";
  if (progress->share > 0) {
    unsigned whole = (unsigned)PQ_MIN(seconds * (1 / progress->share - 1) + 0.5, 1e9);
    (void)snprintf(left, sizeof left, "%u:%02u", whole / 60, whole % 60);
  }
  (void)fprintf(stderr, "\rparquet_gpu: %d%% done, %.1f%s rows/s, %s left" CLEAR_TO_END,
                (int)(progress->share * 100), rate, units[unit], left);
  (void)fflush(stderr);
}

void pq_progress_show(pq_progress *progress) {
  if (!progress->is_on) return;
  uint64_t now = pq_now_ns();
  if (now < progress->next_draw) return;
  progress->next_draw = now + REDRAW_NS;
  if (!progress->has_line) progress->has_line = !atomic_exchange(&line_is_taken, true);
  if (progress->has_line) draw(progress, (double)(now - progress->started) / 1e9);
}

void pq_progress_end(pq_progress *progress) {
  progress->is_on = false;
  if (!progress->has_line) return;
  (void)fputs("\r" CLEAR_TO_END, stderr);
  (void)fflush(stderr);
  progress->has_line = false;
  atomic_store(&line_is_taken, false);
}
