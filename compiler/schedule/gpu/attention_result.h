// The last step of FlashAttention, which turns the state of a row's online softmax into its result.
// Where several blocks share a row's keys, each stores its state, and a second launch merges them.
#pragma once

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/gpu/launch.h"

namespace granary {

// The view must outlive this.
class AttentionResult {
 public:
  // The online softmax of some keys, for one element of the result.
  struct State {
    Expr sum;  // Of the values, with weights that are divided by the headroom.
    Expr largest;
    Expr total;
  };

  struct Element {
    Expr batch;
    Expr row;
    Expr column;
  };

  AttentionResult(const AttentionView& view, double headroom, Expr splits);

  // Returns code that stores the stage's element, or else the sum of one of its splits.
  Block Store(const Expr& split, const Element& element, const State& state,
              const Ranges& ranges) const;
  // Returns code that stores the rest of a split's state, for one thread of each row to run.
  Block StoreRow(const Expr& split, const Element& element, const State& state) const;
  // Returns attention's launch, with whatever must come before and after it.
  Block Around(Statement launch) const;

 private:
  State StoredState(const Expr& split, const Element& element) const;
  void Finish(CodeScope& scope, const Element& element, const State& state) const;
  Statement Merge() const;

  const AttentionView& view_;
  double headroom_;
  Expr splits_;
};

}  // namespace granary
