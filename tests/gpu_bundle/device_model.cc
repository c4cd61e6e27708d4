#include "tests/gpu_bundle/device_model.h"

#include <algorithm>

namespace granary::gpu_bundle {
namespace {

std::vector<GranaryTensor> ViewsOf(std::span<const DeviceTensor> tensors) {
  std::vector<GranaryTensor> views;
  for (const DeviceTensor& tensor : tensors) views.push_back(tensor.View());
  return views;
}

}  // namespace

Result<DeviceModel> DeviceModel::Load(const Gpu& gpu, const std::filesystem::path& folder) {
  DeviceModel loaded;
  loaded.code = GRANARY_TRY(ModelLibrary::Open((folder / "libmodel.so").string(), "model"));
  const ModelLibrary& code = loaded.code;
  const std::filesystem::path weights = folder / "model.weights";
  loaded.model = GRANARY_TRY(
      code.Create<GranaryModel, decltype(MODEL_load)>("load", "unload", weights.c_str()));
  loaded.context = GRANARY_TRY(code.Create<GranaryContext, decltype(MODEL_create_context)>(
      "create_context", "destroy_context", loaded.model.get(), nullptr));
  auto* set_stream = GRANARY_TRY(code.Find<decltype(MODEL_set_stream)>("set_stream"));
  GRANARY_TRY(CallModel(set_stream, loaded.context.get(), gpu.stream.get()));
  return loaded;
}

Result<bool> DeviceModel::HasShapeFromData(std::span<const DeviceTensor> inputs,
                                           size_t output_count) const {
  const std::vector<GranaryTensor> views = ViewsOf(inputs);
  const GranaryPort* ports = nullptr;
  auto* describe = GRANARY_TRY(code.Find<decltype(MODEL_describe_outputs)>("describe_outputs"));
  GRANARY_TRY(CallModel(describe, context.get(), views.data(), views.size(), &ports));
  return std::ranges::any_of(std::span(ports, output_count), [](const GranaryPort& port) {
    return std::ranges::contains(std::span(port.tensor.shape, port.tensor.ndim),
                                 int64_t{GRANARY_UNKNOWN_EXTENT});
  });
}

Result<BoundCall> DeviceModel::Bind(std::span<const DeviceTensor> inputs,
                                    std::span<const DeviceTensor> outputs) const {
  auto* run = GRANARY_TRY(code.Find<decltype(MODEL_run)>("run"));
  return [run, context = context.get(), from = ViewsOf(inputs), into = ViewsOf(outputs)] {
    return CallModel(run, context, from.data(), from.size(), into.data(), into.size());
  };
}

}  // namespace granary::gpu_bundle
