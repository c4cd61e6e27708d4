// The caller's side of HarnessOf.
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
  // Without a `pool` it makes one of `threads`, which others may share for as long as it lives.
  static Result<std::unique_ptr<LoadedHarness>> Load(std::string_view library, int threads,
                                                     GranaryPool* pool, bool is_on_gpu);

  GranaryPool* pool() const { return own_pool_.get(); }

  // Returns the seconds that it took.
  Result<double> Call(std::span<const KernelBuffer> parameters, KernelBuffer result,
                      std::span<const int64_t> variables) const;

 private:
  explicit LoadedHarness(Descriptor file) : file_(std::move(file)) {}

  // Each member needs those before it to outlive it. The file's number names the library.
  Descriptor file_;
  ModelLibrary code_;
  Handle<GranaryModel> model_{nullptr, nullptr};
  Handle<GranaryPool> own_pool_{nullptr, nullptr};
  Handle<GranaryContext> context_{nullptr, nullptr};
  decltype(MODEL_run)* run_ = nullptr;
  bool is_on_gpu_ = false;
};

}  // namespace granary
