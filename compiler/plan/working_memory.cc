#include "compiler/plan/working_memory.h"

#include <algorithm>
#include <iterator>

namespace granary {
namespace {

// Keeps planning linear when many blocks are free.
constexpr int64_t kMaxBlocksTried = 64;

}  // namespace

Plan::Location WorkingMemory::Allocate(const Expr& bytes) {
  if (const auto fixed = bytes.AsInteger()) return {arena_space_, arena_.Allocate(*fixed)};
  if (free_blocks_.empty()) return {block_space_, block_count_++};

  // A block that held as much need not grow. Failing that, the last is likeliest to be in cache.
  const auto newest = free_blocks_.rbegin();
  const auto end = newest + std::min<int64_t>(std::ssize(free_blocks_), kMaxBlocksTried);
  auto chosen = std::ranges::find(newest, end, bytes, &FreeBlock::bytes);
  if (chosen == end) chosen = newest;
  const int64_t number = chosen->number;
  free_blocks_.erase(std::prev(chosen.base()));
  return {block_space_, number};
}

void WorkingMemory::Free(Plan::Location location, const Expr& bytes) {
  if (const auto fixed = bytes.AsInteger()) {
    arena_.Free(location.position, *fixed);
  } else {
    free_blocks_.push_back({location.position, bytes});
  }
}

}  // namespace granary
