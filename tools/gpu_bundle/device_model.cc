#include "tools/gpu_bundle/device_model.h"

#include <algorithm>

namespace granary::gpu_bundle {
namespace {

std::vector<GranaryTensor> ViewsOf(std::span<const DeviceTensor> tensors) {
  std::vector<GranaryTensor> views;
  for (const DeviceTensor& tensor : tensors) views.push_back(tensor.View());
  return views;
}

// Fails with the model's own message.
template <typename... Arguments>
Status Ask(const CLibrary& code, const char* symbol, Arguments... arguments) {
  GranaryError error{};
  const Status status = code.Call(symbol, arguments..., &error);
  return WithContext(error.message, status);
}

}  // namespace

Result<DeviceModel> DeviceModel::Load(const Gpu& gpu, const std::filesystem::path& folder) {
  DeviceModel loaded{GRANARY_TRY(CLibrary::Open({(folder / "libmodel.so").string()}))};
  const CLibrary& code = loaded.code;
  auto* unload = GRANARY_TRY(code.Find<void(void*)>("model_unload"));
  auto* destroy = GRANARY_TRY(code.Find<void(void*)>("model_destroy_context"));
  void* model = nullptr;
  GRANARY_TRY(Ask(code, "model_load", (folder / "model.weights").c_str(), &model));
  loaded.model = Owned(model, unload);
  void* context = nullptr;
  GranaryPool* const no_pool = nullptr;
  GRANARY_TRY(Ask(code, "model_create_context", model, no_pool, &context));
  loaded.context = Owned(context, destroy);
  GRANARY_TRY(Ask(code, "model_set_stream", context, gpu.stream.get()));
  return loaded;
}

Result<bool> DeviceModel::HasShapeFromData(std::span<const DeviceTensor> inputs,
                                           size_t output_count) const {
  const std::vector<GranaryTensor> views = ViewsOf(inputs);
  const GranaryPort* ports = nullptr;
  GRANARY_TRY(
      Ask(code, "model_describe_outputs", context.get(), views.data(), views.size(), &ports));
  return std::ranges::any_of(std::span(ports, output_count), [](const GranaryPort& port) {
    return std::ranges::contains(std::span(port.tensor.shape, port.tensor.ndim),
                                 int64_t{GRANARY_UNKNOWN_EXTENT});
  });
}

Result<Action> DeviceModel::Bind(std::span<const DeviceTensor> inputs,
                                 std::span<const DeviceTensor> outputs) const {
  auto* run = GRANARY_TRY(code.Find<decltype(MODEL_run)>("model_run"));
  return [run, context = static_cast<GranaryContext*>(context.get()), from = ViewsOf(inputs),
          into = ViewsOf(outputs)]() -> Status {
    GranaryError error;
    if (run(context, from.data(), from.size(), into.data(), into.size(), &error) == GRANARY_OK)
      return {};
    return Fail("{}", std::string_view(error.message));
  };
}

}  // namespace granary::gpu_bundle
