// Scalar expressions, shared by all three IRs: an extent in the graph, the body of a tensor
// expression and an index in a loop are the same type, with one printer and one simplifier.
//
// An Expr is an immutable tree that is cheap to copy and safe to share between threads. Every
// operand is evaluated, a select's too, so each load must be within bounds unless a branch guards
// it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "ir/expr/scalar.h"

namespace granary {

enum class ExprKind : uint8_t {
  kConstant,
  kVariable,
  kLoad,  // From the named tensor or buffer, at the operands.
  kCast,  // Floats go to integers toward zero, saturating; NaN gives 0.
  kNeg,
  kAbs,
  kNot,  // This, and, or and xor work on each bit of an integer.
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTanh,
  kErf,
  kAtan,
  kAdd,  // Integer arithmetic wraps.
  kSub,
  kMul,
  kDiv,  // Integers truncate. An integer divisor of zero is a fault, here and in the next three.
  kRem,  // Has the sign of the dividend.
  kFloorDiv,
  kFloorMod,  // Has the sign of the divisor.
  kPow,
  kMin,  // NaN if either is.
  kMax,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  // Of unsigned integers. A shift by their width or more gives 0.
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  kCheckedIndex,  // (index, extent): the index if it is in [0, extent), else a fault and 0.
  kSelect,
  // A select that skips the side that it does not choose. Vector code skips a side only if no lane
  // chooses it, so a side's loads must be within bounds in every lane if they are in one.
  kBranch,
  kMulAdd,  // a * b + c, rounded once or twice as the target prefers.
};

enum class ExprClass : uint8_t {
  kLeaf,  // A constant, a variable or a load, which computes nothing itself.
  kSimple,
  kDivision,      // Faults on an integer divisor of zero.
  kMathFunction,  // A square root or a transcendental function.
};

// These read the table in expr.cc, which has a row for each kind.
std::string_view Name(ExprKind kind);
std::optional<ExprKind> ExprKindNamed(std::string_view name);
ExprClass ClassOf(ExprKind kind);
std::vector<ExprKind> AllExprKinds();

inline bool IsLeaf(ExprKind kind) { return ClassOf(kind) == ExprClass::kLeaf; }
inline bool IsDivision(ExprKind kind) { return ClassOf(kind) == ExprClass::kDivision; }

class Expr {
 public:
  // An i64 constant. Implicit, so that shapes and index arithmetic read naturally.
  Expr(int64_t value = 0);  // NOLINT(google-explicit-constructor)

  static Expr Constant(DType dtype, Scalar value);
  // `value` converted to `dtype`.
  static Expr Number(DType dtype, double value);
  static Expr Variable(std::string name, DType dtype = DType::kI64);
  static Expr Load(std::string name, DType dtype, std::vector<Expr> indices);
  static Expr Cast(DType dtype, Expr value);
  // Any other kind, exactly as given. The operands must pass CheckOperands.
  static Expr Make(ExprKind kind, std::vector<Expr> operands);

  ExprKind kind() const { return node_->kind; }
  DType dtype() const { return node_->dtype; }
  Scalar value() const { return node_->value; }            // Of a constant.
  const std::string& name() const { return node_->name; }  // Of a variable or a load.
  const std::vector<Expr>& operands() const { return node_->operands; }
  const Expr& operand(size_t index) const { return node_->operands[index]; }

  // The value, if this is an integer or bool constant.
  std::optional<int64_t> AsInteger() const;
  Expr WithOperands(std::vector<Expr> operands) const;

  // Structural. Simplify both sides first to compare what they mean.
  std::strong_ordering operator<=>(const Expr& other) const;
  bool operator==(const Expr& other) const { return (*this <=> other) == 0; }

 private:
  struct Node {
    ExprKind kind;
    DType dtype;
    Scalar value;
    std::string name;
    std::vector<Expr> operands;
  };

  explicit Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

  std::shared_ptr<const Node> node_;
};

// Whether the number and types of `operands` suit `kind`.
bool CheckOperands(ExprKind kind, const std::vector<Expr>& operands);

// These fold i64 constants and identities, so arithmetic on static extents stays static.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr FloorDiv(const Expr& a, const Expr& b);
Expr FloorMod(const Expr& a, const Expr& b);
Expr CeilDiv(const Expr& a, const Expr& b);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);

Expr Equal(Expr a, Expr b);
Expr Less(Expr a, Expr b);
Expr LessEqual(Expr a, Expr b);
Expr And(Expr a, Expr b);
Expr Or(Expr a, Expr b);
Expr Select(Expr condition, Expr if_true, Expr if_false);

// Calls `visit` on every subexpression, operands first.
void Visit(const Expr& expr, const std::function<void(const Expr&)>& visit);
// Rebuilds `expr` from the leaves up; `rewrite` sees each node with its operands rewritten.
Expr Rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rewrite);

using Bindings = std::map<std::string, Expr>;
// Replaces variables, all at once.
Expr Substitute(const Expr& expr, const Bindings& bindings);
bool Mentions(const Expr& expr, std::string_view variable);
// Appends those of the variables in `expr` that `names` lacks, in order of first appearance.
void CollectVariables(const Expr& expr, std::vector<std::string>& names);

}  // namespace granary
