// Takes the work that depends only on weights and constants out of a model.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// A function without weights, whose constants have one element, and where its arguments come from.
struct Stage {
  struct Source {
    enum class Kind : uint8_t {
      kInput,    // `index` counts the model's parameters.
      kStored,   // `index` is a node of LiftedModel::stored.
      kDerived,  // `index` counts the results of LiftedModel::setup.
    };

    Kind kind;
    size_t index;
  };

  Function function;
  // One for each parameter. Every use of a lifted value has its own parameter, so that a kernel is
  // the same whether or not an exporter merged equal weights.
  std::vector<Source> sources;
};

struct LiftedModel {
  // What the driver streams into the weights file; it has no parameters or results. Its nodes are
  // weights, constants, transposes, slices, pads, casts, and sums, differences, products, quotients
  // and square roots of floats; and reshapes, of a weight or constant or else of unit axes only.
  // Unfolded into a tree, each node is small, and its value is not much larger than its leaves.
  Function stored;
  Stage setup;  // The rest of the lifted work, which runs once, at load.
  Stage run;    // Has the model's results, and its parameters before all others.
};

// What has a symbolic extent stays in the model.
LiftedModel LiftWeights(const Function& function);

}  // namespace granary
