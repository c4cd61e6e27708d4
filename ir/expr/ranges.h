// What is known about the values of integer variables, and so of the indices made from them.
//
// An *index* is i64 arithmetic on extents, loop counters and checked indices, which the limits on
// tensors keep from overflowing. Everything else is data, about which nothing is assumed.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "ir/expr/expr.h"

namespace granary {

// Both ends are included. Arithmetic saturates at kUnbounded, which stands for infinity.
struct Interval {
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  int64_t min = -kUnbounded;
  int64_t max = kUnbounded;

  bool IsBounded() const { return min != -kUnbounded && max != kUnbounded; }
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);

// A variable that was never declared is a symbolic extent: any number that is not negative.
class Ranges {
 public:
  void DeclareCounter(const std::string& name, const Expr& extent);
  void DeclareValue(const std::string& name, const Expr& value);

  // Nothing if `expr` is no index.
  std::optional<Interval> Of(const Expr& expr) const;
  // The largest power of two, up to kMaxAlignment, that is known to divide an integer.
  int64_t AlignmentOf(const Expr& expr) const;

  static constexpr int64_t kMaxAlignment = 64;

 private:
  std::map<std::string, std::optional<Interval>> variables_;
  std::map<std::string, int64_t> alignments_;  // Those above 1.
};

}  // namespace granary
