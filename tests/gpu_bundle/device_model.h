// A compiled model that runs on its caller's device tensors and stream. LoadedModel takes only the
// host's.
#pragma once

#include <filesystem>
#include <span>

#include "tools/model_io/gpu.h"
#include "tools/model_io/model_library.h"

namespace granary::gpu_bundle {

struct DeviceModel {
  ModelLibrary code;
  Handle<GranaryModel> model{nullptr, nullptr};
  Handle<GranaryContext> context{nullptr, nullptr};

  // Opens libmodel.so and model.weights in `folder`.
  static Result<DeviceModel> Load(const Gpu& gpu, const std::filesystem::path& folder);

  // Then only the host can receive its outputs.
  Result<bool> HasShapeFromData(std::span<const DeviceTensor> inputs, size_t output_count) const;

  // This and the tensors must outlive the action.
  Result<Action> Bind(std::span<const DeviceTensor> inputs,
                      std::span<const DeviceTensor> outputs) const;
};

}  // namespace granary::gpu_bundle
