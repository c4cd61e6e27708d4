#include "tools/measure/loaded_harness.h"

#include <array>
#include <chrono>
#include <vector>

#include "compiler/link/dlpack_type.h"
#include "compiler/tune/measure/comparison.h"
#include "compiler/weights/weights_file.h"
#include "support/memory_file.h"

namespace granary {

Result<std::unique_ptr<LoadedHarness>> LoadedHarness::Load(std::string_view library, int threads,
                                                           GranaryPool* pool, bool is_on_gpu) {
  std::unique_ptr<LoadedHarness> harness(new LoadedHarness(GRANARY_TRY(MakeMemoryFile(library))));
  Result<ModelLibrary> opened = ModelLibrary::Open(PathOf(harness->file_), kHarnessName);
  if (!opened) return Fail("this machine cannot load code for the target");
  harness->code_ = *std::move(opened);
  const ModelLibrary& code = harness->code_;

  const Descriptor no_weights = GRANARY_TRY(MakeMemoryFile(WeightsFile({})));
  harness->model_ = GRANARY_TRY(code.Create<GranaryModel, decltype(MODEL_load)>(
      "load", "unload", PathOf(no_weights).c_str()));
  if (pool == nullptr) {
    harness->own_pool_ = GRANARY_TRY(code.Create<GranaryPool, decltype(MODEL_create_pool)>(
        "create_pool", "destroy_pool", threads));
    pool = harness->pool();
  }
  harness->context_ = GRANARY_TRY(code.Create<GranaryContext, decltype(MODEL_create_context)>(
      "create_context", "destroy_context", harness->model_.get(), pool));
  harness->run_ = GRANARY_TRY(code.Find<decltype(MODEL_run)>("run"));
  harness->is_on_gpu_ = is_on_gpu;
  return harness;
}

Result<double> LoadedHarness::Call(std::span<const KernelBuffer> parameters, KernelBuffer result,
                                   std::span<const int64_t> variables) const {
  const auto tensor_of = [&](void* data, std::span<const int64_t> shape) {
    return GranaryTensor{.data = data,
                         .device = {is_on_gpu_ ? GRANARY_CUDA : GRANARY_CPU},
                         .ndim = static_cast<int32_t>(shape.size()),
                         .dtype = ToDlpack(DType::kU8),
                         .shape = shape.data()};
  };
  std::vector<GranaryTensor> inputs;
  for (const KernelBuffer& each : parameters)
    inputs.push_back(tensor_of(each.data, {&each.bytes, 1}));
  std::vector<std::array<int64_t, 2>> sizes{{0, result.bytes}};
  for (const int64_t value : variables) sizes.push_back({0, value});
  for (const auto& shape : sizes) inputs.push_back(tensor_of(nullptr, shape));
  const GranaryTensor output = tensor_of(result.data, {&result.bytes, 1});

  const auto start = std::chrono::steady_clock::now();
  GRANARY_TRY(CallModel(run_, context_.get(), inputs.data(), inputs.size(), &output, size_t{1}));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace granary
