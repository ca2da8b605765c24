/* The kernels, in the order in which they run. Each call queues launches over descriptors that are
 * on the device. A decoder passes over pages that have a fault, and stores those that it finds. */
#ifndef PQ_CUDA_STAGES_CUH
#define PQ_CUDA_STAGES_CUH

#include "cuda/runner.cuh"
#include "job/selection.h"

constexpr pq_tiling PQ_GPU_TILING = {4096, 2048, 1024, 3, 8};

void pq_inflate_snappy(const pq_page_plan &plan, pq_runner &runner);

/* The size is 0 if there is no such page. A frame that is refused gets PQ_FAULT_COMPRESSION, though
 * it may be valid. */
size_t pq_zstd_scratch_size(const pq_page_plan &on_host);
void pq_inflate_zstd(const pq_page_plan &plan, uint8_t *scratch, pq_runner &runner);

void pq_size_pages(const pq_page_plan &plan, pq_runner &runner);
void pq_fill_values(const pq_page_plan &plan, pq_runner &runner);
void pq_rebase_pages(const pq_page_plan &plan, pq_runner &runner);

/* On the host, once sizing is done: share out the pages' string bytes, and count the shares. */
uint32_t pq_assign_string_tiles(pq_page_plan *plan);
void pq_fill_strings(const pq_page_plan &plan, uint32_t tile_count, pq_runner &runner);

void pq_fill_levels(const pq_page_plan &plan, pq_runner &runner);
void pq_decode_urls(const pq_page_plan &plan, pq_runner &runner);

void pq_choose_rows(const pq_filter_pass &pass, pq_runner &runner);
void pq_measure_gathers(const pq_filter_pass &pass, pq_runner &runner);
void pq_run_gathers(const pq_filter_pass &pass, pq_runner &runner);

/* Those three and the host's part between them, for a job that is published on the device. */
void pq_select(pq_runner &runner);

#endif
