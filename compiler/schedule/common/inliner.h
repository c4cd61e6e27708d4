// Spells out the value of one element as straight-line code over flat buffers.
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
  // An element of a reduction, which the caller must leave in a buffer before the code runs.
  struct Accumulator {
    size_t stage;
    std::vector<Expr> at;
    std::string buffer;
    // If a branch reads it, the condition under which it does. Elsewhere the element may not exist.
    std::optional<Expr> guard;
    size_t guard_lets;  // The guard mentions only so many of the first lets.
  };

  // The code reads each accumulator's buffer at `slot`.
  Inliner(const Stages& stages, Ranges ranges, Expr slot = 0)
      : stages_(stages), ranges_(std::move(ranges)), slot_(std::move(slot)) {}

  // The stage's element at `at`.
  Expr Element(size_t stage, const std::vector<Expr>& at);
  // The stage's body. For a reduction, `at` goes on to the axes that it reduces over.
  Expr Body(size_t stage, const std::vector<Expr>& at);
  // The same for a part of the body.
  Expr Part(size_t stage, const Expr& part, const std::vector<Expr>& at);

  Block lets;  // Define the variables in what was returned. Only what a branch guards is repeated.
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
};

}  // namespace granary
