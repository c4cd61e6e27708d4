// Manages the memory of the CPU or GPU on which kernels are measured, and puts its caches into the
// state that a kernel would find inside a model.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/c_interface.h"
#include "tools/model_io/gpu.h"

namespace granary {

// A Processor must outlive the memory that it returns.
class Processor {
 public:
  static Result<std::unique_ptr<Processor>> Open(bool is_gpu);

  bool IsGpu() const { return gpu_.has_value(); }
  const std::string& name() const { return name_; }

  // Copies `bytes` into the processor's memory, aligned as a model's buffers are.
  Result<SharedHandle> Upload(std::string_view bytes) const;
  Result<std::string> Download(const SharedHandle& memory, size_t bytes) const;

  // Returns `bytes` of synthetic weights, in no particular layout. They come from a ring, in which
  // about `cycle_bytes` of other weights have been used since these last were. They stay valid
  // until a call with a longer cycle or more bytes.
  Result<void*> ColdWeights(DType dtype, int64_t bytes, int64_t cycle_bytes);
  // Reads the rings back into the caches if the cycle is short enough to fit, since compiling the
  // candidates has evicted them.
  void WarmWeights(int64_t cycle_bytes) const;

  // Rewrites `memory` with its own contents, a part on each thread, so that the caches hold it as
  // if an earlier kernel had just produced it. Does nothing on a GPU.
  void Rewrite(void* memory, int64_t bytes, GranaryPool* pool) const;

 private:
  struct WeightRing {
    SharedHandle memory;
    int64_t bytes = 0;
    int64_t next = 0;
  };

  std::optional<Gpu> gpu_;
  std::string name_;
  std::map<DType, WeightRing> rings_;
};

}  // namespace granary
