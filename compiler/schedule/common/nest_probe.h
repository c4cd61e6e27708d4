// A nest's code at a general point, from which the rules and the tuner read strides and sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/stages.h"

namespace granary {

struct NestProbe {
  std::vector<Axis> axes;            // Of the stage.
  std::vector<size_t> free;          // Those of more than one element that the nest runs over.
  std::vector<Expr> positions;       // Of all its loads, and of its store.
  std::vector<Expr> term_positions;  // Of the loads in its reduction.
  int64_t epilogue_size = 0;
  std::optional<Inliner::Accumulator> accumulator;
  bool has_one_accumulator = false;
  std::vector<Axis> reduction_axes;
  std::vector<Expr> term_at;
  Ranges ranges;

  int64_t Extent(size_t axis) const { return Volume({axes[axis]}); }
  int64_t Length(const std::vector<size_t>& flattened) const {
    return Volume(Pick<Axis>(axes, flattened));
  }
};

// The stage must have elements.
NestProbe ProbeNest(const Stages& stages, size_t stage);

// A value, and those that the inliner has named on the way to it.
std::vector<Expr> ExpressionsOf(const Inliner& inliner, const Expr& value);

// As many of the last axes as hold at most `terms` terms together.
size_t AxesWithin(const std::vector<Axis>& axes, int64_t terms);

}  // namespace granary
