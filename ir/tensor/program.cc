#include "ir/tensor/program.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

using Names = std::set<std::string>;
using Operations = std::map<std::string, const Operation*>;

// These limits apply to an operation's own axes, and separately to its reduction's. They leave room
// above the graph's limits, and keep the arithmetic of schedules from overflowing.
constexpr size_t kMaxAxes = 32;
constexpr int64_t kMaxPoints = int64_t{1} << 48;

// Inlining recurses through each level of an expression, and a few times more for each load.
constexpr int kMaxInlinedDepth = 4096;
constexpr int kDepthOfLoad = 4;

bool IsI64(const Expr& expr) { return expr.dtype() == DType::kI64; }

Status VerifyExpr(const Expr& expr, const Names& variables, const Operations& earlier) {
  for (const Expr& operand : expr.operands()) GRANARY_TRY(VerifyExpr(operand, variables, earlier));
  if (expr.kind() == ExprKind::kVariable) {
    if (!variables.contains(expr.name())) return Fail("'{}' is not defined", expr.name());
    if (!IsI64(expr)) return Fail("'{}' is not i64", expr.name());
  }
  if (expr.kind() == ExprKind::kLoad) {
    const auto source = earlier.find(expr.name());
    if (source == earlier.end() || source->second->dtype != expr.dtype() ||
        source->second->axes.size() != expr.operands().size() ||
        !std::ranges::all_of(expr.operands(), IsI64)) {
      return Fail("{} suits no earlier operation", Print(expr));
    }
  }
  return {};
}

Status VerifySoftmaxSum(const Operation& sum) {
  const SoftmaxWeights& weights = *sum.reduction->softmax;
  if (sum.reduction->combiner != ExprKind::kAdd || sum.reduction->axes.size() != 1 ||
      sum.axes.empty() || (sum.dtype != DType::kF32 && sum.dtype != DType::kF64)) {
    return Fail("softmax weights need columns, and a sum of f32 or f64 over one axis");
  }
  const auto check = [&](const std::optional<Expr>& part, DType dtype, bool is_logit) -> Status {
    if (!part) return {};
    if (part->dtype() != dtype) return Fail("{} is not {}", Print(*part), Name(dtype));
    if (Mentions(*part, sum.axes.back().name)) return Fail("{} mentions the column", Print(*part));
    if (!is_logit && Mentions(*part, sum.reduction->axes.front().name))
      return Fail("{} mentions the key", Print(*part));
    return {};
  };
  for (const std::optional<Expr>& bound : {weights.first, weights.end, weights.length})
    GRANARY_TRY(check(bound, DType::kI64, /*is_logit=*/false));
  GRANARY_TRY(check(weights.sink, sum.dtype, /*is_logit=*/false));
  return check(weights.logit, sum.dtype, /*is_logit=*/true);
}

bool IsCombiner(ExprKind kind) {
  return kind == ExprKind::kAdd || kind == ExprKind::kMul || kind == ExprKind::kMin ||
         kind == ExprKind::kMax;
}

Status VerifyCompute(const Operation& compute, const Expr& body, Names variables,
                     const Operations& earlier) {
  if (compute.reduction) {
    const ExprKind combiner = compute.reduction->combiner;
    if (!IsCombiner(combiner) || !CheckOperands(combiner, {body, body})) {
      return Fail("cannot reduce {} with {}", Name(body.dtype()), Name(combiner));
    }
  }
  for (const Axis& axis : AllAxes(compute)) {
    if (!variables.insert(axis.name).second) return Fail("'{}' is defined twice", axis.name);
  }
  if (body.dtype() != compute.dtype) return Fail("the body is not {}", Name(compute.dtype));
  if (compute.IsSoftmaxSum()) GRANARY_TRY(VerifySoftmaxSum(compute));
  for (const Expr& formula : Formulas(compute))
    GRANARY_TRY(VerifyExpr(formula, variables, earlier));
  return {};
}

bool SuitsOperands(const Algorithm& algorithm, const Operation& hybrid, const Operations& earlier) {
  std::vector<const Operation*> operands;
  for (const std::string& name : algorithm.operands) {
    if (!earlier.contains(name)) return false;
    operands.push_back(earlier.at(name));
  }
  const auto is_like_result = [&](const Operation* operand) {
    return operand->dtype == hybrid.dtype && operand->axes.size() == hybrid.axes.size();
  };
  const auto is_wide_number = [](DType dtype) {
    return IsInteger(dtype) || dtype == DType::kF32 || dtype == DType::kF64;
  };
  if (algorithm.kind == Algorithm::Kind::kScatter) {
    const Expr element = Expr::Variable("element", hybrid.dtype);
    return (operands.size() == 2 || operands.size() == 3) && hybrid.axes.size() == 2 &&
           operands[0]->axes.size() == 1 && IsInteger(operands[0]->dtype) &&
           std::ranges::all_of(operands | std::views::drop(1), is_like_result) &&
           (!algorithm.combiner || (IsCombiner(*algorithm.combiner) &&
                                    CheckOperands(*algorithm.combiner, {element, element})));
  }
  return operands.size() == 1 && operands[0]->axes.size() == hybrid.axes.size() &&
         algorithm.axis >= 0 && algorithm.axis < std::ssize(hybrid.axes) &&
         is_wide_number(operands[0]->dtype) &&
         hybrid.dtype ==
             (algorithm.kind == Algorithm::Kind::kPrefixSum ? operands[0]->dtype : DType::kI64);
}

Status VerifyHybrid(const Operation& hybrid, const Names& extents, const Operations& earlier) {
  if (hybrid.body || hybrid.reduction) return Fail("a hybrid has nothing but loops");
  if (hybrid.algorithm && !SuitsOperands(*hybrid.algorithm, hybrid, earlier))
    return Fail("its algorithm does not suit its operands");
  LoopKernel kernel{.results = {RowMajorBuffer(hybrid)},
                    .body = *hybrid.loops,
                    .variables = {extents.begin(), extents.end()}};
  for (const auto& [name, source] : earlier) kernel.parameters.push_back(RowMajorBuffer(*source));
  return Verify(kernel);
}

Status VerifyAxes(const std::vector<Axis>& axes, const Names& extents) {
  if (axes.size() > kMaxAxes)
    return Fail("{} axes are above the limit of {}", axes.size(), kMaxAxes);
  int64_t points = 1;
  for (const Axis& axis : axes) {
    GRANARY_TRY(VerifyExpr(axis.extent, extents, {}));
    const int64_t known = Simplify(axis.extent).AsInteger().value_or(1);
    if (!IsI64(axis.extent) || known < 0) return Fail("{} is no extent", Print(axis.extent));
    if (known > kMaxPoints / points)
      return Fail("its axes are above the limit of {} points", kMaxPoints);
    points *= std::max<int64_t>(known, 1);
  }
  return {};
}

// Returns how deep inlining `expr` would recurse. `depths` has that depth for each earlier
// operation.
int InlinedDepth(const Expr& expr, const std::map<std::string, int>& depths) {
  int below = expr.kind() == ExprKind::kLoad ? depths.at(expr.name()) + kDepthOfLoad : 0;
  for (const Expr& operand : expr.operands())
    below = std::max(below, InlinedDepth(operand, depths));
  return below + 1;
}

Status VerifyOperation(const Operation& operation, const Names& extents,
                       const Operations& earlier) {
  GRANARY_TRY(VerifyAxes(operation.axes, extents));
  if (operation.reduction) GRANARY_TRY(VerifyAxes(operation.reduction->axes, extents));
  if (operation.loops) return VerifyHybrid(operation, extents, earlier);
  if (operation.body) return VerifyCompute(operation, *operation.body, extents, earlier);
  if (operation.reduction) return Fail("a placeholder cannot reduce");
  return {};
}

}  // namespace

size_t TensorProgram::ParameterCount() const {
  return std::ranges::count_if(operations, &Operation::IsPlaceholder);
}

Expr TensorProgram::Read(Tensor tensor, std::vector<Expr> indices) const {
  const Operation& source = (*this)[tensor];
  return Expr::Load(source.name, source.dtype, std::move(indices));
}

Shape Extents(const std::vector<Axis>& axes) {
  Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.extent);
  return shape;
}

std::vector<Expr> Variables(const std::vector<Axis>& axes) {
  std::vector<Expr> variables;
  variables.reserve(axes.size());
  for (const Axis& axis : axes) variables.push_back(Expr::Variable(axis.name));
  return variables;
}

std::vector<Axis> AllAxes(const Operation& operation) {
  std::vector<Axis> axes = operation.axes;
  if (operation.reduction) axes.append_range(operation.reduction->axes);
  return axes;
}

std::vector<Expr> Formulas(const Operation& operation) {
  std::vector<Expr> formulas;
  if (operation.body) formulas.push_back(*operation.body);
  if (!operation.IsSoftmaxSum()) return formulas;
  const SoftmaxWeights& weights = *operation.reduction->softmax;
  formulas.push_back(weights.logit);
  for (const std::optional<Expr>& part : {weights.first, weights.end, weights.length, weights.sink})
    if (part) formulas.push_back(*part);
  return formulas;
}

Ranges RangesOf(const Operation& operation) {
  Ranges ranges;
  for (const Axis& axis : AllAxes(operation)) ranges.DeclareCounter(axis.name, axis.extent);
  return ranges;
}

Buffer RowMajorBuffer(const Operation& operation) {
  return {operation.name, operation.dtype, ElementCount(Extents(operation.axes))};
}

Expr Identity(ExprKind combiner, DType dtype) {
  // Converting saturates, so an infinity becomes an integer type's extreme.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case ExprKind::kMul:
      return Expr::Number(dtype, 1);
    case ExprKind::kMin:
      return Expr::Number(dtype, kInfinity);
    case ExprKind::kMax:
      return Expr::Number(dtype, dtype == DType::kBool ? 0 : -kInfinity);
    default:
      return Expr::Number(dtype, 0);
  }
}

Status Verify(const TensorProgram& program) {
  const Names extents(program.variables.begin(), program.variables.end());
  if (extents.size() != program.variables.size()) return Fail("a variable is listed twice");
  Operations earlier;
  std::map<std::string, int> depths;
  for (const Operation& operation : program.operations) {
    GRANARY_TRY(WithContext(operation.name, VerifyOperation(operation, extents, earlier)));
    if (!earlier.emplace(operation.name, &operation).second) {
      return Fail("'{}' is defined twice", operation.name);
    }
    int depth = 0;
    for (const Expr& formula : Formulas(operation))
      depth = std::max(depth, InlinedDepth(formula, depths));
    if (depth > kMaxInlinedDepth) return Fail("'{}' ends too long a chain", operation.name);
    depths[operation.name] = depth;
  }
  std::set<Tensor> seen;
  for (const Tensor result : program.results) {
    if (result.operation >= program.operations.size() || result.output != 0 ||
        program[result].IsPlaceholder() || !seen.insert(result).second) {
      return Fail("each result must be a compute of its own");
    }
  }
  return {};
}

}  // namespace granary
