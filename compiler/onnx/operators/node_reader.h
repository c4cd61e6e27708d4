// What an operator's importer sees of one ONNX node. It notes which attributes and inputs are read,
// so that whatever the importer does not understand is refused instead of ignored.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/file/model.h"
#include "support/error.h"

namespace granary::onnx_import {

class NodeReader {
 public:
  // Imports a graph that the node holds, which sees the values around the node.
  using GraphImporter = std::function<Result<Values>(const ModelGraph&, const Values& arguments)>;

  NodeReader(const ModelNode& node, std::vector<std::optional<Value>> inputs, int64_t opset,
             GraphBuilder& builder, GraphImporter import_graph);

  const int64_t opset;
  GraphBuilder& builder;
  const GraphImporter import_graph;

  // An attribute of another type counts as absent, and as not understood.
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
  int64_t Int(std::string_view name, int64_t fallback);
  bool Flag(std::string_view name, bool fallback = false);
  double Float(std::string_view name, float fallback);
  // One of `choices`, of which the first is the default.
  Result<std::string> Choice(std::string_view name, const std::vector<std::string_view>& choices);
  // The attribute "axis", resolved.
  Result<int64_t> Axis(int64_t fallback, int64_t rank);

  // Only for the inputs that the table of operators requires.
  Value Input(size_t index);
  std::optional<Value> OptionalInput(size_t index);
  // Those from `first` on. Fails if one of them is left out.
  Result<std::vector<Value>> AllInputs(size_t first = 0);

  // The elements of an integer scalar or list with a structural role: constants if they are known,
  // symbolic if they follow from shapes, and otherwise read at run time, when they saturate at
  // kMaxElements either way. Each fails if the input is left out.
  Result<std::vector<Expr>> Integers(size_t index, std::string_view role);
  // The same for numbers that may not be negative, which gives plainer expressions.
  Result<Shape> Extents(size_t index, std::string_view role);

  // The elements of an input with a structural role, which must be known at compile time. Each
  // fails if the input is left out.
  Result<Ints> KnownInts(size_t index, std::string_view role);
  Result<std::vector<double>> KnownReals(size_t index, std::string_view role);
  // A list that was an attribute until opset `input_since` made it an input.
  Result<std::optional<Ints>> IntsOf(std::string_view name, size_t index, int64_t input_since);

  // An importer returns the node's first output, and sets any others.
  size_t OutputCount() const { return node_.outputs.size(); }
  bool WantsOutput(size_t index) const;
  void SetOutput(size_t index, Value value);
  // Sets them all, and passes on the first.
  Result<Value> SetOutputs(const Result<Values>& values);

  // The value of each output that has a name. Fails if any part of the node was not understood.
  Result<std::map<size_t, Value>> Finish() &&;

 private:
  std::string DescribeInput(size_t index, std::string_view role) const;
  Result<Value> ListInput(size_t index, std::string_view role);
  Result<TensorData> KnownInput(size_t index, std::string_view role);

  const ModelNode& node_;
  std::vector<std::optional<Value>> inputs_;
  std::vector<bool> is_attribute_read_;
  std::vector<bool> is_input_read_;
  std::map<size_t, Value> outputs_;
};

// For a role that a run-time value may fill too, such as an exponent: `value` as a constant if it
// is one element that is known at compile time, and otherwise unchanged.
Result<Value> ConstantIfKnown(const Result<Value>& value);

}  // namespace granary::onnx_import
