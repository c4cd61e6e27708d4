// A tile of one factor of a matrix product in shared memory, and the code with which a block's
// threads cooperate to load it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/schedule/gpu/gemm_view.h"

namespace granary {

// A ring buffer of `slots` tiles, each of `lines` x `depth` elements.
struct SharedTile {
  std::string name;
  DType dtype;
  int64_t lines;
  int64_t depth;
  int64_t slots = 1;
  bool is_depth_inner = true;  // Whether K is the contiguous axis.

  int64_t InnerLength() const { return is_depth_inner ? depth : lines; }
  int64_t OuterLength() const { return is_depth_inner ? lines : depth; }
  // Returns the stride of the outer axis, which is padded to avoid bank conflicts.
  int64_t Pitch() const;
  Buffer AsBuffer() const { return {name, dtype, slots * OuterLength() * Pitch()}; }
  // Returns a load of one element.
  Expr At(const Expr& slot, const Expr& line, const Expr& k) const;
};

// Returns the 16-bit float or the byte that the factor is widened from, if it is, and otherwise its
// own type.
DType NarrowestType(const GemmFactor& factor);
// Returns that type if both factors have the same float, u8 for u8 times i8, and otherwise f32.
DType FactorType(const GemmView& view);

// Loads tiles of one factor, with the widest aligned accesses that the factor allows. A factor that
// is plain memory, perhaps padded with zeros, is copied asynchronously. Any other is computed in
// registers and then stored.
class SharedTileLoader {
 public:
  // Whether the tile keeps its given orientation, or may be transposed to allow wider accesses.
  enum class Direction : uint8_t { kFixed, kAsInMemory };

  // `ranges` must cover the factor's variables. `shared_tile` has the preferred orientation, and
  // shared_tile() then returns the chosen one.
  SharedTileLoader(GemmFactor factor, SharedTile shared_tile, Direction direction,
                   const Ranges& ranges);

  const SharedTile& shared_tile() const { return tile_; }

  // Returns code that loads one tile into `slot`. Elements past the end of K are zero, and lines
  // past the last repeat the last.
  Block Load(const LaunchBuilder& launch, const Expr& slot, const Expr& first_line,
             const Expr& first_depth, const Ranges& ranges) const;

 private:
  // The source of an asynchronous copy, in terms of its outer index and of which group of `width_`
  // inner elements it copies.
  struct Source {
    Expr place;
    Expr exists;  // Where this is false, zeros are stored instead.
  };

  Expr InnerExtent() const { return tile_.is_depth_inner ? factor_.depth : factor_.lines; }
  Expr OuterExtent() const { return tile_.is_depth_inner ? factor_.lines : factor_.depth; }
  InlinedValue Element(const Expr& outer, const Expr& inner, const Ranges& ranges) const;
  bool TryWidth(int64_t width, Ranges ranges);

  GemmFactor factor_;
  SharedTile tile_;
  int64_t width_ = 1;
  std::optional<Source> source_;
};

}  // namespace granary
