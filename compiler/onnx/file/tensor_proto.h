// Between ONNX's TensorProto and TensorData.
#pragma once

#include <string>
#include <string_view>

#include "compiler/onnx/file/external_data.h"
#include "ir/tensor_data.h"
#include "support/bytes.h"
#include "support/error.h"

namespace granary::onnx_import {

struct NamedTensor {
  std::string name;
  Result<TensorData> data;  // Fails for an unsupported type, or for elements that are missing.
};

// Fails if `bytes` are not a TensorProto. Elements that are stored as they lie in memory are not
// copied.
Result<NamedTensor> DecodeTensor(const SharedBytes& bytes, ExternalData& external_data);

std::string EncodeTensor(const TensorData& tensor, std::string_view name);

}  // namespace granary::onnx_import
