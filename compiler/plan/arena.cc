#include "compiler/plan/arena.h"

#include <iterator>

#include "ir/plan/plan.h"

namespace granary {
namespace {

// Keeps planning linear when memory is in many pieces.
constexpr int kMaxHolesTried = 64;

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

}  // namespace granary
