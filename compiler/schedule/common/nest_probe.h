// The facts about a stage's loop nest on which the rules and the search spaces decide, such as its
// strides and the size of its epilogue. They come from inlining one element at symbolic indices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/stages.h"

namespace granary {

struct NestProbe {
  std::vector<Axis> axes;            // The stage's axes.
  std::vector<size_t> free;          // Its free axes that are longer than 1.
  std::vector<Expr> positions;       // The flat indices of all the nest's loads, and of its store.
  std::vector<Expr> term_positions;  // The flat indices of the loads within its reduction.
  int64_t epilogue_size = 0;         // Roughly the instructions for one element's epilogue.
  std::optional<Inliner::Accumulator> accumulator;  // The nest's first reduction, if it has any.
  bool has_one_accumulator = false;
  std::vector<Axis> reduction_axes;
  std::vector<Expr> term_at;  // The reduction's own indices, then those that it reduces over.
  Ranges ranges;

  // Both guess for symbolic extents, as Volume does.
  int64_t Extent(size_t axis) const { return Volume({axes[axis]}); }
  int64_t Length(const std::vector<size_t>& flattened) const {
    return Volume(Pick<Axis>(axes, flattened));
  }
};

// The stage must not be empty.
NestProbe ProbeNest(const Stages& stages, size_t stage);

// Returns whether vectors should run along the last reduction axis: the terms are contiguous along
// it, but not along the last free axis. The nest must have a reduction with at least one axis.
bool ReducesContiguousAxis(const NestProbe& probe);

// A summary of the first reduction in a stage's nest.
struct ReductionProbe {
  int64_t terms = 0;           // For each element. It is zero if the nest has no reduction.
  bool is_contiguous = false;  // See ReducesContiguousAxis.
};

ReductionProbe ProbeReduction(const Stages& stages, size_t stage);

// Returns `value`, and the values of all the inliner's lets.
std::vector<Expr> ExpressionsOf(const Inliner& inliner, const Expr& value);

// Returns the largest number of innermost axes that together span at most `terms` points.
size_t InnerAxesWithin(const std::vector<Axis>& axes, int64_t terms);

}  // namespace granary
