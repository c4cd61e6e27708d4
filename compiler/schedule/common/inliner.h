// Expands one element of a stage into straight-line code. Inline stages are substituted into it,
// and loads of stored stages become loads from flat buffers. Reductions are left to the caller.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

class Inliner {
 public:
  // An element of a reduction that the code reads. The caller must compute it into `buffer` first.
  struct Accumulator {
    size_t stage;
    std::vector<Expr> at;
    std::string buffer;
    // If it is read in a branch, the condition under which it is. Where that is false, the element
    // may not exist.
    std::optional<Expr> guard;
    size_t guard_lets;  // The guard depends on no more than this many of the first lets.
  };

  // `slot` is the index at which the code reads each accumulator's buffer.
  Inliner(const Stages& stages, Ranges ranges, Expr slot = 0)
      : stages_(stages), ranges_(std::move(ranges)), slot_(std::move(slot)) {}

  // Returns the stage's element at `at`. For a reduction, that is a load of a new accumulator.
  Expr Element(size_t stage, const std::vector<Expr>& at);
  // Returns the stage's body at `at`. For a reduction that is one term, and `at` must continue with
  // the indices on the reduction axes.
  Expr Body(size_t stage, const std::vector<Expr>& at);
  // Does the same for a subexpression of the body.
  Expr Part(size_t stage, const Expr& part, const std::vector<Expr>& at);

  // These define the variables in the returned expressions. Each load gets one let, except inside a
  // branch, out of which it must not be hoisted, and in a dot product, whose factors are loaded as
  // whole words.
  Block lets;
  std::vector<Accumulator> accumulators;

 private:
  Expr Expand(const Expr& expr, const Bindings& bindings);
  Expr ExpandBranch(const Expr& branch, const Bindings& bindings);
  Expr Read(const Expr& load);

  const Stages& stages_;
  Ranges ranges_;
  Expr slot_;
  std::map<Expr, Expr> values_;
  std::optional<Expr> guard_;
  bool is_in_dot_ = false;
};

}  // namespace granary
