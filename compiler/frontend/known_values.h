// Lazy constant evaluation for a function that is being built. A value is *known* if it depends
// only on constants and weights. It is computed only on request, so that importing a model reads no
// weight but those that decide the graph's structure.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::frontend {

// Returns the elements of a tensor of integers or bools.
std::vector<int64_t> IntegersIn(const TensorData& data);

class KnownValues {
 public:
  // `function` must outlive this object.
  explicit KnownValues(const Function& function) : function_(function) {}

  // Must be called after each node is appended to the function.
  void OnNodeAdded();

  bool Has(NodeId id) const { return is_known_[id]; }

  // Evaluates a known value, and caches it. Fails on a fault, on a contraction or a pool, and when
  // the budget for all evaluations together is spent.
  Result<TensorData> Compute(NodeId id);

 private:
  Status ComputeNode(NodeId id);

  const Function& function_;
  std::vector<bool> is_known_;
  std::map<NodeId, TensorData> computed_;
  int64_t computed_elements_ = 0;
};

}  // namespace granary::frontend
