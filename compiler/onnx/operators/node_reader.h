// NodeReader gives an operator's import function access to one ONNX node. It records which
// attributes and inputs are read, so that anything the function does not handle is refused instead
// of silently ignored. To accept an attribute that has no effect, read it and drop the result.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/frontend/any_value.h"
#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/operators/guesses.h"
#include "support/error.h"

namespace granary::onnx_import {

// Import functions are formulas over the frontend's values, and use its names unqualified.
using namespace frontend;

class NodeReader {
 public:
  // Imports a subgraph of the node, such as a loop's body, which can use the enclosing values.
  using GraphImporter =
      std::function<Result<AnyValues>(const ModelGraph&, const AnyValues& arguments)>;

  // Unless the operator's row has `import_any`, `inputs` must hold only tensors.
  NodeReader(const ModelNode& node, std::vector<std::optional<AnyValue>> inputs, int64_t opset,
             GraphBuilder& builder, Guesses& guesses, GraphImporter import_graph);

  const int64_t opset;
  GraphBuilder& builder;
  const GraphImporter import_graph;

  // Returns a number below `choices`, which is 0 unless the model then fits badly: see guesses.h.
  size_t Guess(size_t choices, std::string if_undecided = {});
  // Notes that an earlier guess may be wrong.
  void Doubt() { guesses_.Doubt(); }

  // Returns an attribute, or nullopt if it is absent. One of another type also gives nullopt, and
  // stays unread, so that Finish refuses it.
  template <typename T>
  std::optional<T> Attribute(std::string_view name) {
    for (size_t index = 0; index < node_.attributes.size(); ++index) {
      const T* value = std::get_if<T>(&node_.attributes[index].value);
      if (node_.attributes[index].name != name || value == nullptr) continue;
      is_attribute_read_[index] = true;
      return *value;
    }
    return std::nullopt;
  }
  template <typename T>
  Result<T> RequiredAttribute(std::string_view name) {
    if (auto value = Attribute<T>(name)) return *std::move(value);
    return Fail("attribute '{}' is missing, or has the wrong type", name);
  }
  // These return `fallback` if the attribute is absent.
  int64_t Int(std::string_view name, int64_t fallback);
  bool Flag(std::string_view name, bool fallback = false);
  double Float(std::string_view name, float fallback);
  // Returns a string attribute, whose default is the first of `choices`. Fails for any other value.
  Result<std::string> Choice(std::string_view name, const std::vector<std::string_view>& choices);
  // Returns the attribute "axis" in [0, rank), counting a negative one from the end.
  Result<int64_t> Axis(int64_t fallback, int64_t rank);

  // Returns an input. `index` must be below the `required_inputs` of the operator's row.
  Value Input(size_t index);
  std::optional<Value> OptionalInput(size_t index);
  // Returns the inputs from `first` on. Fails if one of them is omitted.
  Result<std::vector<Value>> AllInputs(size_t first = 0);
  // An operator that has `import_any` reads its inputs with these instead.
  std::optional<AnyValue> AnyInput(size_t index);
  Result<AnyValues> AnyInputs(size_t first = 0);

  // Returns the elements of an integer scalar or list that decides a shape, as
  // GraphBuilder::Integers does: they may be constant, symbolic or read at run time. Fails if the
  // input is omitted. `role`, such as "shape", names the input in messages.
  Result<std::vector<Expr>> Integers(size_t index, std::string_view role);
  // Does the same for numbers that must not be negative, which gives simpler expressions.
  Result<Shape> Extents(size_t index, std::string_view role);

  // These return the elements of a scalar or list that must be known at compile time. They fail if
  // it is omitted, or with a hint about --dim or --bind if it is not known.
  Result<Ints> KnownInts(size_t index, std::string_view role);
  Result<std::vector<double>> KnownReals(size_t index, std::string_view role);
  // Returns a known list that is the attribute `name` before opset `input_since`, and input `index`
  // from then on. Returns nullopt if it is absent.
  Result<std::optional<Ints>> IntsOf(std::string_view name, size_t index, int64_t input_since);

  // An import function returns the node's first output, and sets any others. SetOutput ignores an
  // output that the node does not name.
  size_t OutputCount() const { return node_.outputs.size(); }
  bool WantsOutput(size_t index) const;
  void SetOutput(size_t index, Value value);
  void SetAnyOutput(size_t index, AnyValue value);
  // Sets all outputs, and returns the first.
  Result<Value> SetOutputs(const Result<Values>& values);

  // Returns each named output by its position. Fails if an attribute or an input was never read, or
  // if a named output was never set.
  Result<std::map<size_t, AnyValue>> Finish() &&;

 private:
  std::string DescribeInput(size_t index, std::string_view role) const;
  Result<Value> ListInput(size_t index, std::string_view role);
  Result<TensorData> KnownInput(size_t index, std::string_view role);

  const ModelNode& node_;
  Guesses& guesses_;
  std::vector<std::optional<AnyValue>> inputs_;
  std::vector<bool> is_attribute_read_;
  std::vector<bool> is_input_read_;
  std::map<size_t, AnyValue> outputs_;
};

// Returns `value` as a constant if it is one element that is known at compile time, and otherwise
// unchanged. Use it for an operand such as an exponent, which passes can exploit if they see it.
Result<Value> ConstantIfKnown(const Result<Value>& value);

}  // namespace granary::onnx_import
