// The mixture of experts, in a form that its quantised operator shares.
#pragma once

#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// One linear layer of all the experts.
struct ExpertLayer {
  Value weights;              // [experts, outputs, inputs]
  std::optional<Value> bias;  // [experts, outputs]
};

// Builds the MoE `node` with these layers. It reads the first two inputs, and the attributes that
// say how tokens are routed and activated.
Result<Value> MixExperts(NodeReader& node, const ExpertLayer& first, const ExpertLayer& second);

}  // namespace granary::onnx_import
