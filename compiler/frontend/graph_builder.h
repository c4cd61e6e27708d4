// The graph that an import has built so far, and what is known at compile time about its values.
//
// Whatever symbolic extents leave open about a node is checked at run time: the builder puts the
// conditions before it. The nodes of all bodies lie in one list until they are extracted, so that a
// body (control_flow.h) may use any earlier value, and knows what is known about it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/body_nodes.h"
#include "compiler/frontend/data_propagation.h"
#include "compiler/frontend/extents.h"
#include "compiler/frontend/known_values.h"
#include "compiler/frontend/symbolic.h"
#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::onnx_import {

class GraphBuilder;

// A tensor in the graph.
struct Value {
  GraphBuilder* builder = nullptr;
  NodeId id = 0;
  DType dtype = DType::kF32;
  Shape shape;

  int64_t rank() const { return std::ssize(shape); }
};

using Values = std::vector<Value>;

class GraphBuilder {
 public:
  GraphBuilder() = default;
  GraphBuilder(const GraphBuilder&) = delete;  // Values point to it.
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  std::string origin;  // Of the nodes that are added from now on.

  // Simplifies the node's attributes. Its inputs are the ids of values.
  Result<Value> Add(Node node);

  // Makes the run fail unless a condition on symbolic integers holds. Fails if it never does.
  Status Require(const Expr& condition);

  // A variable that nothing binds yet, whose name is an identifier close to `hint`.
  Expr NewVariable(std::string_view hint);
  // Whether `extent` mentions a variable that was made inside the innermost body.
  bool IsLocal(const Expr& extent) const;

  // Gives a new variable the value of an integer of one element. The run fails if it is negative.
  Status Bind(const Expr& variable, const Value& value);

  // A value that has one integer element, as an extent: a constant if it is known, symbolic if it
  // follows from shapes, and otherwise a new variable. The run fails if it is negative.
  Result<Expr> Extent(const Value& value);
  // The same for each element of a short list.
  Result<Shape> Extents(const Value& value);
  // The same where they may be negative. Those read at run time saturate at kMaxElements.
  Result<std::vector<Expr>> Integers(const Value& value);

  // A variable that stands for `extent`, so that what is built on it stays small.
  Result<Expr> Alias(const Expr& extent);

  // Whether `value` can be computed without the model's inputs, or their shapes.
  bool IsKnown(const Value& value) const { return known_.Has(value.id); }

  // The elements of a known value, for an operator that gives them a structural role. Fails for
  // one that would take long to compute.
  Result<TensorData> Compute(const Value& value) { return known_.Compute(value.id); }

  // The elements of a small integer or bool value that is known or follows from shapes, as i64.
  std::optional<std::vector<Expr>> Elements(const Value& value);

  // The names of the model's inputs from whose elements `value` is computed.
  std::vector<std::string> InputsBehind(const Value& value) const;

  // Adds to `block` the nodes that `spell` adds, and makes what it returns the block's results.
  Result<Values> Fill(BodyNodes& block, const std::function<Result<Values>()>& spell);
  // Makes `blocks` the bodies of `node`, and appends to its inputs the values that they capture.
  void AttachBodies(Node& node, std::span<const BodyNodes> blocks) const;

  Function Finish(std::vector<NodeId> results) &&;

 private:
  Value ValueOf(NodeId id);
  Result<NodeId> Append(Node node);
  Status RequireAll(const std::vector<Expr>& conditions);
  TrackedElements ElementsOf(NodeId id);
  Result<Value> FollowElements(const Value& value);
  Result<std::vector<Expr>> Read(const Value& value, bool is_signed);
  Result<Expr> ReadAtRunTime(const Value& element, bool is_signed);

  Function function_;
  KnownValues known_{function_};
  std::map<NodeId, TrackedElements> tracked_;
  // How often each name was asked for. The text form of the IR reads these first ones as numbers.
  std::map<std::string, int64_t> name_uses_ = {
      {"true", 1}, {"false", 1}, {"inf", 1}, {"infinity", 1}, {"nan", 1}};
  BodyNodes main_;
  std::vector<BodyNodes*> open_blocks_ = {&main_};  // From the outermost.
};

}  // namespace granary::onnx_import
