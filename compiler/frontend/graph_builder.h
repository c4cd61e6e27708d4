// GraphBuilder builds one function of the graph IR, and tracks what is known about its values at
// compile time. Most code uses it through tensor_ops.h. Nothing in this folder depends on a model's
// file format.
//
// Where a node is valid for only some values of its symbolic extents, the builder puts a run-time
// check before it. The nodes of nested bodies (control_flow.h) stay in one list until they are
// extracted, so a body can use any earlier value, along with what is known about it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/body_nodes.h"
#include "compiler/frontend/data_propagation.h"
#include "compiler/frontend/facts.h"
#include "compiler/frontend/known_values.h"
#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::frontend {

class GraphBuilder;

// A handle to a tensor in the graph. It is valid as long as its builder is.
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

  std::string origin;      // The Node::origin of each added node that has none of its own.
  std::set<NodeId> state;  // The parameters whose values a context keeps between runs.

  // Adds `node`, whose inputs are the ids of values, after any run-time checks that it needs. Fails
  // if it is ill-typed. If data propagation finds all its elements, the result is a simpler node
  // with the same value.
  Result<Value> Add(Node node);

  // Makes the run fail unless `condition`, on symbolic integers, holds. It adds nothing if the
  // condition is provable or already checked, and fails if it simplifies to false.
  Status Require(const Expr& condition);

  // Returns what the checks and binds so far have established, in the innermost open body.
  const Facts& facts() const { return open_bodies_.back()->facts; }

  // Returns a new, unbound variable, whose name is a unique identifier that is derived from `hint`.
  Expr NewVariable(std::string_view hint);
  // Returns whether `extent` mentions a variable that was created inside the innermost open body.
  bool IsLocal(const Expr& extent) const;

  // Binds a new variable to `value`, which has one integer element. The run fails if it is negative
  // or above kMaxElements.
  Status Bind(const Expr& variable, const Value& value);

  // Returns the one integer element of `value` as an extent. That is a constant if the value is
  // known, symbolic if it follows from shapes, and otherwise a new variable that is bound at run
  // time. The run fails if it is negative.
  Result<Expr> Extent(const Value& value);
  // Does the same for each element of a short list. Fails if the list's length is symbolic.
  Result<Shape> Extents(const Value& value);
  // Works like Extents, but allows negative numbers. Those that are read at run time are clamped to
  // kMaxElements in magnitude.
  Result<std::vector<Expr>> Integers(const Value& value);

  // Returns a variable that is bound to `extent`, so that expressions built on it stay small. A
  // constant or a variable is returned as it is. The run fails as for Bind. The variable is bound
  // in the outermost body that can compute it, so it is no more local than `extent` is.
  Result<Expr> Alias(const Expr& extent);

  // Returns whether `value` is *known*: it depends on neither the model's inputs nor their shapes.
  bool IsKnown(const Value& value) const { return known_.Has(value.id); }

  // Returns the elements of a known value, for an operator that needs them to build its nodes.
  // Fails on a fault, or if evaluation would take too long.
  Result<TensorData> Compute(const Value& value) { return known_.Compute(value.id); }

  // Returns the elements of a small integer or bool tensor as i64 expressions, if all are known or
  // follow from shapes.
  std::optional<std::vector<Expr>> Elements(const Value& value);

  // Returns the names of the model's inputs on whose elements `value` depends, for error messages.
  std::vector<std::string> InputsBehind(const Value& value) const;

  // Calls `build` with `body` open, so that the nodes which it adds belong to that body, and makes
  // the values that it returns the body's results. A later call may extend the same body.
  Result<Values> BuildBody(BodyNodes& body, const std::function<Result<Values>()>& build);
  // Moves the nodes of `body`, which was built directly inside the open body, into that one. They
  // run in the order in which they were added. `note` is appended to their origins.
  void Inline(BodyNodes body, std::string_view note = "");
  // Gives `node` its bodies, and appends the values that they capture to its inputs.
  void AttachBodies(Node& node, std::span<const BodyNodes> bodies) const;

  // Returns the finished function, with these results and without dead nodes.
  Function Finish(std::vector<NodeId> results) &&;

 private:
  Value ValueOf(NodeId id);
  Result<NodeId> Append(Node node);
  Status RequireAll(const std::vector<Expr>& conditions);
  SymbolicElements ElementsOf(NodeId id);
  Result<Value> PropagateElements(const Value& value);
  Result<std::vector<Expr>> Read(const Value& value, bool is_signed);
  Result<Expr> ReadAtRunTime(const Value& element, bool is_signed);

  Function function_;
  KnownValues known_{function_};
  std::map<NodeId, SymbolicElements> propagated_;
  // Counts the requests for each variable name. These initial names are reserved, because the IR's
  // parser reads them as constants.
  std::map<std::string, int64_t> name_uses_ = {
      {"true", 1}, {"false", 1}, {"inf", 1}, {"infinity", 1}, {"nan", 1}};
  BodyNodes main_;
  std::vector<BodyNodes*> open_bodies_ = {&main_};  // The outermost comes first.
};

}  // namespace granary::frontend
