// Makes small tensors from literal values, for tests.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/tensor_data.h"

namespace granary {

inline TensorData Floats(const std::vector<int64_t>& shape, const std::vector<float>& values) {
  return TensorData::Of(DType::kF32, shape, values);
}

inline TensorData Integers(const std::vector<int64_t>& shape, const std::vector<int64_t>& values) {
  return TensorData::Of(DType::kI64, shape, values);
}

inline TensorData Truth(bool value) {
  return TensorData::Of<uint8_t>(DType::kBool, {}, {static_cast<uint8_t>(value)});
}

}  // namespace granary
