// Which keys one block of FlashAttention must visit. Padding never counts. Nor do the keys outside
// the windows of all its rows, unless one of the problem's values is infinite or NaN: that spoils
// the result even with a weight of zero. A launch before attention's looks for such values.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/gpu/launch.h"

namespace granary {

// Returns the number of keys that are not padding, and appends the code that computes it.
Expr CountKeys(const AttentionView& view, const AttentionView::Place& batch, LaunchBuilder& launch);

// The view must outlive this.
class KeyRange {
 public:
  // A block has `block_rows` rows.
  KeyRange(const AttentionView& view, int64_t block_rows);

  // Returns what must run before attention's launch, which is nothing if no key can be skipped.
  Block CheckValues() const;

  struct Bounds {
    Expr first;
    Expr end;
  };
  // Appends the code that finds the bounds, which are the same in all threads, and
  // may hold no key. `row_at` gives the place of one of the block's rows.
  Bounds Find(LaunchBuilder& launch, const Expr& batch, const Expr& key_count,
              const std::function<AttentionView::Place(const Expr&)>& row_at) const;

 private:
  const AttentionView& view_;
  int64_t block_rows_;
  Expr may_skip_;
  Expr chunks_;         // The keys of each problem are checked in this many parts.
  LocalBuffer spoilt_;  // For each chunk, 1 if it has a value that is not finite, and otherwise 0.
};

}  // namespace granary
