// The base of the generator of random graphs. It holds the function under construction, and adds
// parameters, weights and constants of any shape to it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

class RandomBuilder {
 protected:
  explicit RandomBuilder(uint32_t seed) : random_(seed) {}

  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  NodeId AnyValue() { return values_[Below(values_.size())]; }
  Shape ShapeOf(NodeId x) const { return function_[x].info.shape; }
  int64_t Rank(NodeId x) const { return function_[x].info.rank(); }

  // Appends a node, after a kRequire for whatever its symbolic extents leave unchecked.
  NodeId Add(Node node);
  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {});

  // Weights and constants are broadcast along their symbolic axes.
  NodeId Weight(const Shape& shape) { return Floats(Op::kWeight, shape); }
  NodeId Constant(const Shape& shape) { return Floats(Op::kConstant, shape); }
  // Adds a parameter, or a weight if this is a body or if no input can have the shape.
  NodeId Parameter(const Shape& shape);
  NodeId Number(double value);
  // Adds an i64 scalar.
  NodeId Integer(const Expr& value);
  // Returns an old or new value that broadcasts to `shape`.
  NodeId Operand(Shape shape);

  // Builds a body whose parameters have the types of `arguments`. `build` adds its nodes and
  // returns its results. Inside it, `values_` starts as just the last parameter.
  using BodyBuilder = std::function<std::vector<NodeId>(const std::vector<NodeId>& parameters)>;
  std::shared_ptr<const Function> Body(const std::vector<NodeId>& arguments,
                                       const BodyBuilder& build);

  std::mt19937 random_;
  Function function_;
  std::vector<NodeId> values_;  // Floats of rank 2 or more.
  Shape input_variables_;
  int depth_ = 0;  // How many bodies enclose the current function.

 private:
  NodeId Floats(Op op, const Shape& shape);
};

}  // namespace granary
