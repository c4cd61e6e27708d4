#include "compiler/plan/working_memory.h"

#include <random>
#include <utility>
#include <vector>

#include "support/testing.h"

namespace granary {
namespace {

TEST(Arena, ReusesWhatWasFreedLast) {
  Arena arena;
  std::vector<int64_t> offsets(5);
  for (int64_t& offset : offsets) offset = arena.Allocate(100);
  for (const int i : {0, 4, 2}) arena.Free(offsets[i], 100);
  for (const int i : {2, 4, 0}) EXPECT_EQ(arena.Allocate(100), offsets[i]);
  EXPECT_EQ(arena.size(), 5 * 128);
}

TEST(Arena, NeverOverlapsLiveValuesAndLosesNothing) {
  std::mt19937 random(1);
  Arena arena;
  std::vector<std::pair<int64_t, int64_t>> live;
  for (int step = 0; step < 5000; ++step) {
    if (random() % 400 < live.size()) {
      std::swap(live[random() % live.size()], live.back());
      arena.Free(live.back().first, live.back().second);
      live.pop_back();
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + (random() % 3000));
    const int64_t offset = arena.Allocate(bytes);
    ASSERT_EQ(offset % Plan::kAlignment, 0);
    ASSERT_LE(offset + bytes, arena.size());
    for (const auto& [start, size] : live) {
      ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
    }
    live.emplace_back(offset, bytes);
  }
  for (const auto& [start, size] : live) arena.Free(start, size);
  EXPECT_EQ(arena.Allocate(arena.size()), 0);
}

}  // namespace
}  // namespace granary
