// The loops over the terms of a reduction that one call of the micro-kernel adds: one block of K,
// in steps of one term or of one dot product.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "ir/expr/ranges.h"
#include "ir/tensor/program.h"

namespace granary {

struct ReductionDomain {
  std::vector<Axis> loops;
  std::vector<Expr> over;      // The indices on the reduction axes, in the loops' variables.
  int64_t terms_per_step = 1;  // One iteration adds this many consecutive terms, as a dot product.
  size_t unrolled = 0;         // How many of the innermost loops are unrolled.
  Expr step;                   // Numbers the iterations, in the loops' variables.
  Expr most_steps;             // It is above `step` in every block.

  // Returns the domain of the block `k_block`, which is ignored unless K is blocked.
  static ReductionDomain OfKBlock(const Operation& reduce, const Tiling& tiling,
                                  const Expr& k_block, const Ranges& ranges);
  // Returns the same iterations, with the last loop split as decoding its factor needs.
  ReductionDomain InGroups(const Operation& reduce, const Tiling& tiling) const;

  // Returns `ranges` with the loops' variables declared.
  Ranges Inside(Ranges ranges) const;
};

}  // namespace granary
