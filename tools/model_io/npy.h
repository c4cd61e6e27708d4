// NumPy's .npy files, in format versions 1 to 3. Errors name the file.
#pragma once

#include <filesystem>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// Maps the file. Big-endian elements and Fortran order are converted, in a copy.
Result<TensorData> ReadNpy(const std::filesystem::path& path);

// Replaces the file atomically. Refuses bf16, for which NumPy has no type.
Status WriteNpy(const std::filesystem::path& path, const TensorData& tensor);

}  // namespace granary
