// Runs a compiled model on its caller's device tensors and stream. LoadedModel takes only host
// tensors.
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

  // Returns whether an output's shape depends on data. Such a model can return only host tensors.
  Result<bool> HasShapeFromData(std::span<const DeviceTensor> inputs, size_t output_count) const;

  // Returns a call that runs the model once. The model and the tensors must outlive it.
  Result<BoundCall> Bind(std::span<const DeviceTensor> inputs,
                         std::span<const DeviceTensor> outputs) const;
};

}  // namespace granary::gpu_bundle
