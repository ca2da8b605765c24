/* A job: the pages of one batch, and all that both back ends do with them on the host.
 *
 * The scan adds leaves and pages. A back end then calls, in order: pq_job_seal(), pq_job_place(),
 * its own sizing, pq_job_measure(), pq_job_lay_out(), its own filling, pq_job_check() and
 * pq_job_publish(); then what job/selection.h says, if there is a selection. Messages from here
 * name the file, and the column and page where there is one.
 */
#ifndef PQ_JOB_JOB_H
#define PQ_JOB_JOB_H

#include "base/cache.h"
#include "base/error.h"
#include "base/workers.h"
#include "decode/array.h"
#include "decode/page.h"
#include "job/work.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pq_file;
struct pq_node;

/* Where a leaf's pages are stored, and what is wanted of them. */
typedef struct pq_origin {
  const struct pq_file *file;
  const struct pq_node *node;
  uint32_t row_group;
  uint8_t url_decode; /* these two are as in pq_leaf */
  bool keeps_encoded;

  /* For job/cached.h. */
  bool is_for_cache;            /* all its rows are to be decoded, and offered */
  uint64_t first_row;           /* in the row group */
  uint64_t read_at;             /* when its column chunk was last read; 0 if that is not known */
  const pq_cache_entry *cached; /* if not NULL, it has no pages */
} pq_origin;

/* How a job may use the GPU's cache. All zeros is not at all. */
typedef struct pq_leaf_cache {
  pq_cache_access access;
  uint8_t gpu;
  bool skips_checksums;
} pq_leaf_cache;

/* Neighbouring pages of one file, read by one call. */
typedef struct pq_piece {
  uint32_t first_page, page_count;
  uint64_t offset, size; /* in the file */
} pq_piece;

/* One block of GPU threads would take longer to inflate a larger page than the host does. */
enum { PQ_LARGEST_INFLATED = 32 << 20 };

/* Bytes of memory, known from page headers alone. */
typedef struct pq_cost {
  uint64_t stored;  /* the pages as they are read */
  uint64_t scratch; /* what sizing keeps for filling */
  uint64_t output;  /* the arrays: a bound, but for DELTA_BYTE_ARRAY and for parts of FSST pages */
  uint64_t zstd;    /* the part of `scratch` that zstd pages inflate to */
  uint64_t huge;    /* pages too large for a GPU to inflate: stored and inflated */
  uint64_t descriptors; /* the part of `stored` that is the plan */
  uint64_t cached; /* roughly, the arrays that the cache has; only for choosing a batch's size */
} pq_cost;

typedef struct pq_job {
  /* Set by the scan. All zeros but for these is an empty job. */
  pq_crew crew;
  pq_account host, gpu;
  uint32_t piece_size; /* a piece is no larger, unless it is one page */
  bool may_split;      /* it has more than one row */
  bool stays_on_gpu;   /* the arrays are wanted on the device, and not on the host */
  bool counts_nulls;   /* with that: each level's valid_count is wanted too */
  pq_leaf_cache cache;

  struct pq_selection *selection; /* NULL if every row is wanted; the job frees it */
  pq_page_plan plan;
  pq_origin *origins; /* for each leaf */
  pq_cost cost;
  uint32_t cached_count; /* of the leaves that were found in the cache */
  size_t page_capacity, leaf_capacity, level_capacity, origin_capacity;

  /* From pq_job_seal() on. */
  pq_piece *pieces;
  uint32_t piece_count;
  bool is_sealed;
  pq_buffer sealed; /* holds all of `plan`, so that one copy moves it; not needed once published */
  size_t sealed_size;

  /* From pq_job_measure() on. The bitmaps come first in the output, and must start as zeros.
   * After its first `served_size` bytes comes what only the back end needs. */
  size_t output_size, bitmaps_size, served_size;
  pq_array *arrays; /* for each leaf; addresses in one of the outputs, once published */
  const void **array_levels;
  pq_buffer output; /* on the host; taken by the back end */
  pq_buffer gpu_output;
  pq_cache_item *added;  /* holds that instead, if the cache has taken it */
  uint64_t unplanned[2]; /* by pq_pool */
  pq_work work;
} pq_job;

/* A leaf with no pages yet. */
pq_leaf pq_leaf_for(const pq_origin *origin);

/* Add what the window of a page costs to *cost. */
void pq_cost_add_page(pq_cost *cost, const pq_leaf *leaf, const pq_page *page);

/* Start a leaf, then add its pages in order: `stored`, `skip` and `take` say all of a page. */
pq_status pq_job_add_leaf(pq_job *job, const pq_origin *origin, uint32_t row_count,
                          pq_error *error);
pq_status pq_job_add_page(pq_job *job, const pq_page *page, pq_error *error);

/* Find the pieces, and move the plan into one buffer of this kind of host memory. */
pq_status pq_job_seal(pq_job *job, const pq_allocator *allocator, pq_error *error);

/* The plan as it is once the sealed buffer has been copied to `copy`. */
pq_page_plan pq_job_plan_at(const pq_job *job, uint8_t *copy);

/* Read `size` bytes of a piece, from `start` within it. */
pq_status pq_job_read(const pq_job *job, const pq_piece *piece, uint64_t start, size_t size,
                      uint8_t *out, pq_error *error);

/* Verify a page's checksum and, if `body` is not NULL, inflate the page to it. */
pq_status pq_page_unpack(const pq_origin *origin, const pq_stored_page *page, const uint8_t *input,
                         uint8_t *body, pq_error *error);

/* Give each page its part of `scratch`, which has cost.scratch bytes. A page that is not compressed
 * gets no room for its body, which stays where it is read. */
void pq_job_place(pq_job *job, uint8_t *scratch);

/* Say where a piece is read to. */
void pq_job_place_piece(pq_job *job, const pq_piece *piece, uint8_t *input);

/* Report the first page that has a fault. */
pq_status pq_job_check(const pq_job *job, pq_error *error);

/* Check what sizing found, and work out the size of the output and its strings' tiles. */
pq_status pq_job_measure(pq_job *job, uint32_t tile_size, pq_error *error);

/* Make sure of `size` more bytes, of which the scan has reserved `planned`. PQ_SPLIT if there is no
 * room and half the rows would need less. A little beyond the plan is always granted: so little
 * that all the batches under way cannot use up what is kept for the first. */
pq_status pq_job_afford(pq_job *job, pq_account *account, uint64_t size, uint64_t planned);

/* Afford a buffer, and take it. */
pq_status pq_job_take(pq_job *job, pq_account *account, const pq_allocator *allocator, size_t size,
                      uint64_t planned, pq_buffer *out, pq_error *error);

/* Point the leaves at their parts of `output`. */
void pq_job_lay_out(pq_job *job, uint8_t *output);

/* Point the arrays at their parts of `output`, or of a copy of it. */
void pq_job_publish(pq_job *job, uint8_t *output);

/* Put `PATH: column "a", row group 0, page 1: ` before the message; no page if it is negative. */
void pq_origin_prefix(const pq_origin *origin, int64_t page_number, pq_error *error);

pq_status pq_fail_page(const pq_origin *origin, const pq_stored_page *page, pq_fault fault,
                       pq_error *error);

/* Unpin all that the job has found in the cache, or added to it. */
void pq_job_leave_cache(pq_job *job);

/* Free everything and leave the job empty, with the scan's fields as they were. */
void pq_job_clear(pq_job *job);

#ifdef __cplusplus
}
#endif
#endif
