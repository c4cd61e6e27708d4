#include "compiler/lower/program_builder.h"

#include <utility>

#include "compiler/lower/softmax_sum.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

std::vector<Axis> NameAxes(std::string_view letter, const Shape& shape) {
  std::vector<Axis> axes;
  for (const Expr& extent : shape) axes.push_back({Format("{}{}", letter, axes.size()), extent});
  return axes;
}

}  // namespace

std::string ProgramBuilder::NextName(std::string_view role) const {
  return Format("{}_{}", role, program.operations.size() + skipped_positions_);
}

Tensor ProgramBuilder::Add(std::string_view role, Operation operation) {
  operation.name = NextName(role);
  if (operation.body) {
    operation.dtype = operation.body->dtype();
    operation.body = Simplify(*operation.body, RangesOf(operation));
  }
  program.operations.push_back(std::move(operation));
  return {program.operations.size() - 1};
}

Tensor ProgramBuilder::Placeholder(DType dtype, const Shape& shape) {
  return Add("in", {.dtype = dtype, .axes = NameAxes("i", shape)});
}

Tensor ProgramBuilder::Compute(std::string_view role, const Shape& shape, const Element& element) {
  const std::vector<Axis> axes = NameAxes("i", shape);
  return Add(role, {.axes = axes, .body = element(Variables(axes))});
}

Tensor ProgramBuilder::Reduce(std::string_view role, const Shape& shape, ExprKind combiner,
                              const Shape& domain, const Term& term) {
  const std::vector<Axis> axes = NameAxes("i", shape);
  const Reduction reduction{combiner, NameAxes("k", domain)};
  const Expr body = term(Variables(axes), Variables(reduction.axes));
  return Add(role, {.axes = axes, .reduction = reduction, .body = body});
}

Tensor ProgramBuilder::SoftmaxSum(std::string_view role, Operation sum) {
  const Ranges ranges = RangesOf(sum);
  SoftmaxWeights& weights = *sum.reduction->softmax;
  weights.logit = Simplify(weights.logit, ranges);
  for (std::optional<Expr>* part : {&weights.first, &weights.end, &weights.length, &weights.sink}) {
    if (*part) *part = Simplify(**part, ranges);
  }
  ProgramBuilder expanded = *this;
  skipped_positions_ += AppendExpansion(expanded, sum).operation - program.operations.size();
  return Add(role, std::move(sum));
}

Tensor ProgramBuilder::Hybrid(std::string_view role, DType dtype, const Shape& shape,
                              const std::function<Block(const Buffer& result)>& loops) {
  Operation hybrid{.name = NextName(role), .dtype = dtype, .axes = NameAxes("i", shape)};
  hybrid.loops = loops(RowMajorBuffer(hybrid));
  return Add(role, std::move(hybrid));
}

Expr ProgramBuilder::ReadBroadcast(Tensor tensor, const Indices& at) const {
  const Shape shape = ShapeOf(tensor);
  Indices own(at.end() - std::ssize(shape), at.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) own[axis] = 0;
  }
  return Read(tensor, own);
}

}  // namespace granary
