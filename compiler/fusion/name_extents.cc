#include "compiler/fusion/name_extents.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Maps formulas in the model's variables to equal ones in the kernel's.
using Translations = std::map<Expr, Expr>;

bool IsRingOperation(const Expr& expr) {
  return expr.kind() == ExprKind::kAdd || expr.kind() == ExprKind::kSub ||
         expr.kind() == ExprKind::kMul;
}

// Appends the atoms of a polynomial that are neither variables nor in `known`.
void CollectOpaqueAtoms(const Expr& expr, const Translations& known, std::vector<Expr>& atoms) {
  if (IsLeaf(expr.kind()) || known.contains(expr)) return;
  if (!IsRingOperation(expr)) return atoms.push_back(expr);
  for (const Expr& operand : expr.operands()) CollectOpaqueAtoms(operand, known, atoms);
}

std::vector<Expr> OpaqueAtoms(const Expr& expr, const Translations& known) {
  std::vector<Expr> atoms;
  CollectOpaqueAtoms(expr, known, atoms);
  return atoms;
}

// Returns the atom if `extent` is one opaque atom plus a constant.
std::optional<Expr> SoleAtom(const Expr& extent) {
  const std::vector<Expr> atoms = OpaqueAtoms(extent, {});
  if (atoms.size() != 1 || !Simplify(extent - atoms[0]).AsInteger()) return std::nullopt;
  return atoms[0];
}

// The simplifier multiplies products of extents out, so they can be translated only atom by atom.
void Learn(const Expr& extent, const Expr& translation, Translations& known) {
  known.emplace(extent, translation);
  if (const std::optional<Expr> atom = SoleAtom(extent))
    known.emplace(*atom, translation - Simplify(extent - *atom));
}

Expr Translate(const Expr& expr, const Translations& known) {
  if (IsLeaf(expr.kind())) return expr;
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(Translate(operand, known));
  return expr.WithOperands(std::move(operands));
}

class ExtentNamer {
 public:
  explicit ExtentNamer(const Function& kernel) : kernel_(kernel) {
    // Only extents are named, because a variable must not be negative.
    for (const Node& node : kernel.nodes) {
      if (node.attributes.shape.empty()) continue;
      for (const Expr& extent : node.info.shape) {
        if (!OpaqueAtoms(extent, {}).empty() && !std::ranges::contains(extents_, extent))
          extents_.push_back(extent);
      }
    }
    std::ranges::stable_partition(extents_, [](const Expr& each) { return !!SoleAtom(each); });
  }

  NamedKernel Run() && {
    // Each attempt that fails may show that an extent is derived, and must not have a name.
    for (size_t known = -1; !extents_.empty() && known != derived_.size();) {
      known = derived_.size();
      std::optional<Function> named = Rebuild(ChooseNames());
      if (named && known == derived_.size()) return {*std::move(named), std::move(values_)};
    }
    return {kernel_};
  }

 private:
  Translations ChooseNames() {
    Translations known;
    for (const auto& [extent, translation] : derived_) Learn(extent, translation, known);
    for (size_t i = 0; i < extents_.size(); ++i) {
      if (OpaqueAtoms(extents_[i], known).empty()) continue;
      // The dot keeps this name apart from the graph's variables.
      const Expr name = Expr::Variable(Format("extent.{}", i));
      values_[name.name()] = extents_[i];
      Learn(extents_[i], name, known);
    }
    return known;
  }

  // Returns the kernel in the new variables, unless it is no longer well typed.
  std::optional<Function> Rebuild(const Translations& known) {
    Function named{.results = kernel_.results};
    for (Node node : kernel_.nodes) {
      const Shape before = node.info.shape;
      node.attributes.ForEachExpr(
          [&](Expr& expr) { expr = Simplify(Translate(Simplify(expr), known)); });
      const Result<NodeId> added = named.Add(std::move(node));
      if (!added) return std::nullopt;
      for (size_t axis = 0; axis < before.size(); ++axis) {
        const Expr& inferred = named[*added].info.shape[axis];
        const auto given = known.find(before[axis]);
        if (given != known.end() && Simplify(given->second) != inferred)
          derived_.emplace(before[axis], inferred);
      }
    }
    return named;
  }

  const Function& kernel_;
  std::vector<Expr> extents_;  // The distinct long ones.
  Translations derived_;
  Bindings values_;
};

// If `extent` is v + c or (v + a) / d + c, notes in `least` how large v must be for that not to be
// negative.
void NoteLeastValue(const Expr& extent, std::map<std::string, int64_t>& least) {
  Expr dividend = extent;
  if (const std::optional<Expr> atom = SoleAtom(extent)) {
    if (atom->kind() != ExprKind::kFloorDiv || atom->operand(1).AsInteger() <= 0) return;
    dividend = Simplify(atom->operand(0) + ((extent - *atom) * atom->operand(1)));
  }
  std::vector<std::string> names;
  CollectVariables(dividend, names);
  if (names.size() != 1) return;
  const int64_t bound = Simplify(Expr::Variable(names[0]) - dividend).AsInteger().value_or(0);
  if (bound > 0) least[names[0]] = std::max(least[names[0]], bound);
}

// Counts each variable from the least value at which no extent is negative.
NamedKernel Shifted(NamedKernel named) {
  std::map<std::string, int64_t> least;
  for (const Node& node : named.kernel.nodes) {
    for (const Expr& extent : node.info.shape) {
      if (!IsLeaf(extent.kind())) NoteLeastValue(extent, least);
    }
  }
  if (least.empty()) return named;
  NamedKernel shifted{{.results = named.kernel.results}, named.values};
  Bindings moved;
  for (const auto& [name, bound] : least) {
    moved[name] = Expr::Variable(name) + bound;
    shifted.values[name] = Simplify(Substitute(Expr::Variable(name), named.values) - bound);
  }
  for (Node node : named.kernel.nodes) {
    node.attributes.ForEachExpr([&](Expr& expr) { expr = Simplify(Substitute(expr, moved)); });
    if (!shifted.kernel.Add(std::move(node))) return named;
  }
  return shifted;
}

}  // namespace

NamedKernel NameExtents(const Function& kernel) { return Shifted(ExtentNamer(kernel).Run()); }

}  // namespace granary
