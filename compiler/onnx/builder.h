// The graph that an import has built so far, and what is known at compile time about its values.
//
// Whatever symbolic extents leave open about a node is checked at run time: the builder puts the
// conditions before it. Bodies of control flow (control_flow.h) may use any earlier value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/onnx/extents.h"
#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::onnx_import {

class Builder;

// A tensor in the graph.
struct Value {
  Builder* builder = nullptr;
  NodeId id = 0;
  DType dtype = DType::kF32;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
  std::vector<int64_t> extents() const { return FixedExtents(shape); }
};

using Values = std::vector<Value>;

class Builder {
 public:
  // Of the nodes that are added from now on.
  void SetOrigin(std::string origin) { origin_ = std::move(origin); }

  // Simplifies the node's attributes. Its inputs are the ids of values.
  Result<Value> Add(Node node);

  // Makes the run fail unless a condition on symbolic integers holds. Fails if it never does.
  Status Require(const Expr& condition);

  // A variable that nothing binds yet, with a name like `hint`.
  Expr NewVariable(std::string_view hint);

  // A value that has one integer element, as an extent: a constant if it is known, symbolic if it
  // follows from shapes, and otherwise a new variable. The run fails if it is negative.
  Result<Expr> Extent(const Value& value);

  // Whether `value` can be computed without the model's inputs, or their shapes.
  bool IsKnown(const Value& value) const { return is_known_[value.id]; }

  // The elements of a known value, for an operator that gives them a structural role. Fails for
  // one that would take long to compute.
  Result<TensorData> Compute(const Value& value);

  // The elements of a small integer or bool value that is known or follows from shapes, as i64.
  std::optional<std::vector<Expr>> Elements(const Value& value);

  Function Finish(std::vector<NodeId> results) &&;

 private:
  Status ComputeNode(NodeId id);

  Function function_;
  std::string origin_;
  std::vector<bool> is_known_;
  std::map<NodeId, TensorData> computed_;
  int64_t computed_elements_ = 0;
};

}  // namespace granary::onnx_import
