// The table of supported ONNX operators. They are grouped in families, and each family has one
// file, with its rows and the functions that expand them into primitives. This folder has those of
// the standard domain, and the folders beside it those of the other domains.
//
// To add an operator:
//
// 1. Write its import function in its family's file. The function reads the node through
//    NodeReader, and builds the result with compiler/frontend/tensor_ops.h. ImportSwish in
//    activation.cc is a short example.
// 2. Add a row to kOperators at the end of that file. If ONNX defines the operator as a function, a
//    row in function.cc may be all that it needs.
// 3. Test it in compiler/onnx/operators_test.cc, and run //tests/conformance:regenerate.
//
// A new family is a new file, whose function is declared below and listed in operators.cc. If the
// primitives cannot express the operator, ir/graph/op.h says how to add one.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Says how an operator receives float16 and bfloat16 inputs, which most primitives do not accept.
enum class ShortFloats : uint8_t {
  // They are cast to f32. If the first float input was 16-bit, f32 outputs are rounded to its type.
  kWidened,
  kKept,  // They are passed unchanged, to an operator that only moves data or does its own casts.
};

struct Operator {
  std::string_view name;
  int64_t since;  // The first version of its domain's opset in which it is supported.
  // The number of leading inputs that must be present, which NodeReader::Input may then read.
  size_t required_inputs;
  // Builds the operator and returns its first output. If it has no function, the importer inlines
  // ONNX's own definition of the operator instead.
  Result<Value> (*import)(NodeReader& node);
  // Tells docs/operators.md what the standard allows but `import` refuses.
  std::string_view limits;
  ShortFloats short_floats = ShortFloats::kWidened;
  // An operator that takes or gives sequences or optionals has this instead of `import`. It returns
  // all its outputs, and gets its inputs unchanged.
  Result<AnyValues> (*import_any)(NodeReader& node) = nullptr;
};

struct OperatorFamily {
  std::string_view name;
  std::span<const Operator> operators;
  std::string_view domain;  // It is empty for the standard domain.
};

// Returns this folder's families, in the order in which the manual lists them.
std::vector<OperatorFamily> StandardFamilies();

// Validates the string attributes of an operator that has no import function. ONNX's definitions
// would silently treat an unknown value as one of the known ones.
Status CheckChoices(NodeReader& node);

// Each family's file defines one of these.
OperatorFamily ActivationOperators();
OperatorFamily AlgebraOperators();
OperatorFamily AttentionOperators();
OperatorFamily CastOperators();
OperatorFamily ConstantOperators();
OperatorFamily ControlOperators();
OperatorFamily ConvPoolOperators();
OperatorFamily ConvTransposeOperators();
OperatorFamily DetectionOperators();
OperatorFamily ElementwiseOperators();
OperatorFamily FlexAttentionOperators();
OperatorFamily FunctionOperators();
OperatorFamily IndexingOperators();
OperatorFamily LinearAttentionOperators();
OperatorFamily MatrixOperators();
OperatorFamily NormalizationOperators();
OperatorFamily PackingOperators();
OperatorFamily QuantizedOperators();
OperatorFamily QuantizeLinearOperators();
OperatorFamily RandomOperators();
OperatorFamily RecurrentOperators();
OperatorFamily ReductionOperators();
OperatorFamily ResizeOperators();
OperatorFamily SamplingOperators();
OperatorFamily ScatterOperators();
OperatorFamily SelectionOperators();
OperatorFamily SequenceOperators();
OperatorFamily ShapeOperators();
OperatorFamily SignalOperators();
OperatorFamily SliceOperators();
OperatorFamily SortingOperators();
OperatorFamily TrigonometricOperators();

}  // namespace granary::onnx_import
