// Decodes the formats in which GGUF files quantise tensors. Each stores a block of elements, with
// its scales, in a fixed number of bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/frontend/graph_builder.h"
#include "support/error.h"

namespace granary::onnx_import {

struct GgufFormat {
  std::string_view name;  // As DequantizePacked spells it.
  int64_t elements;
  int64_t bytes;
  // Takes u8 [blocks, bytes], and returns f32 [blocks, elements].
  Result<frontend::Value> (*decode)(const frontend::Value& blocks);
};

// Returns null if there is no decoder of that name.
const GgufFormat* FindGgufFormat(std::string_view name);

}  // namespace granary::onnx_import
