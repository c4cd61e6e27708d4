// Einstein summation and determinants.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// Labels have one character for each axis. An ellipsis becomes small numbers, which sort before the
// letters and always end at kMaxRank, so that ellipses align on the right as in broadcasting.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;
};

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Result<Labels> ParseLabels(std::string_view text, int64_t ellipsis_rank) {
  Labels labels(text);
  const size_t ellipsis = labels.find("...");
  if (ellipsis != Labels::npos) labels.erase(ellipsis, 3);
  if (!std::ranges::all_of(labels, IsLetter)) return Fail("'{}' is no term of an equation", text);
  if (ellipsis == Labels::npos) return labels;
  for (int64_t axis = 0; axis < ellipsis_rank; ++axis) {
    labels.insert(ellipsis, 1, static_cast<char>(kMaxRank - axis));
  }
  return labels;
}

struct Equation {
  std::vector<Term> terms;
  Labels output;
};

Result<Equation> ParseEquation(std::string text, const Values& inputs) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view rest = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(rest, ',') + 1 != std::ssize(inputs)) {
    return Fail("equation '{}' does not have one term for each of {} inputs", text, inputs.size());
  }
  Equation equation;
  std::map<char, int> uses;
  for (const Value& input : inputs) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    const Labels labels = GRANARY_TRY(ParseLabels(term, input.rank() + 3 - std::ssize(term)));
    if (std::ssize(labels) != input.rank()) {
      return Mismatch("term '{}' does not suit an input of rank {}", term, input.rank());
    }
    for (const char label : labels) ++uses[label];
    equation.terms.push_back({input, labels});
  }
  int64_t ellipsis_rank = 0;
  for (const auto& [label, count] : uses) {
    if (!IsLetter(label)) ++ellipsis_rank;
    if (!IsLetter(label) || count == 1) equation.output += label;
  }
  if (arrow == std::string::npos) return equation;
  equation.output = GRANARY_TRY(ParseLabels(text.substr(arrow + 2), ellipsis_rank));
  for (const char label : equation.output) {
    if (uses.erase(label) == 0) return Fail("output label '{}' is repeated, or in no term", label);
  }
  return equation;
}

// These return the labels that are, and that are not, among `others`.
Labels Among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !others.contains(label); });
  return labels;
}
Labels Without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return others.contains(label); });
  return labels;
}

Ints AxesOf(const Term& term, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  return axes;
}

Shape ShapeOf(const Term& term, const Labels& labels) {
  Shape shape;
  for (const int64_t axis : AxesOf(term, labels)) shape.push_back(term.value.shape[axis]);
  return shape;
}

// Keeps only the elements at which axes with equal labels have equal indices.
Result<Term> TakeDiagonals(const Term& term) {
  Labels distinct;
  for (const char label : term.labels) distinct += Without({label}, distinct);
  if (distinct == term.labels) return term;
  GraphBuilder& builder = *term.value.builder;
  const Shape shape = ShapeOf(term, term.labels);
  const Shape diagonal = ShapeOf(term, distinct);
  Result<Value> positions = Integer(builder, 0);
  for (const auto& [label, extent] : std::views::zip(term.labels, shape)) {
    positions = (positions * Integer(builder, extent)) +
                IotaAlong(builder, diagonal, static_cast<int64_t>(distinct.find(label)));
  }
  return Term{GRANARY_TRY(Take(Flat(EnsureShape(term.value, shape)), positions)), distinct};
}

Result<Term> SumAllBut(const Term& term, const Labels& kept) {
  const Ints axes = AxesOf(term, Without(term.labels, kept));
  return Term{GRANARY_TRY(RemoveAxes(Reduce(Op::kReduceSum, term.value, axes), axes)),
              Among(term.labels, kept)};
}

// Broadcasts the last axes of `term`, put in the order of `labels`, to [rows..., columns...], and
// folds each of the two into one axis.
Result<Value> AsMatrices(const Term& term, const Labels& labels, const Shape& rows,
                         const Shape& columns) {
  Shape folded = ShapeOf(term, labels.substr(0, labels.size() - rows.size() - columns.size()));
  const Shape shape = ConcatShapes({folded, rows, columns});
  folded.insert(folded.end(), {ElementCount(rows), ElementCount(columns)});
  return Reshape(Broadcast(Transpose(term.value, AxesOf(term, labels)), shape), folded);
}

// Returns the product of two terms, summed over the labels that are not `needed` later.
Result<Term> Contract(Term a, Term b, const Labels& needed) {
  a = GRANARY_TRY(SumAllBut(a, needed + b.labels));
  b = GRANARY_TRY(SumAllBut(b, needed + a.labels));
  const Labels batch = Among(Among(a.labels, b.labels), needed);
  const Labels inner = Without(a.labels, needed);
  const Labels rows = Without(a.labels, b.labels);
  const Labels columns = Without(b.labels, a.labels);

  const Shape summed =
      GRANARY_TRY(CommonShape(*a.value.builder, ShapeOf(a, inner), ShapeOf(b, inner)));
  const Result<Value> left = AsMatrices(a, batch + rows + inner, ShapeOf(a, rows), summed);
  const Result<Value> right = AsMatrices(b, batch + inner + columns, summed, ShapeOf(b, columns));
  const Value product = GRANARY_TRY(
      Cast(Apply(inner.empty() ? Op::kMul : Op::kMatMul, {left, right}), a.value.dtype));
  const Shape shape = ConcatShapes({Shape(product.shape.begin(), product.shape.end() - 2),
                                    ShapeOf(a, rows), ShapeOf(b, columns)});
  return Term{GRANARY_TRY(Reshape(product, shape)), batch + rows + columns};
}

// Terms are contracted from left to right.
Result<Value> ImportEinsum(NodeReader& node) {
  const std::string text = GRANARY_TRY(node.RequiredAttribute<std::string>("equation"));
  const auto [terms, output] = GRANARY_TRY(ParseEquation(text, GRANARY_TRY(node.AllInputs())));
  std::vector<Labels> needed_after(terms.size(), output);
  for (size_t index = terms.size() - 1; index > 0; --index) {
    needed_after[index - 1] =
        needed_after[index] + Without(terms[index].labels, needed_after[index]);
  }
  Term result = GRANARY_TRY(TakeDiagonals(terms[0]));
  for (size_t index = 1; index < terms.size(); ++index) {
    const Term next = GRANARY_TRY(TakeDiagonals(terms[index]));
    result = GRANARY_TRY(Contract(result, next, needed_after[index]));
  }
  result = GRANARY_TRY(SumAllBut(result, output));
  return Transpose(result.value, AxesOf(result, output));
}

Result<Value> ImportDet(NodeReader& node) {
  const Value x = node.Input(0);
  if (x.rank() < 2) return Mismatch("the input has rank {}, and so is no matrix", x.rank());
  const Expr& n = x.shape.back();
  GRANARY_TRY(node.builder.Require(Equal(x.shape[x.rank() - 2], n)));
  const Shape batch(x.shape.begin(), x.shape.end() - 2);
  return Reshape(Apply(Op::kDeterminant, {Reshape(x, {ElementCount(batch), n, n})}), batch);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Det", 11, 1, ImportDet},
    {"Einsum", 12, 1, ImportEinsum},
});

}  // namespace

OperatorFamily AlgebraOperators() { return {"Einstein summation and determinants", kOperators}; }

}  // namespace granary::onnx_import
