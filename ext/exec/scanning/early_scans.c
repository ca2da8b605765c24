#include "exec/scanning/early_scans.h"

#include "base/memory.h"
#include "io/url.h"

enum {
  MOST_EARLY = 4,       /* at one time */
  LEAST_ROWS = 2048,    /* of a table. A smaller one is read at once */
  LARGE_ROWS = 4 << 20, /* of a table that fills the gap alone */
};

typedef struct entry {
  uint32_t place; /* of a scan in `order` */
  bool is_listed;
  bool may_start;      /* it has not been opened, and is worth starting early */
  pq_producer *opened; /* early, and not yet taken */
} entry;

typedef struct pq_early_scans {
  uint32_t *order; /* the numbers of the scans, as they will give their rows */
  uint32_t count;
  entry entries[]; /* by the numbers of the queries */
} pq_early_scans;

/* A key filter may rule out whole files, which must then not be opened, nor anything downloaded. */
static bool is_worth_starting(const pq_query *query) {
  const pq_table *table = query->table;
  for (uint32_t i = 0; i < query->bound_count; i++) {
    uint32_t column = query->bounds[i].column;
    if (column >= table->column_count || table->columns[column].is_partition) return false;
  }
  return table->row_count >= LEAST_ROWS && !pq_is_url(table->path);
}

/* `is_sure` says that the query will be opened before the statement's next row, unless a join turns
 * out to be empty. */
// NOLINTNEXTLINE(misc-no-recursion): the planner bounds the depth of a plan.
static void list_scans(pq_early_scans *self, const pq_query *query, bool is_all_wanted,
                       bool is_sure) {
  entry *own = &self->entries[query->number];
  if (own->is_listed || query->limit == 0) return;
  own->is_listed = true;
  bool reads_all = pq_query_reads_all(query, is_all_wanted || query->parent_count > 1);
  if (query->source == PQ_SOURCE_SCAN) {
    own->may_start = is_sure && reads_all && is_worth_starting(query);
    own->place = self->count;
    self->order[self->count++] = query->number;
  } else if (query->source == PQ_SOURCE_JOIN) {
    list_scans(self, query->children[PQ_BUILD_SIDE], true, is_sure);
    list_scans(self, query->children[PQ_PROBE_SIDE], reads_all || query->join.kind == PQ_JOIN_MARK,
               is_sure);
  } else if (query->source == PQ_SOURCE_QUERIES) {
    for (uint32_t i = 0; i < query->child_count; i++)
      list_scans(self, query->children[i], reads_all, is_sure && (reads_all || i == 0));
  }
}

static pq_early_scans *create(const pq_plan_run *run) {
  pq_early_scans *self =
      pq_calloc(1, sizeof *self + run->query_count * (sizeof(entry) + sizeof(uint32_t)));
  if (!self) return NULL;
  self->order = (uint32_t *)(self->entries + run->query_count);
  if (!run->root->partial_top) list_scans(self, run->root, false, true);
  return self;
}

void pq_early_scans_advance(pq_plan_run *run, const pq_query *query) {
  if (!run->early) run->early = create(run);
  pq_early_scans *self = run->early;
  if (!self || !self->entries[query->number].is_listed) return;
  uint32_t place = self->entries[query->number].place;
  for (uint32_t i = 0; i < place; i++) pq_producer_close(&self->entries[self->order[i]].opened);

  for (uint32_t count = 0; count < MOST_EARLY && ++place < self->count;) {
    const pq_query *later = pq_plan_run_query(run, self->order[place]);
    entry *own = &self->entries[later->number];
    pq_demand demand = {.wants_all = true, .delay = place};
    pq_error ignored;
    if (own->may_start &&
        run->open_query(run, later, demand, NULL, &own->opened, &ignored) != PQ_OK)
      pq_producer_close(&own->opened);
    own->may_start = false;
    count += own->opened != NULL;
    if (later->table->row_count >= LARGE_ROWS) break;
  }
}

pq_producer *pq_early_scans_take(pq_plan_run *run, const pq_query *query) {
  if (!run->early) return NULL;
  entry *own = &run->early->entries[query->number];
  pq_producer *opened = own->opened;
  own->opened = NULL;
  own->may_start = false;
  return opened;
}

void pq_early_scans_free(pq_plan_run *run) {
  for (uint32_t i = 0; run->early && i < run->query_count; i++)
    pq_producer_close(&run->early->entries[i].opened);
  pq_free(run->early);
  run->early = NULL;
}
