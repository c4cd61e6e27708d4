#pragma once

#include <cstddef>
#include <optional>

#include "compiler/schedule/common/stages.h"
#include "compiler/target/target.h"

namespace granary {

struct TilingChoice {
  Tiling tiling;
  // A stage that the tiles would read in order if it were packed in panels of their width.
  std::optional<size_t> panel_source;
};

// The first reduction that a stage's nest holds.
struct ReductionProbe {
  int64_t terms = 0;               // For one element. Zero if there is no such reduction.
  bool runs_along_memory = false;  // Its terms are neighbours, and its elements' terms are not.
};

ReductionProbe ProbeReduction(const Stages& stages, size_t stage);

// The rule for a stage's nest. It looks at strides, so `stages` must have no packed parameter.
TilingChoice ChooseTiling(const Stages& stages, size_t stage, const Target& target);

}  // namespace granary
