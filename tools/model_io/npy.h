// Reads NumPy's .npy files, in format versions 1 to 3, and writes them. Errors name the file.
#pragma once

#include <filesystem>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// Reads a whole file. Big-endian elements and Fortran order are converted.
Result<TensorData> ReadNpy(const std::filesystem::path& path);

// Replaces the file atomically. Refuses bf16, for which NumPy has no type.
Status WriteNpy(const std::filesystem::path& path, const TensorData& tensor);

}  // namespace granary
