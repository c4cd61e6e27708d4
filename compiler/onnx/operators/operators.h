// The table of supported ONNX operators. Each family's rows are in its own file under operators/,
// beside the functions that spell them in primitives.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

constexpr int64_t kOldestOpset = 6;
constexpr int64_t kNewestOpset = 27;

// What becomes of float16 and bfloat16 inputs, on which no primitive does arithmetic.
enum class ShortFloats : uint8_t {
  // The operator sees them as f32. If its first float input was one, so are its f32 outputs.
  kWidened,
  kKept,  // For an operator that only moves data, or that chooses its outputs' types itself.
};

struct Operator {
  std::string_view name;
  int64_t since;  // The first opset in which it is supported.
  size_t required_inputs;
  // Returns the node's first output. Null if ONNX's own definition, as a function, is expanded.
  Result<Value> (*import)(NodeReader& node);
  std::string_view limits;  // What the standard allows and `import` refuses, for the docs.
  ShortFloats short_floats = ShortFloats::kWidened;
};

struct OperatorFamily {
  std::string_view name;
  std::span<const Operator> operators;
};

const std::vector<OperatorFamily>& OperatorFamilies();

// Null if it is not supported.
const Operator* FindOperator(std::string_view name);

OperatorFamily ActivationOperators();
OperatorFamily AlgebraOperators();
OperatorFamily AttentionOperators();
OperatorFamily ConstantOperators();
OperatorFamily ControlOperators();
OperatorFamily DetectionOperators();
OperatorFamily ElementwiseOperators();
OperatorFamily FunctionOperators();
OperatorFamily IndexingOperators();
OperatorFamily MatrixOperators();
OperatorFamily NormalizationOperators();
OperatorFamily ConvTransposeOperators();
OperatorFamily QuantizedOperators();
OperatorFamily RecurrentOperators();
OperatorFamily ReductionOperators();
OperatorFamily ResizeOperators();
OperatorFamily SamplingOperators();
OperatorFamily ScatterOperators();
OperatorFamily SelectionOperators();
OperatorFamily ShapeOperators();
OperatorFamily SignalOperators();
OperatorFamily SliceOperators();
OperatorFamily SortingOperators();
OperatorFamily TrigonometricOperators();
OperatorFamily WindowOperators();

}  // namespace granary::onnx_import
