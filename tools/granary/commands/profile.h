#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/model_io/loaded_model.h"

namespace granary {

// A table of where a run's time goes, with a line for each kernel, the slowest first. Each time is
// the median of `runs` runs. `manifest` is the model's NAME.json, which counts each kernel's work.
Result<std::string> Profile(LoadedModel& model, const std::vector<TensorData>& inputs, int runs,
                            const std::filesystem::path& manifest);

}  // namespace granary
