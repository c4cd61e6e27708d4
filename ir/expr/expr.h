// Scalar expressions, which all IRs share. An extent in the graph, the body of a tensor expression
// and an index in a loop are the same type, with one printer and one simplifier.
//
// An Expr is an immutable tree that is cheap to copy and safe to share between threads. Evaluation
// is eager, even for a select, so every load must be in bounds unless a kBranch guards it.
//
// A *fault* is an error that is detected at run time and fails the run: an integer division by
// zero, or a checked index that is out of range.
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

// A new kind needs a row in expr.cc, its semantics in arithmetic.cc, and its code in
// compiler/codegen. Do not reorder the kinds: their order sorts the terms of simplified
// expressions, which are part of kernels' keys.
enum class ExprKind : uint8_t {
  kConstant,
  kVariable,
  kLoad,  // Reads the named tensor or buffer. The operands are the indices.
  kCast,  // A float becomes an integer by truncation with saturation, and NaN becomes 0.
  kNeg,
  kAbs,
  kNot,  // kNot, kAnd, kOr and kXor are logical on bools, and bitwise on integers.
  kFloor,
  kCeil,
  kRound,  // Rounds to the nearest integer, with ties to even.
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
  kDiv,  // Truncates integers. This and the next three fault on an integer divisor of zero.
  kRem,  // The result has the sign of the dividend.
  kFloorDiv,
  kFloorMod,  // The result has the sign of the divisor.
  kPow,
  kMin,  // kMin and kMax return NaN if either operand is NaN.
  kMax,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  // Shifts take unsigned integers. A shift by their width or more gives 0.
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  // Takes an index and an extent, and returns the index if it is in [0, extent). Otherwise it
  // faults and returns 0, so that a load at the result stays in bounds.
  kCheckedIndex,
  // Takes a condition and two values, and evaluates all three.
  kSelect,
  // A select that evaluates only the chosen value. Vector code skips a value only if no lane
  // chooses it, so its loads must be in bounds in every lane if they are in one.
  kBranch,
  kMulAdd,   // Computes a * b + c, rounded once or twice as the target prefers.
  kBitCast,  // Reads its operand's bytes as another type of the same size.
  // Takes a key and a counter, and gives 64 random bits. All three are u64. See threefry.h.
  kThreefry,
  // Takes an i32 and then any number of pairs, and adds the pairs' products to it in i32. Each
  // side has one type, which is u8 or i8, or else both are i16. Processors have instructions for
  // as many pairs as fill 32 bits.
  kDot,
  // A kDot in which the first two products add up to an i16, as do the next two, and so on. That
  // allows quicker instructions. It is a fault in the interpreter if they do not.
  kBoundedDot,
};

// Groups the kinds by what passes and cost models need to know about them.
enum class ExprClass : uint8_t {
  kLeaf,  // A constant, a variable or a load, which computes nothing itself.
  kSimple,
  kDivision,      // Faults on an integer divisor of zero.
  kMathFunction,  // A square root, a transcendental function or a random generator.
};

// These read the table in expr.cc, which has a row for each kind.
std::string_view Name(ExprKind kind);
std::optional<ExprKind> ExprKindNamed(std::string_view name);
ExprClass ClassOf(ExprKind kind);
std::vector<ExprKind> AllExprKinds();

inline bool IsLeaf(ExprKind kind) { return ClassOf(kind) == ExprClass::kLeaf; }
inline bool IsDot(ExprKind kind) { return kind == ExprKind::kDot || kind == ExprKind::kBoundedDot; }
inline bool IsDivision(ExprKind kind) { return ClassOf(kind) == ExprClass::kDivision; }

class Expr {
 public:
  // An i64 constant. Implicit, so that shapes and index arithmetic read naturally.
  Expr(int64_t value = 0);  // NOLINT(google-explicit-constructor)

  static Expr Constant(DType dtype, Scalar value);
  // Returns the constant `value`, converted to `dtype` as kCast would convert it.
  static Expr Number(DType dtype, double value);
  static Expr Variable(std::string name, DType dtype = DType::kI64);
  static Expr Load(std::string name, DType dtype, std::vector<Expr> indices);
  // The types must pass CanCast, and CanBitCast.
  static Expr Cast(DType dtype, Expr value);
  static Expr BitCast(DType dtype, Expr value);
  // Builds a node of any other kind, without folding. The operands must pass CheckOperands.
  static Expr Make(ExprKind kind, std::vector<Expr> operands);

  ExprKind kind() const { return node_->kind; }
  DType dtype() const { return node_->dtype; }
  Scalar value() const { return node_->value; }            // Only a constant has one.
  const std::string& name() const { return node_->name; }  // Only variables and loads have one.
  const std::vector<Expr>& operands() const { return node_->operands; }
  const Expr& operand(size_t index) const { return node_->operands[index]; }

  // Returns the value if this is an integer or bool constant. It does not simplify first.
  std::optional<int64_t> AsInteger() const;
  // Returns this node with new operands, which must have the same types as the old ones.
  Expr WithOperands(std::vector<Expr> operands) const;

  // Comparison is structural. To test for symbolic equality, simplify both sides first.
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

// Returns whether `kind` accepts this number of operands, and their types.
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

// These build the node as Expr::Make does, without folding.
Expr Equal(Expr a, Expr b);
Expr Less(Expr a, Expr b);
Expr LessEqual(Expr a, Expr b);
Expr And(Expr a, Expr b);
Expr Or(Expr a, Expr b);
Expr Select(Expr condition, Expr if_true, Expr if_false);

// Returns the dot product of two lists of one length, whose sum starts at zero.
Expr Dot(const std::vector<Expr>& left, const std::vector<Expr>& right,
         ExprKind kind = ExprKind::kDot);

// Calls `visit` on every subexpression, operands first.
void Visit(const Expr& expr, const std::function<void(const Expr&)>& visit);
// Rebuilds `expr` from the leaves up; `rewrite` sees each node with its operands rewritten.
Expr Rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rewrite);

using Bindings = std::map<std::string, Expr>;
// Replaces the bound variables simultaneously, so a replacement is not itself rewritten.
Expr Substitute(const Expr& expr, const Bindings& bindings);
// Returns whether `variable` occurs in `expr`.
bool Mentions(const Expr& expr, std::string_view variable);
// Appends each variable of `expr` that is not yet in `names`, in order of first appearance.
void CollectVariables(const Expr& expr, std::vector<std::string>& names);

}  // namespace granary
