// A decoder's step has too few queries to keep the threads busy, so its keys are cut into parts, as
// in Flash-Decoding. Each part is a work item that leaves the state of its online softmax in shared
// scratch, and one more loop merges those. The parts follow from the shapes alone, so the result is
// the same on any number of threads.
#pragma once

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/code_scope.h"

namespace granary {

// The online softmax of some rows: for each, its largest logit, its total, and its weighted sums.
struct RunningSoftmax {
  LocalBuffer largest;
  LocalBuffer totals;
  LocalBuffer sums;
};

// How a row's weighted sums are kept.
struct SumFormat {
  static SumFormat Of(const AttentionView& view, int64_t block_keys);

  // Normalises a row's sums, which start at `first`, and stores the stage's elements.
  void Finish(CodeScope& scope, const AttentionView& view, int64_t lanes,
              const AttentionView::Place& row, const Expr& total, const LocalBuffer& sums,
              const Expr& first) const;

  DType dtype;      // Also that of the totals.
  double headroom;  // See AttentionView::Headroom.
};

// The view must outlive it.
class KeyParts {
 public:
  // The view may have up to `tiling.few_rows` rows, and each work item takes `members` of its
  // problems. This allocates the scratch in `kernel`.
  KeyParts(const AttentionView& view, const AttentionTiling& tiling, SumFormat format,
           int64_t members, CodeScope& kernel);

  const Expr& count() const { return count_; }

  // Stores row `from` of `own` as what `part` found for one row of a problem.
  void Store(CodeScope& scope, const Expr& part, const Expr& batch, const Expr& row,
             const RunningSoftmax& own, const Expr& from) const;
  // Appends the loop that merges the parts and stores the stage's elements, if there are several.
  // `problems` is how many the work items have computed.
  void Merge(CodeScope& kernel, const Expr& problems) const;

 private:
  Expr Slot(const Expr& part, const Expr& batch, const Expr& row) const;
  void MergeRow(CodeScope& scope, const Expr& batch, const Expr& row) const;

  const AttentionView& view_;
  int64_t lanes_;
  int64_t few_rows_;
  SumFormat format_;
  Expr count_ = 1;
  RunningSoftmax parts_{};
};

}  // namespace granary
