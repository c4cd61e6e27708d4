// The state of the fake driver. These variables of the environment shape it:
//   FAKE_CUDA_CAPABILITY  The GPU's architecture, or 0 for no GPU. The default of 100 is newer than
//                         any target, so that models load their PTX: a cubin does nothing here.
//   FAKE_CUDA_MEMORY      The bytes of memory that the GPU has.
//   FAKE_CUDA_FAIL        Which call fails, counted from 1 among those that are logged.
//   FAKE_CUDA_LOG         A file that gets a line for each call that is not a clean-up.
#pragma once

#include <cuda.h>

#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/cuda/fake/device_memory.h"
#include "tests/cuda/fake/ptx.h"
#include "tests/cuda/fake/violation.h"

namespace granary::fake_cuda {

// Queued work runs only when the host waits for it, so it reads its inputs as late as a real GPU
// may.
using GpuWork = std::vector<std::function<void()>>;

}  // namespace granary::fake_cuda

struct CUctx_st {
  int references = 0;
};

struct CUfunc_st {
  const granary::fake_cuda::PtxEntry* entry = nullptr;  // Null in a cubin.
  unsigned max_shared_bytes = 48 << 10;
};

struct CUmod_st {
  std::optional<granary::fake_cuda::PtxModule> ptx;
  std::map<std::string, CUfunction> functions;
};

struct CUstream_st {
  granary::fake_cuda::GpuWork pending;
};

struct CUgraphNode_st {
  CUgraph graph;
  size_t position;
};

// A graph is a chain, so its work is in order.
struct CUgraph_st {
  granary::fake_cuda::GpuWork work;
  std::vector<CUgraphNode> nodes;
};

struct CUgraphExec_st {
  granary::fake_cuda::GpuWork work;
  CUgraph origin;
};

namespace granary::fake_cuda {

class FakeGpu {
 public:
  FakeGpu();
  // Reports as a leak whatever is still allocated when the process ends.
  ~FakeGpu();

  // Logs a call, and says whether it is the one to fail.
  bool Fails(std::string_view call);

  template <typename Object>
  Object* Create(Object object) {
    const auto shared = std::make_shared<Object>(std::move(object));
    objects_.emplace(shared.get(), shared);
    return shared.get();
  }

  template <typename Object>
  Object& Live(Object* handle) const {
    if (!objects_.contains(handle)) Violation("a handle is null, made up or destroyed");
    return *handle;
  }

  void Destroy(auto* handle) { objects_.erase(&Live(handle)); }

  CUstream_st& StreamOf(CUstream handle) { return handle == nullptr ? default_ : Live(handle); }
  void Enqueue(CUstream handle, std::function<void()> work);

  const int capability;
  const size_t memory_bytes;
  std::mutex mutex;
  bool is_initialized = false;
  CUctx_st primary_context;
  DeviceMemory memory;

 private:
  std::ofstream log_;
  int64_t calls_until_failure_;
  std::map<const void*, std::shared_ptr<void>> objects_;
  CUstream_st default_;
};

}  // namespace granary::fake_cuda
