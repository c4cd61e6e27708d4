#include "compiler/schedule/gpu/attention_view.h"

#include <algorithm>
#include <span>

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/gpu/shared_tile.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Whether the operations between the scores and `product` are exactly those of a lowered softmax,
// and the product's left factor is its result.
bool Matches(const TensorProgram& program, size_t product, const SoftmaxChain& chain) {
  const std::span operations(program.operations);
  const Shape shape = Extents(operations[chain.scores].axes);
  if (shape.size() != operations[product].axes.size() || !IsFloat(operations[chain.scores].dtype))
    return false;
  ProgramBuilder builder;
  builder.program.operations.assign_range(operations.first(chain.scores + 1));
  const Tensor weights = Softmax(builder, {chain.scores}, std::ssize(shape) - 1, chain.zero_rows);

  Indices at = Variables(operations[product].axes);
  at.back() = Expr::Variable(operations[product].reduction->axes.back().name);
  return std::ranges::equal(builder.program.operations, operations.first(product)) &&
         operations[product].body->operand(0) ==
             Simplify(builder.Read(weights, at), RangesOf(operations[product]));
}

}  // namespace

bool IsOnlyForLeftFactor(const TensorProgram& program, size_t first, size_t product) {
  for (size_t reader = product; reader < program.operations.size(); ++reader) {
    const std::optional<Expr>& body = program.operations[reader].body;
    if (!body) continue;
    for (const Expr& load : LoadsIn(reader == product ? body->operand(1) : *body)) {
      if (std::ranges::contains(std::span(program.operations).subspan(first, product - first),
                                load.name(), &Operation::name)) {
        return false;
      }
    }
  }
  return true;
}

std::optional<SoftmaxChain> FindSoftmaxBefore(const TensorProgram& program, size_t product) {
  const Operation& operation = program.operations[product];
  if (!AsMatrixProduct(operation) || operation.reduction->axes.size() != 1) return std::nullopt;
  // A softmax starts with a maximum, and the scores are the operation just before that.
  size_t largest = product;
  while (largest > 0 && (!program.operations[largest].reduction ||
                         program.operations[largest].reduction->combiner != ExprKind::kMax)) {
    --largest;
  }
  if (largest == 0) return std::nullopt;
  for (const ZeroRows zero_rows : {ZeroRows::kNone, ZeroRows::kMasked, ZeroRows::kAll}) {
    const SoftmaxChain chain{largest - 1, zero_rows};
    if (Matches(program, product, chain)) return chain;
  }
  return std::nullopt;
}

std::optional<AttentionView> AttentionView::Of(const Stages& stages, size_t stage) {
  const std::optional<GemmView> result = GemmView::Of(stages, stage);
  const auto chain = result ? FindSoftmaxBefore(stages.program, result->product()) : std::nullopt;
  const auto scores = chain ? result->OfLeftFactor(chain->scores) : std::nullopt;
  if (!scores || stages[chain->scores].dtype != DType::kF32) return std::nullopt;
  const int64_t key_length = scores->depth().AsInteger().value_or(0);
  const int64_t value_length = result->columns().AsInteger().value_or(0);
  if (key_length == 0 || value_length == 0 || result->depth() == 0) return std::nullopt;
  return AttentionView{*scores, *result, chain->zero_rows, key_length, value_length};
}

DType AttentionView::FactorType() const {
  const DType dtype = granary::FactorType(scores);
  return NarrowestType(result.Right(0)) == dtype ? dtype : DType::kF32;
}

}  // namespace granary
