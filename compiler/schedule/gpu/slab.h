// Part of a factor in a block's memory, and the code with which the block's threads fetch it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/schedule/gpu/product_view.h"

namespace granary {

struct Slab {
  std::string name;
  DType dtype;
  int64_t lines;
  int64_t depth;
  int64_t slots = 1;
  bool is_depth_inner = true;  // It keeps the direction in which the factor lies in memory.

  int64_t InnerLength() const { return is_depth_inner ? depth : lines; }
  int64_t OuterLength() const { return is_depth_inner ? lines : depth; }
  // Padded, so that the lanes of a warp read from different banks.
  int64_t Pitch() const;
  Buffer AsBuffer() const { return {name, dtype, slots * OuterLength() * Pitch()}; }
  // As a load.
  Expr At(const Expr& slot, const Expr& line, const Expr& k) const;
};

// The 16-bit type whose values the factor widens, or else its own.
DType NarrowestType(const Factor& factor);
// The narrowest that holds both factors.
DType FactorType(const ProductView& view);

// Fetches slabs of one factor, with the widest aligned accesses that it allows. Plain memory, or
// memory with a border of zeros, is copied asynchronously; all else passes through registers.
class SlabFetcher {
 public:
  enum class Direction : uint8_t { kFixed, kAsInMemory };

  // `ranges` has the variables in the factor. The slab comes with the direction that is preferred.
  SlabFetcher(Factor factor, Slab slab, Direction direction, const Ranges& ranges);

  const Slab& slab() const { return slab_; }

  // Depth past the factor's is filled with zeros, and lines past its last with any of its values.
  Block Fetch(const LaunchBuilder& launch, const Expr& slot, const Expr& first_line,
              const Expr& first_depth, const Ranges& ranges) const;

 private:
  // The first element of an access, in terms of its outer index and its group of `width_`.
  struct Source {
    Expr place;
    Expr exists;  // Otherwise it is zero.
  };

  Expr InnerExtent() const { return slab_.is_depth_inner ? factor_.depth : factor_.lines; }
  Expr OuterExtent() const { return slab_.is_depth_inner ? factor_.lines : factor_.depth; }
  Spelled Element(const Expr& outer, const Expr& inner, const Ranges& ranges) const;
  bool TryWidth(int64_t width, Ranges ranges);

  Factor factor_;
  Slab slab_;
  int64_t width_ = 1;
  std::optional<Source> source_;
};

}  // namespace granary
