// The LSTM, for operators that store or multiply its weights in another way.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// The weights by which a layer multiplies its input or its state.
struct RecurrentWeights {
  Value matrices;  // [directions, gates * hidden, inputs]
  // Multiplies `x` by `matrix`, which is the transpose of the matrix of `direction`. If this is
  // null, the product is the usual one.
  std::function<Result<Value>(const Value& x, const Value& matrix, int64_t direction)> multiply;
};

// Builds the LSTM `node`, with these weights in place of its inputs W and R.
Result<Value> Lstm(NodeReader& node, const RecurrentWeights& w, const RecurrentWeights& r);

}  // namespace granary::onnx_import
