// Prepares a narrow right factor one KC x NR slice at a time, as BLIS packs its B matrix. The work
// is shared by a block of rows, and only the narrow weights come from memory.
//
// Decoding leaves the slice in L1, so the micro-kernel is that of wide weights. Finding its bounds
// serves x86 without VNNI, whose quick instruction adds two products of bytes with saturation. That
// is safe for any u8 if the two weights add up to at most 128 in magnitude, which all weights of
// seven bits do, and most pairs of any trained ones.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/reduction_domain.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/common/tile.h"

namespace granary {

// The slice that one tile reads. `product` must be a matrix product, and its indices may mention
// only the tile's "row" and "lane" besides the variables of the loops around the tile.
class PanelSlice {
 public:
  PanelSlice(const Stages& stages, const Inliner::Accumulator& product, const Tile& tile,
             const Tiling& tiling);

  // Returns whether a reduction has the form that the tiling's preparation needs.
  static bool Suits(const Operation& reduce, const Tiling& tiling);
  // Returns scratch that can hold any slice of the nest.
  static Buffer Scratch(const Operation& product, const Tiling& tiling);

  // Returns the code that fills the scratch.
  Block Prepare() const;
  // These read it, for the current step of `domain()`. The first needs a slice that is decoded, and
  // the second one whose bounds are found.
  Expr Element(const Expr& column, int64_t term) const;
  Expr MayOverflow() const;
  const ReductionDomain& domain() const { return domain_; }

  // Returns code that prefetches the tile's share of the narrow weights of the next slice.
  Block PrefetchNext() const;

 private:
  Block Decode(const ReductionDomain& domain) const;
  Block FindBounds() const;
  // Returns the product's indices at one column of the tile, followed by `over`.
  std::vector<Expr> TermAt(const Expr& column, const std::vector<Expr>& over) const;

  const Stages& stages_;
  const Inliner::Accumulator& product_;
  const Tile& tile_;
  const Tiling& tiling_;
  ReductionDomain domain_;
  Buffer scratch_;
};

}  // namespace granary
