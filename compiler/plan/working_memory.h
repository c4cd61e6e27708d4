// Decides at compile time where intermediate values live: at an offset in an arena if their size is
// static, and otherwise in a numbered block, which the runtime grows to the largest that it holds.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/plan/arena.h"
#include "ir/plan/plan.h"

namespace granary {

class WorkingMemory {
 public:
  explicit WorkingMemory(Plan::Space arena_space, Plan::Space block_space = Plan::Space::kBlock)
      : arena_space_(arena_space), block_space_(block_space) {}

  Plan::Location Allocate(const Expr& bytes);
  void Free(Plan::Location location, const Expr& bytes);

  int64_t arena_bytes() const { return arena_.size(); }
  int64_t block_count() const { return block_count_; }

 private:
  struct FreeBlock {
    int64_t number;
    Expr bytes;  // Of the last value that it held.
  };

  Plan::Space arena_space_;
  Plan::Space block_space_;
  Arena arena_;
  std::vector<FreeBlock> free_blocks_;  // In the order in which they were freed.
  int64_t block_count_ = 0;
};

}  // namespace granary
