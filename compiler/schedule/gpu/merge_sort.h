// A stable sort of many lists at once, for a GPU. Each entry finds its own rank, by counting the
// entries that go before it, so no two threads cooperate. The first launch ranks the entries of
// short *runs*, and each later one merges several runs into one by binary search.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/schedule/gpu/launch.h"

namespace granary {

class MergeSort {
 public:
  using Key = std::function<Expr(const Expr& list, const Expr& position)>;

  // Only the first `kept` entries of each sorted list are wanted, which spares most of the work.
  MergeSort(Expr lists, Expr length, Expr kept, DType key_type);

  // Returns the allocations and the launches that sort the lists by ascending keys.
  Block Sort(const Key& key) const;

  // Later launches read the result with these. The rank must be below `kept`.
  Expr SortedKey(const Expr& list, const Expr& rank) const;
  Expr SortedPosition(const Expr& list, const Expr& rank) const;

  // Returns how many of the first `count` sorted entries have keys below `key`.
  Expr CountBelow(CodeScope& scope, const Expr& list, const Expr& count, const Expr& key) const;

 private:
  // The entries move between two halves of the buffers.
  Expr Slot(const Expr& half, const Expr& list, const Expr& rank) const;
  Statement RankRuns(const Key& key) const;
  Statement MergeRuns(int64_t run, int64_t half) const;

  Expr lists_;
  Expr length_;
  Expr kept_;
  LocalBuffer keys_;
  LocalBuffer positions_;
  Expr sorted_half_;
};

}  // namespace granary
