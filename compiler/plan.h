// The plan: which kernels a model calls, in which order, on which memory. The graph passes make
// it, the link stage turns it into a table, and the runtime walks that table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/dtype.h"

namespace granary {

struct Plan {
  // An input or output of the model.
  struct Port {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
  };

  enum class Space : uint8_t {
    kInput,    // The caller's tensor.
    kOutput,   // The caller's tensor.
    kArena,    // Intermediate values; one arena per context.
    kWeights,  // The weights file, counted from the end of its header.
    kDerived,  // What the setup calls computed from weights; one copy per loaded model.
  };

  struct Location {
    Space space;
    int64_t position;  // The number of an input or output, and otherwise an offset in bytes.

    bool operator==(const Location&) const = default;
  };

  struct Call {
    size_t kernel;                    // Among the model's distinct kernels.
    std::vector<Location> arguments;  // The kernel's parameters, then its results.
    std::string origin;               // The model's nodes, for the message of a fault.
  };

  // Every offset is a multiple of this, and so is the address that it is added to.
  static constexpr int64_t kAlignment = 64;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Call> setup_calls;  // Run once, at load; they touch only kWeights and kDerived.
  std::vector<Call> calls;
  int64_t arena_bytes = 0;
  int64_t weights_bytes = 0;
  int64_t derived_bytes = 0;
};

}  // namespace granary
