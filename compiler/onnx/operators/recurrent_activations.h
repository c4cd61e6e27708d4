// The activation functions that a recurrent layer names in its attributes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

using RecurrentActivation = std::function<Result<Value>(const Result<Value>& x)>;

// As many as `defaults` for each direction.
Result<std::vector<RecurrentActivation>> ReadActivations(NodeReader& node, const Strings& defaults,
                                                         int64_t directions);

}  // namespace granary::onnx_import
