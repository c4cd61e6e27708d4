// The table of contents of a weights file: which tensors it holds, in which layouts, and at which
// offsets. The planner fills it in, and WriteWeights follows it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/weights/tensor_layout.h"
#include "ir/graph/graph.h"

namespace granary {

struct StoredTensor {
  NodeId value;  // A node of WeightsLayout::source.
  TensorLayout layout;
  int64_t offset;  // In bytes from the end of the file's header.
};

struct WeightsLayout {
  // Computes the stored tensors from the model's weights; see LiftWeights. Its nodes keep the
  // model's files mapped.
  Function source;
  // In order of first use, which is also the order of their offsets. Zeros fill the gaps.
  std::vector<StoredTensor> tensors;
};

// Returns a line for each tensor, with its offset, type and layout, but no name or value. That is
// all that compiled code assumes about the file, so the file's fingerprint digests this text.
std::string Describe(const WeightsLayout& layout);

}  // namespace granary
