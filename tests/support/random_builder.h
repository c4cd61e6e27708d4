// What the generator of random graphs builds with: a function, and sources of any shape.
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

  // Puts the node's requirements before it.
  NodeId Add(Node node);
  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {});

  // Weights and constants repeat along their symbolic axes.
  NodeId Weight(const Shape& shape) { return Floats(Op::kWeight, shape); }
  NodeId Constant(const Shape& shape) { return Floats(Op::kConstant, shape); }
  // A weight instead, in a body or for a shape that no input can have.
  NodeId Parameter(const Shape& shape);
  NodeId Number(double value);
  // An i64 scalar.
  NodeId Integer(const Expr& value);
  // Something that broadcasts to `shape`.
  NodeId Operand(Shape shape);

  // A function with parameters like `arguments`, the last of which is its first value.
  using Spell = std::function<std::vector<NodeId>(const std::vector<NodeId>& parameters)>;
  std::shared_ptr<const Function> Body(const std::vector<NodeId>& arguments, const Spell& spell);

  std::mt19937 random_;
  Function function_;
  std::vector<NodeId> values_;  // Floats of rank 2 or more.
  Shape input_variables_;
  int depth_ = 0;  // Of bodies.

 private:
  NodeId Floats(Op op, const Shape& shape);
};

}  // namespace granary
