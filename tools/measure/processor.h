// The processor that kernels run on, and its memory, whose caches are kept as a model keeps them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/c_interface.h"
#include "tools/model_io/gpu.h"

namespace granary {

// It must outlive its memory.
class Processor {
 public:
  static Result<std::unique_ptr<Processor>> Open(bool is_gpu);

  bool IsGpu() const { return gpu_.has_value(); }
  const std::string& name() const { return name_; }

  // A copy, aligned as a model's buffers are.
  Result<Owned> Upload(std::string_view bytes) const;
  Result<std::string> Download(const Owned& memory, size_t bytes) const;

  // Weights that were last read `cycle_bytes` of others ago. Their values are made up, and in no
  // layout. They last until a call with a longer cycle or more bytes.
  Result<void*> ColdWeights(DType dtype, int64_t bytes, int64_t cycle_bytes);
  // Brings those of a short cycle back into the caches that a compile has pushed them out of.
  void RecallWeights(int64_t cycle_bytes) const;

  // Leaves memory as an earlier kernel would: just written, a part by each thread.
  void Rewrite(void* memory, int64_t bytes, GranaryPool* pool) const;

 private:
  struct WeightRing {
    Owned memory;
    int64_t bytes = 0;
    int64_t next = 0;
  };

  std::optional<Gpu> gpu_;
  std::string name_;
  std::map<DType, WeightRing> rings_;
};

}  // namespace granary
