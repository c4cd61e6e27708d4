// The rules that decide where each stage is computed: inline, in registers, or into a buffer.
#pragma once

#include <functional>

#include "compiler/schedule/common/schedule.h"
#include "ir/tensor/program.h"

namespace granary {

// Lets a tuner overrule the rules where either answer is valid. Each gets the rules' own answer.
struct PlacementChooser {
  // Whether a stage that is read many times is stored, or is recomputed at each read.
  std::function<bool(size_t stage, bool by_rule)> stores = [](size_t, bool by_rule) {
    return by_rule;
  };
  // How many of the result's axes the outer loop has. The rules take the most that it can.
  std::function<size_t(size_t most)> outer_axes = std::identity();
};

// Returns a CPU's placements and outer axes. Nothing that has a cost is computed twice, and what
// must be stored is computed as close to its consumer as possible. The variant and the tilings keep
// their defaults.
Schedule PlaceStages(const TensorProgram& program, const PlacementChooser& chooser = {});

// Returns a GPU's placements, where recomputing is cheaper than storing. Everything but reductions
// is inlined, unless its indices would grow too large, and what must be stored goes to the root.
Schedule PlaceReductions(const TensorProgram& program);

}  // namespace granary
