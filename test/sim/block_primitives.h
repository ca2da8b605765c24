/* CUB's BlockScan and BlockReduce. Thread t holds items t * N to t * N + N - 1. What CUB leaves
 * undefined is garbage here, and temporary storage that is reused with no barrier is a fault. */
#ifndef PQ_SIM_BLOCK_PRIMITIVES_H
#define PQ_SIM_BLOCK_PRIMITIVES_H

#include <functional>

#include "intrinsics.h"

namespace pq_sim {

template <class T>
inline T undefined() {
  T value;
  memset(static_cast<void *>(&value), garbage, sizeof value);
  return value;
}

template <int Threads>
class block_primitive {
 public:
  struct TempStorage {
    uint64_t stamp; /* the block's phase just after its last use */
  };
  explicit block_primitive(TempStorage &storage) : storage_(storage) {}

 protected:
  /* The storage may be in a union, so the stamp is made unlike any data. */
  void claim_storage(site where) {
    constexpr uint64_t salt = 0xd1b54a32d192ed03u;
    if (blockDim.x != Threads) fault(where, "a CUB primitive was made for another block size");
    if (Threads > warpSize && storage_.stamp == (block_phase() ^ salt)) {
      fault(where, "missing barrier: CUB's temporary storage is reused with none in between");
    }
    storage_.stamp = (block_phase() + 1) ^ salt;
  }

 private:
  TempStorage &storage_;
};

}  // namespace pq_sim

namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};

template <class T, int Threads, BlockScanAlgorithm = BLOCK_SCAN_RAKING>
class BlockScan : public pq_sim::block_primitive<Threads> {
  using site = pq_sim::site;
  using plus = std::plus<T>;
  /* Tells an operator from an initial value, where both could be the third argument. */
  template <class Op>
  using if_operator = std::enable_if_t<std::is_invocable<Op, T &, T &>::value>;

 public:
  using pq_sim::block_primitive<Threads>::block_primitive;

/* Each form takes one item or an array, with or without the block's aggregate. */
#define PQ_SIM_SCANS(name, head, parameters, arguments)                        \
  template <int N = 1 head>                                                    \
  void name(T in, T &out parameters, site where = {}) {                        \
    scan<1>(&in, &out, arguments, where);                                      \
  }                                                                            \
  template <int N = 1 head>                                                    \
  void name(T in, T &out parameters, T &aggregate, site where = {}) {          \
    aggregate = scan<1>(&in, &out, arguments, where);                          \
  }                                                                            \
  template <int N head>                                                        \
  void name(T(&in)[N], T(&out)[N] parameters, site where = {}) {               \
    scan<N>(in, out, arguments, where);                                        \
  }                                                                            \
  template <int N head>                                                        \
  void name(T(&in)[N], T(&out)[N] parameters, T &aggregate, site where = {}) { \
    aggregate = scan<N>(in, out, arguments, where);                            \
  }
#define PQ_SIM_LIST(...) __VA_ARGS__
#define PQ_SIM_OPERATOR PQ_SIM_LIST(, class Op, class = if_operator<Op>)
  // clang-format off
  PQ_SIM_SCANS(InclusiveSum, , , PQ_SIM_LIST(plus(), inclusive, T()))
  PQ_SIM_SCANS(ExclusiveSum, , , PQ_SIM_LIST(plus(), from_initial, T()))
  PQ_SIM_SCANS(InclusiveScan, PQ_SIM_OPERATOR, PQ_SIM_LIST(, Op op),
               PQ_SIM_LIST(op, inclusive, T()))
  PQ_SIM_SCANS(ExclusiveScan, PQ_SIM_OPERATOR, PQ_SIM_LIST(, Op op),
               PQ_SIM_LIST(op, first_undefined, T()))
  PQ_SIM_SCANS(ExclusiveScan, PQ_SIM_OPERATOR, PQ_SIM_LIST(, T initial, Op op),
               PQ_SIM_LIST(op, from_initial, initial))
#undef PQ_SIM_OPERATOR
#undef PQ_SIM_LIST
#undef PQ_SIM_SCANS

 private:
  enum mode { inclusive, from_initial, first_undefined };
  // clang-format on

  /* Returns the aggregate, which leaves out the initial value. `in` and `out` may be the same. */
  template <int N, class Op>
  T scan(T *in, T *out, Op op, mode how, T initial, site where) {
    struct {
      T *in, *out;
      T aggregate;
    } own = {in, out, initial};
    pq_sim::meet_in_block(&own, where, [&](auto slot) {
      this->claim_storage(where);
      T total = slot(0).in[0];
      slot(0).out[0] = how == inclusive      ? total
                       : how == from_initial ? initial
                                             : pq_sim::undefined<T>();
      for (unsigned i = 1; i < Threads * N; i++) {
        T before = total;
        total = op(before, slot(i / N).in[i % N]);
        slot(i / N).out[i % N] = how == inclusive      ? total
                                 : how == from_initial ? static_cast<T>(op(initial, before))
                                                       : before;
      }
      for (unsigned thread = 0; thread < Threads; thread++) slot(thread).aggregate = total;
    });
    return own.aggregate;
  }
};

/* Only thread 0 gets the result. */
template <class T, int Threads, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS>
class BlockReduce : public pq_sim::block_primitive<Threads> {
  using site = pq_sim::site;

 public:
  using pq_sim::block_primitive<Threads>::block_primitive;

  template <class Op>
  T Reduce(T item, Op op, int valid = Threads, site where = {}) {
    pq_sim::meet_in_block(&item, where, [&](auto slot) {
      this->claim_storage(where);
      for (int thread = 1; thread < Threads; thread++) {
        if (thread < valid) slot(0) = op(slot(0), slot(thread));
        slot(thread) = pq_sim::undefined<T>();
      }
    });
    return item;
  }
  template <int N, class Op>
  T Reduce(T (&items)[N], Op op, site where = {}) {
    T total = items[0];
    for (int i = 1; i < N; i++) total = op(total, items[i]);
    return Reduce(total, op, Threads, where);
  }
  T Sum(T item, int valid = Threads, site where = {}) {
    return Reduce(item, std::plus<T>(), valid, where);
  }
  template <int N>
  T Sum(T (&items)[N], site where = {}) {
    return Reduce(items, std::plus<T>(), where);
  }
};

}  // namespace cub
#endif
