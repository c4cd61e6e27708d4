// The graph that an import has built so far, and the values in it that are known at compile time.
#pragma once

#include <cstdint>
#include <map>
#include <string>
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

class Builder {
 public:
  // Of the nodes that are added from now on.
  void SetOrigin(std::string origin) { origin_ = std::move(origin); }

  Result<Value> Add(Node node);

  // Whether `value` can be computed without the model's inputs.
  bool IsKnown(const Value& value) const { return is_known_[value.id]; }

  // The elements of a known value, for an operator that gives them a structural role. Fails for
  // one that would take long to compute.
  Result<TensorData> Compute(const Value& value);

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
