/* Times one launch of our codec kernels, and of nvCOMP's batched call, on the same pages.
 *
 *   inflate_pages snappy|zstd RUNS
 *
 * Each line of input is `COUNT LISTING`, where the listing is matrix_pages.py's; its pages are
 * copied as often as COUNT needs. The answer is one line: a message, or JSON with each side's times
 * by CUDA events. Both outputs must equal that of the codec's own library on the host.
 * nvCOMP 5 is opened at run time, and left out if it is absent. */
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "codec/codec.h"
#include "cuda/stages.cuh"

namespace {

/* nvCOMP's options for either codec. All zeros are the defaults. */
struct peer_options {
  int words[16];
};

struct peer_calls {
  int (*temp_size)(size_t count, size_t largest, peer_options options, size_t *size, size_t total);
  int (*inflate)(const void *const *inputs, const size_t *input_sizes, const size_t *rooms,
                 size_t *output_sizes, size_t count, void *temp, size_t temp_size,
                 void *const *outputs, peer_options options, int *statuses, cudaStream_t stream);
};

peer_calls open_peer(pq_codec codec) {
  void *library = dlopen("libnvcomp.so.5", RTLD_NOW);
  if (!library) {
    std::fprintf(stderr, "nvCOMP is skipped: %s\n", dlerror());
    return {};
  }
  std::string stem = codec == PQ_SNAPPY ? "nvcompBatchedSnappy" : "nvcompBatchedZstd";
  void *temp_size = dlsym(library, (stem + "DecompressGetTempSizeAsync").c_str());
  void *inflate = dlsym(library, (stem + "DecompressAsync").c_str());
  if (!temp_size || !inflate) {
    std::fprintf(stderr, "nvCOMP is skipped: it lacks the %s calls\n", stem.c_str());
    return {};
  }
  return {reinterpret_cast<decltype(peer_calls::temp_size)>(temp_size),
          reinterpret_cast<decltype(peer_calls::inflate)>(inflate)};
}

void require(bool holds, const std::string &failure) {
  if (!holds) throw std::runtime_error(failure);
}

void check(cudaError_t result) { require(result == cudaSuccess, cudaGetErrorString(result)); }

size_t room_for(size_t size) { return (size + PQ_PADDING + 255) / 256 * 256; }

/* Pages side by side on the host, as stored and inflated. */
struct page_set {
  std::vector<pq_stored_page> pages;
  std::vector<size_t> body_starts;
  std::vector<uint8_t> stored, bodies;

  page_set(const std::string &listing, size_t most, pq_codec codec) {
    std::ifstream lines(listing);
    pq_stored_page page = {};
    page.codec = codec;
    std::string path;
    while (pages.size() < most && lines >> page.offset >> page.size >> page.body_size >> std::ws &&
           std::getline(lines, path)) {
      std::ifstream file(path, std::ios::binary);
      file.seekg(static_cast<std::streamoff>(page.offset));
      page.offset = stored.size();
      body_starts.push_back(bodies.size());
      stored.resize(stored.size() + room_for(page.size));
      bodies.resize(bodies.size() + room_for(page.body_size));
      require(file.read(reinterpret_cast<char *>(&stored[page.offset]), page.size) &&
                  pq_inflate(&page, &stored[page.offset], &bodies[body_starts.back()]) == PQ_OK,
              path + ": a page cannot be read");
      pages.push_back(page);
    }
    require(!pages.empty(), listing + ": no pages");
  }
};

/* Grid: one block a page. */
__global__ void compare(const pq_page *pages, const uint8_t *const *expected, uint32_t *wrong) {
  const pq_page &page = pages[blockIdx.x];
  bool differs = page.fault != PQ_FAULT_NONE;
  for (uint32_t i = threadIdx.x; i < page.stored.body_size; i += PQ_THREADS) {
    differs |= page.body[i] != expected[blockIdx.x][i];
  }
  if (differs) atomicAdd(wrong, 1U);
}

class contest {
 public:
  contest(pq_runner &on, int run_count) : runner(on), stream(on.lane->stream), runs(run_count) {}
  contest(const contest &) = delete;
  ~contest() {
    for (void *buffer : buffers) cudaFree(buffer);
  }

  void place(const page_set &set, size_t count) {
    size_t distinct = set.pages.size();
    size_t copies = (count + distinct - 1) / distinct;
    uint8_t *inputs = take<uint8_t>(copies * set.stored.size());
    const uint8_t *first = send(set.stored), *bodies = send(set.bodies);
    for (size_t i = 0; i < copies; i++) {
      check(cudaMemcpyAsync(inputs + i * set.stored.size(), first, set.stored.size(),
                            cudaMemcpyDeviceToDevice, stream));
    }
    outputs = take<uint8_t>(output_size = copies * set.bodies.size());
    std::vector<const uint8_t *> answers;
    for (size_t i = 0; i < count; i++) {
      pq_page page = {};
      page.stored = set.pages[i % distinct];
      page.input = inputs + i / distinct * set.stored.size() + page.stored.offset;
      page.body = outputs + i / distinct * set.bodies.size() + set.body_starts[i % distinct];
      pages.push_back(page);
      answers.push_back(bodies + set.body_starts[i % distinct]);
      stored_bytes += page.stored.size;
      inflated_bytes += page.stored.body_size;
    }
    expected = send(answers);
  }

  std::string report(pq_codec codec, const peer_calls &peer) {
    std::string text = "{\"gpu\":" + attempt([&] { return ours(codec); });
    if (peer.inflate) text += ",\"nvcomp\":" + attempt([&] { return theirs(peer); });
    return text + ",\"stored_bytes\":" + std::to_string(stored_bytes) +
           ",\"inflated_bytes\":" + std::to_string(inflated_bytes) +
           ",\"peak_gpu_memory\":" + std::to_string(taken_bytes) + "}";
  }

 private:
  pq_runner &runner;
  cudaStream_t stream;
  int runs;
  std::vector<void *> buffers;
  std::vector<pq_page> pages;
  uint8_t *outputs = nullptr;
  const uint8_t *const *expected = nullptr;
  size_t output_size = 0, stored_bytes = 0, inflated_bytes = 0, taken_bytes = 0;

  template <class T>
  T *take(size_t count) {
    void *buffer = nullptr;
    check(cudaMalloc(&buffer, room_for(count * sizeof(T))));
    buffers.push_back(buffer);
    taken_bytes += count * sizeof(T);
    return static_cast<T *>(buffer);
  }

  template <class T>
  T *send(const std::vector<T> &items) {
    T *copy = take<T>(items.size());
    check(cudaMemcpyAsync(copy, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice,
                          stream));
    check(cudaStreamSynchronize(stream));
    return copy;
  }

  template <class Side>
  static std::string attempt(Side side) {
    try {
      return "{\"seconds\":[" + side() + "]}";
    } catch (const std::runtime_error &error) {
      return std::string("{\"error\":\"") + error.what() + "\"}";
    }
  }

  /* Each run starts from a cleared output, and the last is verified. */
  template <class Launch>
  std::string time(const pq_page *on_device, Launch launch) {
    std::string times;
    for (int i = 0; i < runs; i++) {
      uint64_t nanoseconds = 0;
      runner.zero(outputs, output_size);
      runner.mark(PQ_MARK_SENT);
      launch();
      runner.mark(PQ_MARK_INFLATED);
      runner.wait();
      runner.add_time(PQ_MARK_INFLATED, &nanoseconds);
      times += (i ? "," : "") + std::to_string(nanoseconds) + "e-9";
    }
    uint32_t wrong = 0, *counter = take<uint32_t>(1);
    runner.zero(counter, sizeof wrong);
    runner.launch(compare, static_cast<uint32_t>(pages.size()), on_device, expected, counter);
    runner.fetch(&wrong, counter, sizeof wrong);
    runner.wait();
    if (!runner.ok()) throw std::runtime_error(runner.error->message);
    require(wrong == 0, "the output is wrong");
    return times;
  }

  std::string ours(pq_codec codec) {
    pq_page_plan &on_host = runner.job->plan;
    on_host.pages = pages.data();
    on_host.page_count = static_cast<uint32_t>(pages.size());
    pq_page_plan plan = on_host;
    plan.pages = send(pages);
    if (codec == PQ_SNAPPY) return time(plan.pages, [&] { pq_inflate_snappy(plan, runner); });
    uint8_t *scratch = take<uint8_t>(pq_zstd_scratch_size(on_host));
    return time(plan.pages, [&] { pq_inflate_zstd(plan, scratch, runner); });
  }

  std::string theirs(const peer_calls &peer) {
    std::vector<const void *> from;
    std::vector<void *> to;
    std::vector<size_t> sizes, rooms;
    for (const pq_page &page : pages) {
      from.push_back(page.input);
      to.push_back(page.body);
      sizes.push_back(page.stored.size);
      rooms.push_back(page.stored.body_size);
    }
    auto succeed = [](int status) { require(status == 0, "status " + std::to_string(status)); };
    size_t count = pages.size(), temp_size = 0;
    succeed(peer.temp_size(count, *std::max_element(rooms.begin(), rooms.end()), {}, &temp_size,
                           inflated_bytes));
    return time(send(pages), [&, from = send(from), sizes = send(sizes), rooms = send(rooms),
                              to = send(to), written = take<size_t>(count),
                              temp = take<uint8_t>(temp_size), statuses = take<int>(count)] {
      succeed(peer.inflate(from, sizes, rooms, written, count, temp, temp_size, to, {}, statuses,
                           stream));
    });
  }
};

std::string answer(const page_set &set, size_t count, pq_codec codec, int runs,
                   const peer_calls &peer) {
  pq_error error;
  pq_gpu *gpu = nullptr;
  if (pq_gpu_get(0, &gpu, &error) != PQ_OK) return error.message;
  pq_job job = {};
  std::string text;
  pq_on_lane(gpu, &job, &error, [&](pq_runner &runner) {
    contest both(runner, runs);
    both.place(set, count);
    text = both.report(codec, peer);
  });
  return text.empty() ? error.message : text;
}

}  // namespace

int main(int count, char **arguments) {
  std::string name = count == 3 ? arguments[1] : "";
  int runs = count == 3 ? std::atoi(arguments[2]) : 0;
  if (runs < 1 || (name != "snappy" && name != "zstd")) {
    std::fputs("usage: inflate_pages snappy|zstd RUNS\n", stderr);
    return 2;
  }
  pq_codec codec = name == "snappy" ? PQ_SNAPPY : PQ_ZSTD;
  peer_calls peer = open_peer(codec);
  size_t pages = 0;
  for (std::string listing; std::cin >> pages >> std::ws && std::getline(std::cin, listing);) {
    try {
      std::cout << answer(page_set(listing, pages, codec), pages, codec, runs, peer) << std::endl;
    } catch (const std::exception &error) {
      std::cout << error.what() << std::endl;
    }
  }
  return 0;
}
