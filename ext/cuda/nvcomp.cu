#include "cuda/nvcomp.cuh"

#ifdef PQ_NVCOMP

#include <dlfcn.h>
#include <limits.h>
#include <nvcomp.h>
#include <nvcomp/zstd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "cuda/zstd_check.cuh"

namespace {

constexpr char LIBRARY[] = "libnvcomp.so.5";
constexpr size_t ALIGNMENT = 256;

char own_folder[PATH_MAX];
char loaded_version[32];
decltype(&nvcompBatchedZstdDecompressGetTempSizeAsync) get_scratch_size;
decltype(&nvcompBatchedZstdDecompressAsync) decompress;

/* Now, since the name that loaded this library may be relative to a folder that the process
 * later leaves. */
__attribute__((constructor)) void find_own_folder() {
  Dl_info self;
  if (!dladdr(own_folder, &self) || !self.dli_fname || !realpath(self.dli_fname, own_folder)) {
    own_folder[0] = '\0';
    return;
  }
  strrchr(own_folder, '/')[1] = '\0';
}

void *open_near(const char *folder) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s%s%s", own_folder, folder, LIBRARY);
  return own_folder[0] ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
}

/* Only then is the folder above known to be trusted with code: it could be /tmp. */
bool is_in_python_package() {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s__init__.py", own_folder);
  return own_folder[0] && access(path, F_OK) == 0;
}

/* Where make, make install and pip put it, and then wherever the loader finds it. */
void *open_library() {
  void *library = open_near("");
  if (!library) library = open_near("parquet_gpu.libs/");
  if (!library && is_in_python_package()) library = open_near("../nvidia/libnvcomp/lib64/");
  return library ? library : dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

#define FIND(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

void load() {
  const char *setting = getenv("PARQUET_GPU_NVCOMP");
  if (setting && strcmp(setting, "off") == 0) return;
  void *library = open_library();
  if (!library) return;
  auto get_properties = FIND(library, nvcompGetProperties);
  auto get_alignments = FIND(library, nvcompBatchedZstdDecompressGetRequiredAlignments);
  get_scratch_size = FIND(library, nvcompBatchedZstdDecompressGetTempSizeAsync);
  decompress = FIND(library, nvcompBatchedZstdDecompressAsync);
  nvcompProperties_t properties;
  nvcompAlignmentRequirements_t needs;
  if (get_properties && get_alignments && get_scratch_size && decompress &&
      get_properties(&properties) == nvcompSuccess &&
      get_alignments(nvcompBatchedZstdDecompressDefaultOpts, &needs) == nvcompSuccess &&
      needs.input == 1 && needs.output <= 16 && needs.temp <= ALIGNMENT) {
    snprintf(loaded_version, sizeof loaded_version, "%u.%u.%u", properties.version / 1000,
             properties.version % 1000 / 100, properties.version % 100);
  }
}

/* The arrays of a call, side by side. From `written` on they are its results. */
struct arrays {
  arrays(uint8_t *base, size_t count)
      : inputs(reinterpret_cast<const void **>(base)),
        outputs(reinterpret_cast<void **>(base) + count),
        input_sizes(reinterpret_cast<size_t *>(outputs + count)),
        output_sizes(input_sizes + count),
        written(output_sizes + count),
        tally(reinterpret_cast<pq_zstd_tally *>(written + count)),
        statuses(reinterpret_cast<nvcompStatus_t *>(tally + 1)) {}
  static size_t results_size(size_t count) {
    return count * (sizeof(size_t) + sizeof(nvcompStatus_t)) + sizeof(pq_zstd_tally);
  }
  static size_t size(size_t count) { return count * 4 * sizeof(size_t) + results_size(count); }
  const void **inputs;
  void **outputs;
  size_t *input_sizes, *output_sizes, *written;
  pq_zstd_tally *tally;
  nvcompStatus_t *statuses;
};

}  // namespace

bool pq_nvcomp_load(char *version, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  snprintf(version, size, "%s", loaded_version);
  return loaded_version[0] != '\0';
}

bool pq_nvcomp_plan(const pq_plan *plan, pq_nvcomp_call *out) {
  size_t largest = 0;
  *out = {};
  for (uint32_t i = 0; i < plan->page_count; i++) {
    const pq_stored_page &page = plan->pages[i].stored;
    if (page.codec != PQ_ZSTD) continue;
    out->page_count++;
    largest = PQ_MAX(largest, page.body_size);
    out->body_bytes += page.body_size;
  }
  out->arguments_size = pq_round_up(arrays::size(out->page_count), ALIGNMENT);
  /* nvCOMP allows for one block to a chunk or to each 128 KB, and traps if the tables of a frame's
   * smaller blocks overflow that. So ask as if each block that the check admits were a chunk. */
  size_t blocks = pq_zstd_most_blocks(out->page_count, out->body_bytes);
  if (!loaded_version[0] || out->page_count == 0 ||
      get_scratch_size(blocks, largest, nvcompBatchedZstdDecompressDefaultOpts, &out->scratch_size,
                       out->body_bytes) != nvcompSuccess) {
    return false;
  }
  size_t for_check = pq_zstd_check_scratch_size(out->page_count, out->body_bytes);
  out->scratch_size = PQ_MAX(out->scratch_size, for_check);
  return true;
}

cudaError_t pq_nvcomp_run(const pq_nvcomp_call *call, const pq_plan *plan, uint8_t *arguments,
                          uint8_t *device, cudaStream_t stream) {
  arrays here(arguments, call->page_count);
  arrays there(device, call->page_count);
  for (size_t i = 0, next = 0; i < plan->page_count; i++) {
    const pq_page &page = plan->pages[i];
    if (page.stored.codec != PQ_ZSTD) continue;
    uint32_t levels = pq_stored_levels_size(&page.stored);
    here.inputs[next] = page.input + levels;
    here.input_sizes[next] = page.stored.size - levels;
    here.outputs[next] = page.body;
    here.output_sizes[next] = page.stored.body_size;
    here.written[next] = 0;
    here.statuses[next++] = nvcompErrorCannotDecompress;
  }
  *here.tally = {};
  uint8_t *scratch = device + call->arguments_size;
  cudaError_t result =
      cudaMemcpyAsync(device, arguments, call->arguments_size, cudaMemcpyHostToDevice, stream);
  if (result == cudaSuccess) {
    result = pq_zstd_check({there.inputs, there.input_sizes, there.output_sizes, call->page_count,
                            call->body_bytes, there.tally},
                           scratch, stream);
  }
  /* If the call is refused, the results stay as they were just set: failed. */
  if (result != cudaSuccess ||
      decompress(there.inputs, there.input_sizes, there.output_sizes, there.written,
                 call->page_count, scratch, call->scratch_size, there.outputs,
                 nvcompBatchedZstdDecompressDefaultOpts, there.statuses, stream) != nvcompSuccess) {
    return result;
  }
  return cudaMemcpyAsync(here.written, there.written, arrays::results_size(call->page_count),
                         cudaMemcpyDeviceToHost, stream);
}

bool pq_nvcomp_succeeded(const pq_nvcomp_call *call, uint8_t *arguments) {
  arrays here(arguments, call->page_count);
  for (size_t i = 0; i < call->page_count; i++) {
    if (here.statuses[i] != nvcompSuccess || here.written[i] != here.output_sizes[i]) return false;
  }
  return here.tally->refused == 0;
}

#else /* built without its headers */

bool pq_nvcomp_load(char *, size_t) { return false; }

bool pq_nvcomp_plan(const pq_plan *, pq_nvcomp_call *) { return false; }

cudaError_t pq_nvcomp_run(const pq_nvcomp_call *, const pq_plan *, uint8_t *, uint8_t *,
                          cudaStream_t) {
  return cudaErrorInvalidValue;
}

bool pq_nvcomp_succeeded(const pq_nvcomp_call *, uint8_t *) { return false; }

#endif
