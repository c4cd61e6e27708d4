// What a run has established about symbolic integers by some point in a body: the conditions that
// it has checked, and the formulas to which it has bound variables. They hold in the rest of that
// body and in the bodies nested in it. The builder uses them to omit checks and broadcasts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "ir/expr/expr.h"

namespace granary::frontend {

// Every expression that is passed to these functions must be simplified.
class Facts {
 public:
  const Facts* outer = nullptr;  // Those of the enclosing body, which hold here too.

  // Records that the run has checked `condition`. If that equates two extents, the second one's
  // representative stands for both from now on, unless only the first one's is a constant.
  void Assume(const Expr& condition);
  // Records that `variable` is bound to `formula`.
  void Define(const Expr& variable, const Expr& formula);
  // Adds the facts of a body that was built directly inside this one, and is now a part of it.
  void Absorb(const Facts& inner);

  // Works like CanProve in symbolic.h, but may use the facts.
  bool Imply(const Expr& condition) const;
  // Returns `expr` without the minima and maxima that the facts decide.
  Expr Reduce(const Expr& expr) const;
  // Returns whether `from` is known to be either 1 or equal to `into`.
  bool Broadcasts(const Expr& from, const Expr& into) const;
  // Returns the extent that stands for all those which are known to equal `extent`.
  Expr Representative(Expr extent) const;
  // Returns the variable that is bound to `formula`, if there is one.
  std::optional<Expr> AliasOf(const Expr& formula) const;

 private:
  // Returns `expr` with a representative in the place of each variable, and with the formula in the
  // place of each alias if `expands`.
  Expr Restate(const Expr& expr, bool expands) const;
  // Returns `expr` with each atom that has a lower bound written as that bound plus a variable.
  Expr AboveBounds(const Expr& expr) const;

  std::set<Expr> checked_;
  std::map<Expr, int64_t> lower_bounds_;  // Those of variables and of other atoms.
  std::map<Expr, Expr> aliases_;          // Maps a formula to its variable.
  std::map<Expr, Expr> formulas_;         // Maps a variable to its formula.
  std::map<Expr, Expr> parents_;          // The sets of equal extents, as a union-find forest.
  // Maps an extent to each that it is known to broadcast to.
  std::multimap<Expr, Expr> broadcasts_;
};

}  // namespace granary::frontend
