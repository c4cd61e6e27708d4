// Converts between the bytes of ONNX's TensorProto and TensorData.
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
  Result<TensorData> data;  // It is an error if the type is unsupported or elements are missing.
};

// Fails only if `bytes` are not a TensorProto. Elements that are stored in their in-memory format
// are not copied, and those that are narrower than a byte stay packed.
Result<NamedTensor> DecodeTensor(const SharedBytes& bytes, ExternalData& external_data);

// Returns the bytes of a TensorProto, or an empty string if the tensor is too large for one.
std::string EncodeTensor(const TensorData& tensor, std::string_view name);

}  // namespace granary::onnx_import
