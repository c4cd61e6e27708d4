// What a Resize or an Upsample does to each axis, from whichever of its inputs and attributes say
// so.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {

// Its values are f32 scalars.
struct Stretch {
  int64_t axis;
  Expr from;
  Expr into;
  Value scale;
  std::optional<std::pair<Value, Value>> region;  // Of a crop, as shares of the axis.
};

struct StretchRules {
  bool crops = false;
  bool aligns_corners = false;
};

// Leaves out the axes that are known to stay as they are.
Result<std::vector<Stretch>> ReadStretches(NodeReader& node, const StretchRules& rules);

}  // namespace granary::onnx_import
