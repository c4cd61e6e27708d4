// The values of a growing function that depend on nothing but its constants and weights. Each is
// computed only when it is asked for.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::onnx_import {

// The elements of a tensor of integers or bools.
std::vector<int64_t> IntegersIn(const TensorData& data);

class KnownValues {
 public:
  explicit KnownValues(const Function& function) : function_(function) {}

  // Must be called for each node as it is added.
  void NoteLastNode();

  bool Has(NodeId id) const { return is_known_[id]; }

  // Fails on a fault, and once all the values asked for have taken too long.
  Result<TensorData> Compute(NodeId id);

 private:
  Status ComputeNode(NodeId id);

  const Function& function_;
  std::vector<bool> is_known_;
  std::map<NodeId, TensorData> computed_;
  int64_t computed_elements_ = 0;
};

}  // namespace granary::onnx_import
