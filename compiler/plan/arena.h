// Hands out offsets in one block of memory, at compile time.
#pragma once

#include <cstdint>
#include <map>

namespace granary {

// The next multiple of Plan::kAlignment.
int64_t AlignUp(int64_t bytes);

// Prefers the memory that was freed last, since that is the likeliest to be in cache.
class Arena {
 public:
  int64_t Allocate(int64_t bytes);
  void Free(int64_t offset, int64_t bytes);

  // How much the block must hold.
  int64_t size() const { return size_; }

 private:
  struct Hole {
    int64_t bytes;
    int64_t time;
  };
  using Holes = std::map<int64_t, Hole>;

  void AddHole(int64_t offset, Hole hole);
  Hole RemoveHole(Holes::iterator hole);

  Holes holes_;  // By offset. No two touch.
  std::map<int64_t, int64_t, std::greater<>> offsets_by_time_;
  int64_t clock_ = 0;
  int64_t size_ = 0;
};

}  // namespace granary
