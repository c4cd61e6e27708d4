#include "compiler/plan/working_memory.h"

#include <algorithm>
#include <iterator>

namespace granary {
namespace {

// These bounds keep planning linear when the arena is fragmented or many blocks are free.
constexpr int kMaxHolesTried = 64;
constexpr int64_t kMaxBlocksTried = 64;

}  // namespace

int64_t AlignUp(int64_t bytes) {
  return (bytes + Plan::kAlignment - 1) / Plan::kAlignment * Plan::kAlignment;
}

int64_t Arena::Allocate(int64_t bytes) {
  bytes = AlignUp(bytes);
  if (bytes == 0) return 0;
  int tried = 0;
  for (const auto& entry : offsets_by_time_) {
    if (++tried > kMaxHolesTried) break;
    const int64_t offset = entry.second;
    const auto found = holes_.find(offset);
    if (found->second.bytes < bytes) continue;
    const Hole hole = RemoveHole(found);
    if (hole.bytes > bytes) AddHole(offset + bytes, {hole.bytes - bytes, hole.time});
    return offset;
  }

  int64_t offset = size_;
  if (!holes_.empty()) {
    const auto last = std::prev(holes_.end());
    if (last->first + last->second.bytes == size_ && last->second.bytes <= bytes) {
      offset -= RemoveHole(last).bytes;
    }
  }
  size_ = offset + bytes;
  return offset;
}

void Arena::Free(int64_t offset, int64_t bytes) {
  bytes = AlignUp(bytes);
  if (bytes == 0) return;
  if (const auto after = holes_.find(offset + bytes); after != holes_.end()) {
    bytes += RemoveHole(after).bytes;
  }
  if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
    --before;
    if (before->first + before->second.bytes == offset) {
      offset = before->first;
      bytes += RemoveHole(before).bytes;
    }
  }
  AddHole(offset, {bytes, clock_++});
}

void Arena::AddHole(int64_t offset, Hole hole) {
  holes_[offset] = hole;
  offsets_by_time_[hole.time] = offset;
}

Arena::Hole Arena::RemoveHole(Holes::iterator hole) {
  const Hole removed = hole->second;
  offsets_by_time_.erase(removed.time);
  holes_.erase(hole);
  return removed;
}

Plan::Location WorkingMemory::Allocate(const Expr& bytes) {
  if (const auto fixed = bytes.AsInteger(); fixed && arena_space_)
    return {*arena_space_, arena_.Allocate(*fixed)};
  if (free_blocks_.empty()) return {block_space_, block_count_++};

  // Prefer a block that last held a value of this size, since it need not grow. Otherwise take the
  // one that was freed last, which is the likeliest to be in cache.
  const auto newest = free_blocks_.rbegin();
  const auto end = newest + std::min<int64_t>(std::ssize(free_blocks_), kMaxBlocksTried);
  auto chosen = std::ranges::find(newest, end, bytes, &FreeBlock::bytes);
  if (chosen == end) chosen = newest;
  const int64_t number = chosen->number;
  free_blocks_.erase(std::prev(chosen.base()));
  return {block_space_, number};
}

void WorkingMemory::Free(Plan::Location location, const Expr& bytes) {
  if (location.space == arena_space_) {
    arena_.Free(location.position, bytes.AsInteger().value());
  } else {
    free_blocks_.push_back({location.position, bytes});
  }
}

}  // namespace granary
