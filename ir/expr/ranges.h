// Interval analysis: the bounds and the alignment of integer variables, and of the indices that are
// computed from them.
//
// An *index* is i64 arithmetic on extents, loop counters and checked indices. The limits on tensors
// keep it from overflowing. Every other expression is *data*, about which nothing is assumed.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "ir/expr/expr.h"

namespace granary {

// A closed interval. Arithmetic saturates at kUnbounded, which stands for infinity.
struct Interval {
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  int64_t min = -kUnbounded;
  int64_t max = kUnbounded;

  bool IsBounded() const { return min != -kUnbounded && max != kUnbounded; }
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);

// Holds what is known about the variables in scope. A variable that was never declared is taken to
// be a symbolic extent, which may be any non-negative number.
class Ranges {
 public:
  // Declares a loop counter, which runs over [0, extent).
  void DeclareCounter(const std::string& name, const Expr& extent);
  // Declares a variable that is bound to `value`, as by a let. It is data if `value` is.
  void DeclareValue(const std::string& name, const Expr& value);

  // Returns bounds on `expr`, or nullopt if it is data rather than an index.
  std::optional<Interval> Of(const Expr& expr) const;
  // Returns the extent of the counter `name` if that is symbolic, and otherwise nullopt. It bounds
  // the counter more tightly than an interval can.
  std::optional<Expr> SymbolicExtentOf(const std::string& name) const;
  // Returns the largest power of two, up to kMaxAlignment, that is known to divide `expr`.
  int64_t AlignmentOf(const Expr& expr) const;

  static constexpr int64_t kMaxAlignment = 64;

 private:
  std::map<std::string, std::optional<Interval>> variables_;
  std::map<std::string, int64_t> alignments_;  // Holds only alignments above 1.
  std::map<std::string, Expr> symbolic_extents_;
};

}  // namespace granary
