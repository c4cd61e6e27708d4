// What the weights file holds, and where. The planner decides it; compiler/weights writes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

struct StoredTensor {
  NodeId value;         // In WeightsLayout::source.
  int64_t panel_width;  // As in Variant: 0 for row-major.
  int64_t offset;       // From the end of the file's header.
};

struct WeightsLayout {
  // How the tensors follow from the model's weights; see LiftWeights. It keeps them mapped.
  Function source;
  // In order of first use, which is also that of their offsets. Zeros fill the gaps.
  std::vector<StoredTensor> tensors;
};

// With the zeros that complete the last panel.
int64_t StoredBytes(const StructInfo& info, int64_t panel_width);

// A line for each tensor, without names or values: all that a model's code expects of the file.
std::string Describe(const WeightsLayout& layout);

}  // namespace granary
