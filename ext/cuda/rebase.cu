/* Rebasing the dates and timestamps of Spark's hybrid calendar, once they have been filled. */
#include "cuda/block.cuh"
#include "cuda/stages.cuh"
#include "decode/rebase.h"

namespace {

/* Grid:   one block a page, whose values still lie side by side. Thread t takes value t of each
 *         tile.
 * Errors: none are found here, and a page that has one is left alone. */
__global__ void __launch_bounds__(PQ_THREADS) rebase_values(pq_page_plan plan) {
  const auto &[page, leaf] = pq_load_page(plan, blockIdx.x);
  if (!leaf.rebase || page.fault || !pq_page_is_data(&page)) return;
  pq_rebase_values(leaf.rebase, pq_page_output(&page, &leaf), threadIdx.x, page.value_take,
                   PQ_THREADS);
}

}  // namespace

void pq_rebase_pages(const pq_page_plan &plan, pq_runner &runner) {
  for (uint32_t i = 0; i < plan.leaf_count; i++) {
    if (runner.job->plan.leaves[i].rebase)
      return runner.launch(rebase_values, plan.page_count, plan);
  }
}
