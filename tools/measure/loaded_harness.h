// Loads and calls a harness: a model that wraps one kernel, as CompiledVariant describes.
#pragma once

#include <span>
#include <string_view>

#include "support/descriptor.h"
#include "tools/model_io/model_library.h"

namespace granary {

struct KernelBuffer {
  void* data;
  int64_t bytes;
};

class LoadedHarness {
 public:
  // Loads the shared library whose bytes are `library`. If `pool` is null, the harness creates its
  // own with `threads` threads, which other harnesses may share while this one lives.
  static Result<std::unique_ptr<LoadedHarness>> Load(std::string_view library, int threads,
                                                     GranaryPool* pool, bool is_on_gpu);

  GranaryPool* pool() const { return own_pool_.get(); }

  // Calls the kernel once, and returns the seconds that it took.
  Result<double> Call(std::span<const KernelBuffer> parameters, KernelBuffer result,
                      std::span<const int64_t> variables) const;

 private:
  explicit LoadedHarness(Descriptor file) : file_(std::move(file)) {}

  // Members are destroyed in reverse order, and each depends on those before it. The file stays
  // open because the dynamic loader identifies the library by a path with its descriptor's number.
  Descriptor file_;
  ModelLibrary code_;
  Handle<GranaryModel> model_{nullptr, nullptr};
  Handle<GranaryPool> own_pool_{nullptr, nullptr};
  Handle<GranaryContext> context_{nullptr, nullptr};
  decltype(MODEL_run)* run_ = nullptr;
  bool is_on_gpu_ = false;
};

}  // namespace granary
