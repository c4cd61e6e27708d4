#include "compiler/lower/softmax_sum.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Appends a tensor that holds `element`, which is in the variables of `axes`.
Tensor Tabulate(ProgramBuilder& builder, std::string_view role, const std::vector<Axis>& axes,
                const Expr& element) {
  return builder.Compute(role, Extents(axes), [&](const Indices& at) {
    Bindings bindings;
    for (size_t i = 0; i < axes.size(); ++i) bindings[axes[i].name] = at[i];
    return Substitute(element, bindings);
  });
}

Expr MaskedLogit(const SoftmaxWeights& weights, const Expr& key) {
  Expr logit = weights.logit;
  const Expr masked = Expr::Number(logit.dtype(), -std::numeric_limits<double>::infinity());
  if (weights.first) logit = Select(LessEqual(*weights.first, key), logit, masked);
  if (weights.end) logit = Select(Less(key, *weights.end), logit, masked);
  if (weights.length) logit = Select(Less(key, *weights.length), logit, masked);
  return logit;
}

// Returns the tensor of the logits, which may exist already. `axes` end with the keys.
Tensor Logits(ProgramBuilder& builder, const Operation& sum, const std::vector<Axis>& axes) {
  const Expr logit = MaskedLogit(*sum.reduction->softmax, Expr::Variable(axes.back().name));
  const Tensor last{builder.program.operations.size() - 1};
  const bool is_last = logit.kind() == ExprKind::kLoad && builder.ShapeOf(last) == Extents(axes) &&
                       logit == Simplify(builder.Read(last, Variables(axes)), RangesOf(sum));
  return is_last ? last : Tabulate(builder, "biased", axes, logit);
}

// Padding may hold NaN, which a weight of zero would not cancel.
Expr TermWithoutPadding(ProgramBuilder& builder, const Operation& sum) {
  const std::optional<Expr>& length = sum.reduction->softmax->length;
  if (!length) return *sum.body;
  const Axis& key = sum.reduction->axes.front();
  const Expr term =
      Select(Less(Expr::Variable(key.name), *length), *sum.body, Expr::Number(sum.dtype, 0));
  std::vector<Axis> axes(sum.axes.begin(), sum.axes.end() - 1);
  std::erase_if(axes, [&](const Axis& axis) { return !Mentions(term, axis.name); });
  axes.insert(axes.end(), {key, sum.axes.back()});
  return builder.Read(Tabulate(builder, "values", axes, term), Variables(axes));
}

}  // namespace

bool HasSoftmaxSum(const TensorProgram& program) {
  return std::ranges::any_of(program.operations, &Operation::IsSoftmaxSum);
}

Tensor AppendExpansion(ProgramBuilder& builder, const Operation& sum) {
  const SoftmaxWeights& weights = *sum.reduction->softmax;
  std::vector<Axis> axes = sum.axes;
  axes.back().extent = 1;
  const auto sink = weights.sink.transform(
      [&](const Expr& logit) { return Tabulate(builder, "sink", axes, logit); });
  axes.back() = sum.reduction->axes.front();
  const Tensor logits = Logits(builder, sum, axes);
  const Tensor softmax = Softmax(builder, logits, std::ssize(axes) - 1, weights.zero_rows, sink);
  const Expr term = TermWithoutPadding(builder, sum);

  Operation product = sum;
  product.reduction->softmax.reset();
  product.body = Simplify(builder.Read(softmax, Variables(axes)) * term, RangesOf(sum));
  builder.program.operations.push_back(std::move(product));
  return {builder.program.operations.size() - 1};
}

TensorProgram ExpandSoftmaxSums(const TensorProgram& program) {
  ProgramBuilder builder;
  TensorProgram& expanded = builder.program;
  std::vector<Tensor> tensors;
  for (const Operation& operation : program.operations) {
    if (operation.IsSoftmaxSum()) {
      AppendExpansion(builder, operation);
    } else {
      expanded.operations.push_back(operation);
    }
    tensors.push_back({expanded.operations.size() - 1});
  }
  for (const Tensor result : program.results) expanded.results.push_back(tensors[result.operation]);
  expanded.variables = program.variables;
  return std::move(expanded);
}

}  // namespace granary
