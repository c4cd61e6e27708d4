#include "ir/expr/expr.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "ir/expr/arithmetic.h"
#include "support/enum_table.h"
#include "support/error.h"

namespace granary {
namespace {

using enum ExprKind;
using enum ExprClass;

constexpr bool IsI64(DType dtype) { return dtype == DType::kI64; }
constexpr bool IsOrdered(DType dtype) { return !IsEncoded(dtype); }
constexpr bool IsU64(DType dtype) { return dtype == DType::kU64; }

struct ExprInfo {
  ExprKind key;
  std::string_view name;
  ExprClass expr_class;
  size_t arity = 0;  // It is zero for dots, and for the kinds that Expr::Make does not build.
  bool (*takes)(DType) = IsAny;
};

constexpr auto kExprKinds = MakeEnumTable<ExprInfo>({
    {kConstant, "constant", kLeaf},
    {kVariable, "variable", kLeaf},
    {kLoad, "load", kLeaf},
    {kCast, "cast", kSimple},
    {kNeg, "neg", kSimple, 1, IsNumber},
    {kAbs, "abs", kSimple, 1, IsNumber},
    {kNot, "not", kSimple, 1, IsBits},
    {kFloor, "floor", kSimple, 1, IsFloat},
    {kCeil, "ceil", kSimple, 1, IsFloat},
    {kRound, "round", kSimple, 1, IsFloat},
    {kSqrt, "sqrt", kMathFunction, 1, IsFloat},
    {kExp, "exp", kMathFunction, 1, IsFloat},
    {kLog, "log", kMathFunction, 1, IsFloat},
    {kSin, "sin", kMathFunction, 1, IsFloat},
    {kCos, "cos", kMathFunction, 1, IsFloat},
    {kTanh, "tanh", kMathFunction, 1, IsFloat},
    {kErf, "erf", kMathFunction, 1, IsFloat},
    {kAtan, "atan", kMathFunction, 1, IsFloat},
    {kAdd, "add", kSimple, 2, IsNumber},
    {kSub, "sub", kSimple, 2, IsNumber},
    {kMul, "mul", kSimple, 2, IsNumber},
    {kDiv, "div", kDivision, 2, IsNumber},
    {kRem, "rem", kDivision, 2, IsNumber},
    {kFloorDiv, "floor_div", kDivision, 2, IsInteger},
    {kFloorMod, "floor_mod", kDivision, 2, IsInteger},
    {kPow, "pow", kSimple, 2, IsFloat},
    {kMin, "min", kSimple, 2, IsOrdered},
    {kMax, "max", kSimple, 2, IsOrdered},
    {kAnd, "and", kSimple, 2, IsBits},
    {kOr, "or", kSimple, 2, IsBits},
    {kXor, "xor", kSimple, 2, IsBits},
    {kShiftLeft, "shift_left", kSimple, 2, IsUnsigned},
    {kShiftRight, "shift_right", kSimple, 2, IsUnsigned},
    {kEqual, "equal", kSimple, 2, IsOrdered},
    {kLess, "less", kSimple, 2, IsNumber},
    {kLessEqual, "less_equal", kSimple, 2, IsNumber},
    {kCheckedIndex, "checked_index", kSimple, 2, IsI64},
    {kSelect, "select", kSimple, 3},
    {kBranch, "branch", kSimple, 3},
    {kMulAdd, "mul_add", kSimple, 3, IsFloat},
    {kBitCast, "bit_cast", kSimple},
    {kThreefry, "threefry", kMathFunction, 2, IsU64},
    {kDot, "dot", kSimple},
    {kBoundedDot, "bounded_dot", kSimple},
});

bool IsIndexConstant(const Expr& expr, int64_t value) {
  return IsI64(expr.dtype()) && expr.AsInteger() == value;
}

Expr Fold(ExprKind kind, const Expr& a, const Expr& b) {
  if (IsI64(a.dtype()) && a.AsInteger() && b.AsInteger()) {
    const Result<Scalar> value = Apply(kind, DType::kI64, std::array{a.value(), b.value()});
    if (value) return value->integer;
  }
  return Expr::Make(kind, {a, b});
}

bool SuitDot(const std::vector<Expr>& operands) {
  if (operands.size() < 3 || operands.size() % 2 == 0) return false;
  for (size_t i = 3; i < operands.size(); ++i) {
    if (operands[i].dtype() != operands[i - 2].dtype()) return false;
  }
  return operands[0].dtype() == DType::kI32 &&
         AreDotFactors(operands[1].dtype(), operands[2].dtype());
}

}  // namespace

std::string_view Name(ExprKind kind) { return kExprKinds[kind].name; }
std::optional<ExprKind> ExprKindNamed(std::string_view name) { return kExprKinds.Named(name); }
ExprClass ClassOf(ExprKind kind) { return kExprKinds[kind].expr_class; }

std::vector<ExprKind> AllExprKinds() {
  std::vector<ExprKind> kinds;
  for (const ExprInfo& info : kExprKinds) kinds.push_back(info.key);
  return kinds;
}

bool CheckOperands(ExprKind kind, const std::vector<Expr>& operands) {
  if (IsDot(kind)) return SuitDot(operands);
  const ExprInfo& signature = kExprKinds[kind];
  if (operands.empty() || operands.size() != signature.arity) return false;
  const DType dtype = operands.back().dtype();
  const bool chooses = kind == kSelect || kind == kBranch;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].dtype() != (chooses && i == 0 ? DType::kBool : dtype)) return false;
  }
  return signature.takes(dtype);
}

Expr::Expr(int64_t value) : Expr(Node{kConstant, DType::kI64, {value}}) {}

Expr Expr::Constant(DType dtype, Scalar value) {
  return Expr(Node{kConstant, dtype, Narrow(dtype, value)});
}

Expr Expr::Number(DType dtype, double value) {
  return Constant(dtype, ConvertScalar(DType::kF64, dtype, Scalar::Real(value)));
}

Expr Expr::Variable(std::string name, DType dtype) {
  return Expr(Node{kVariable, dtype, {}, std::move(name)});
}

Expr Expr::Load(std::string name, DType dtype, std::vector<Expr> indices) {
  return Expr(Node{kLoad, dtype, {}, std::move(name), std::move(indices)});
}

Expr Expr::Cast(DType dtype, Expr value) {
  GRANARY_CHECK(CanCast(value.dtype(), dtype));
  return Expr(Node{kCast, dtype, {}, {}, {std::move(value)}});
}

Expr Expr::BitCast(DType dtype, Expr value) {
  GRANARY_CHECK(CanBitCast(value.dtype(), dtype));
  return Expr(Node{kBitCast, dtype, {}, {}, {std::move(value)}});
}

Expr Expr::Make(ExprKind kind, std::vector<Expr> operands) {
  GRANARY_CHECK(CheckOperands(kind, operands));
  const bool compares = kind == kEqual || kind == kLess || kind == kLessEqual;
  const DType last = IsDot(kind) ? DType::kI32 : operands.back().dtype();
  const DType dtype = compares ? DType::kBool : last;
  return Expr(Node{kind, dtype, {}, {}, std::move(operands)});
}

std::optional<int64_t> Expr::AsInteger() const {
  if (kind() != kConstant || IsFloat(dtype())) return std::nullopt;
  return value().integer;
}

Expr Expr::WithOperands(std::vector<Expr> operands) const {
  if (std::ranges::equal(operands, node_->operands, {}, &Expr::node_, &Expr::node_)) return *this;
  return Expr(Node{kind(), dtype(), value(), name(), std::move(operands)});
}

std::strong_ordering Expr::operator<=>(const Expr& other) const {
  if (node_ == other.node_) return std::strong_ordering::equal;
  const auto fields = [](const Node& node) {
    return std::tie(node.kind, node.dtype, node.value.integer, node.name, node.operands);
  };
  return fields(*node_) <=> fields(*other.node_);
}

Expr operator+(const Expr& a, const Expr& b) {
  if (IsIndexConstant(a, 0)) return b;
  return IsIndexConstant(b, 0) ? a : Fold(kAdd, a, b);
}

Expr operator-(const Expr& a, const Expr& b) {
  return IsIndexConstant(b, 0) ? a : Fold(kSub, a, b);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (IsIndexConstant(a, 1)) return b;
  return IsIndexConstant(b, 1) ? a : Fold(kMul, a, b);
}

Expr FloorDiv(const Expr& a, const Expr& b) {
  return IsIndexConstant(b, 1) ? a : Fold(kFloorDiv, a, b);
}

Expr FloorMod(const Expr& a, const Expr& b) { return Fold(kFloorMod, a, b); }
Expr CeilDiv(const Expr& a, const Expr& b) { return FloorDiv(a + (b - 1), b); }
Expr Min(const Expr& a, const Expr& b) { return Fold(kMin, a, b); }
Expr Max(const Expr& a, const Expr& b) { return Fold(kMax, a, b); }

Expr Equal(Expr a, Expr b) { return Expr::Make(kEqual, {std::move(a), std::move(b)}); }
Expr Less(Expr a, Expr b) { return Expr::Make(kLess, {std::move(a), std::move(b)}); }
Expr LessEqual(Expr a, Expr b) { return Expr::Make(kLessEqual, {std::move(a), std::move(b)}); }
Expr And(Expr a, Expr b) { return Expr::Make(kAnd, {std::move(a), std::move(b)}); }
Expr Or(Expr a, Expr b) { return Expr::Make(kOr, {std::move(a), std::move(b)}); }

Expr Select(Expr condition, Expr if_true, Expr if_false) {
  return Expr::Make(kSelect, {std::move(condition), std::move(if_true), std::move(if_false)});
}

Expr Dot(const std::vector<Expr>& left, const std::vector<Expr>& right, ExprKind kind) {
  std::vector<Expr> operands{Expr::Number(DType::kI32, 0)};
  for (size_t i = 0; i < left.size(); ++i) operands.insert(operands.end(), {left[i], right[i]});
  return Expr::Make(kind, std::move(operands));
}

void Visit(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  for (const Expr& operand : expr.operands()) Visit(operand, visit);
  visit(expr);
}

Expr Rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rewrite) {
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(Rewrite(operand, rewrite));
  return rewrite(expr.WithOperands(std::move(operands)));
}

Expr Substitute(const Expr& expr, const Bindings& bindings) {
  return Rewrite(expr, [&](const Expr& part) {
    const auto bound = part.kind() == kVariable ? bindings.find(part.name()) : bindings.end();
    return bound == bindings.end() ? part : bound->second;
  });
}

void CollectVariables(const Expr& expr, std::vector<std::string>& names) {
  Visit(expr, [&](const Expr& part) {
    if (part.kind() == kVariable && !std::ranges::contains(names, part.name()))
      names.push_back(part.name());
  });
}

bool Mentions(const Expr& expr, std::string_view variable) {
  if (expr.kind() == kVariable) return expr.name() == variable;
  return std::ranges::any_of(expr.operands(),
                             [&](const Expr& operand) { return Mentions(operand, variable); });
}

}  // namespace granary
