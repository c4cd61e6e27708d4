// Decides at compile time where intermediate values live. A value of static size gets an offset in
// an arena. Any other gets a numbered block, which the runtime grows to fit whatever it holds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "ir/plan/plan.h"

namespace granary {

// Rounds `bytes` up to a multiple of Plan::kAlignment.
int64_t AlignUp(int64_t bytes);

// Allocates aligned offsets in one range of memory. It prefers the hole that was freed last, since
// that is the likeliest to be in cache.
class Arena {
 public:
  // Returns an offset. The arena grows if no recently freed hole is large enough.
  int64_t Allocate(int64_t bytes);
  // `bytes` must be what was passed to Allocate.
  void Free(int64_t offset, int64_t bytes);

  // Returns the number of bytes that the runtime must provide.
  int64_t size() const { return size_; }

 private:
  struct Hole {
    int64_t bytes;
    int64_t time;  // When it was freed.
  };
  using Holes = std::map<int64_t, Hole>;

  void AddHole(int64_t offset, Hole hole);
  Hole RemoveHole(Holes::iterator hole);

  Holes holes_;  // By offset. Adjacent holes are merged.
  std::map<int64_t, int64_t, std::greater<>> offsets_by_time_;
  int64_t clock_ = 0;
  int64_t size_ = 0;
};

// One arena and one set of blocks, on the host or on the device.
class WorkingMemory {
 public:
  // Without an arena, every value gets a block.
  explicit WorkingMemory(std::optional<Plan::Space> arena_space,
                         Plan::Space block_space = Plan::Space::kBlock)
      : arena_space_(arena_space), block_space_(block_space) {}

  // Returns a place in the arena if `bytes` is a constant, and otherwise a block.
  Plan::Location Allocate(const Expr& bytes);
  // `bytes` must be what was passed to Allocate.
  void Free(Plan::Location location, const Expr& bytes);
  // Returns a block for a kView step. It is never handed out again.
  Plan::Location NewView() { return {block_space_, block_count_++}; }

  int64_t arena_bytes() const { return arena_.size(); }
  int64_t block_count() const { return block_count_; }

 private:
  struct FreeBlock {
    int64_t number;
    Expr bytes;  // The size of the last value that it held.
  };

  std::optional<Plan::Space> arena_space_;
  Plan::Space block_space_;
  Arena arena_;
  std::vector<FreeBlock> free_blocks_;  // In the order in which they were freed.
  int64_t block_count_ = 0;
};

}  // namespace granary
