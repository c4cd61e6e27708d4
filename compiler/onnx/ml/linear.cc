// Linear models and support vector machines. Their outputs are f32, and they compute in that type.

#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/ml/ml.h"
#include "compiler/onnx/ml/one_against_one.h"
#include "compiler/onnx/ml/scores.h"
#include "compiler/onnx/ml/tables.h"

namespace granary::onnx_import {
namespace {

// Returns the input as f32 rows, which must be as long as those of `matrix`.
Result<Value> RowsLike(NodeReader& node, const Value& matrix) {
  const Value x = GRANARY_TRY(AsRows(node.Input(0), DType::kF32));
  return WithContext(Format("the model has {} features", *matrix.shape[1].AsInteger()),
                     EnsureShape(x, {x.shape[0], matrix.shape[1]}));
}

// Returns the dot product of each row of `x` with each row of `matrix`.
Result<Value> Dots(const Result<Value>& x, const Result<Value>& matrix) {
  return Apply(Op::kMatMul, {x, Transpose(matrix, {1, 0})});
}

// Multiplies the input by the `count` rows of the attribute "coefficients".
Result<Value> Products(NodeReader& node, int64_t count) {
  const Value coefficients = GRANARY_TRY(WeightMatrix(node, "coefficients", count));
  return Dots(RowsLike(node, coefficients), coefficients);
}

Result<Value> LinearScores(NodeReader& node, int64_t count) {
  const Result<Value> products = Products(node, count);
  if (ListOf<Floats>(node, "intercepts").empty()) return products;
  return products + WeightVector(node, "intercepts", count);
}

Result<Value> ImportLinearRegressor(NodeReader& node) {
  const int64_t targets = node.Int("targets", 1);
  if (targets < 1) return Fail("it has {} targets", targets);
  return Transformed(LinearScores(node, targets), GRANARY_TRY(PostTransformOf(node)));
}

// Returns whether a classifier of two classes has only the coefficients of the second.
Result<bool> HasOneScore(NodeReader& node) {
  if (const size_t count = ListOf<Floats>(node, "intercepts").size(); count > 0) return count == 1;
  const Expr features = GRANARY_TRY(AsRows(node.Input(0), DType::kF32)).shape[1];
  return std::ssize(ListOf<Floats>(node, "coefficients")) ==
         GRANARY_TRY(RequireStatic(features, "the number of features"));
}

Result<Value> ImportLinearClassifier(NodeReader& node) {
  const Ints labels = GRANARY_TRY(LabelsOf(node, "classlabels_ints"));
  const PostTransform transform = GRANARY_TRY(PostTransformOf(node));
  node.Int("multi_class", 0);  // It tells how the model was trained.
  if (labels.size() == 1) return Fail("a single label is not supported");
  if (labels.size() == 2 && GRANARY_TRY(HasOneScore(node))) {
    const Result<Value> score = LinearScores(node, 1);
    return Classify(node, labels, BinaryClass(score, 0.0), BothClasses(score, transform, 1.0));
  }
  const Result<Value> scores = LinearScores(node, std::ssize(labels));
  return Classify(node, labels, TopClass(scores), Transformed(scores, transform));
}

// The function by which a support vector machine compares two vectors.
struct SvmKernel {
  std::string type;
  float gamma;
  float offset;
  float degree;

  static Result<SvmKernel> Of(NodeReader& node) {
    auto numbers = ListOf<Floats>(node, "kernel_params");
    if (numbers.empty()) numbers.resize(3);
    GRANARY_TRY(CheckLength("kernel_params", numbers.size(), 3));
    return SvmKernel{GRANARY_TRY(node.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
                     numbers[0], numbers[1], numbers[2]};
  }

  // Compares each row of the input with each of the `count` support vectors.
  Result<Value> Compare(NodeReader& node, int64_t count) const {
    const Value vectors = GRANARY_TRY(WeightMatrix(node, "support_vectors", count));
    const Result<Value> x = RowsLike(node, vectors);
    if (type == "LINEAR") return Dots(x, vectors);
    if (type == "RBF") {
      // Expanding the square would make this a matrix product, but one whose terms cancel.
      const Result<Value> differences = InsertAxes(x, {2}) - Transpose(vectors, {1, 0});
      const Result<Value> squares = Reduce(Op::kReduceSum, differences * differences, {1});
      return Apply(Op::kExp, {RemoveAxes(squares, {1}) * ScalarWeight(node.builder, -gamma)});
    }
    const Result<Value> scaled =
        Dots(x, vectors) * ScalarWeight(node.builder, gamma) + ScalarWeight(node.builder, offset);
    return type == "POLY" ? Apply(Op::kPow, {scaled, degree}) : Apply(Op::kTanh, {scaled});
  }
};

// Without support vectors a machine is a linear model, with one intercept for all its scores.
Result<Value> ScoresWithoutVectors(NodeReader& node, int64_t count) {
  GRANARY_TRY(ListOf<Floats>(node, "support_vectors", 0));
  return Products(node, count) + WeightVector(node, "rho", 1);
}

Result<Value> ImportSvmRegressor(NodeReader& node) {
  const SvmKernel kernel = GRANARY_TRY(SvmKernel::Of(node));
  GRANARY_TRY(node.Choice("post_transform", {"NONE"}));
  const int64_t count = node.Int("n_supports", 0);
  if (count < 0) return Fail("it has {} support vectors", count);
  const Result<Value> score =
      count == 0 ? ScoresWithoutVectors(node, 1)
                 : Dots(kernel.Compare(node, count),
                        InsertAxes(WeightVector(node, "coefficients", count), {0})) +
                       WeightVector(node, "rho", 1);
  if (!node.Flag("one_class")) return score;
  return IfLess(0.0, score, Number(node.builder, DType::kF32, 1), -1.0);
}

Result<Value> ImportSvmClassifier(NodeReader& node) {
  const Ints labels = GRANARY_TRY(LabelsOf(node, "classlabels_ints"));
  const int64_t classes = std::ssize(labels);
  if (classes == 1) return Fail("a single label is not supported");
  const PostTransform transform = GRANARY_TRY(PostTransformOf(node));
  const SvmKernel kernel = GRANARY_TRY(SvmKernel::Of(node));
  const bool has_probabilities =
      !ListOf<Floats>(node, "prob_a").empty() || !ListOf<Floats>(node, "prob_b").empty();
  const auto counts = ListOf<Ints>(node, "vectors_per_class");
  int64_t vectors = 0;
  for (const int64_t count : counts) {
    if (count < 0 || count > kMaxElements - vectors) return Fail("a class has {} vectors", count);
    vectors += count;
  }
  if (vectors == 0) {
    if (has_probabilities) return Fail("probabilities are not supported without support vectors");
    const Result<Value> scores = ScoresWithoutVectors(node, classes);
    return Classify(node, labels, TopClass(scores), Transformed(scores, transform));
  }

  GRANARY_TRY(CheckLength("vectors_per_class", counts.size(), classes));
  const int64_t pairs = classes * (classes - 1) / 2;
  const Value rho = GRANARY_TRY(WeightVector(node, "rho", pairs));
  const Value kernels = GRANARY_TRY(kernel.Compare(node, vectors));
  const Value coefficients = GRANARY_TRY(WeightMatrix(node, "coefficients", classes - 1));
  GRANARY_TRY(CheckLength("coefficients", *ElementCount(coefficients.shape).AsInteger(),
                          (classes - 1) * vectors));
  const Value decisions = GRANARY_TRY(PairwiseDecisions(kernels, coefficients, counts) + rho);
  const Result<Value> winner = TopClass(CountWins(decisions, classes));
  if (!has_probabilities) {
    return Classify(
        node, labels, winner,
        classes == 2 ? BothClasses(decisions, transform, 0.0) : Transformed(decisions, transform));
  }
  // This is Platt's scaling.
  const Result<Value> odds_against =
      decisions * WeightVector(node, "prob_a", pairs) + WeightVector(node, "prob_b", pairs);
  const Value chances = GRANARY_TRY(Apply(Op::kSigmoid, {0.0 - odds_against}));
  return Classify(node, labels, winner, Transformed(CouplePairs(chances, classes), transform));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"LinearClassifier", 1, 1, ImportLinearClassifier,
     "There are at least two labels, which are not strings. One score for two classes takes no "
     "`post_transform` but `LOGISTIC`"},
    {"LinearRegressor", 1, 1, ImportLinearRegressor,
     "A single target takes no `post_transform` but `PROBIT`"},
    {"SVMClassifier", 1, 1, ImportSvmClassifier,
     "As for LinearClassifier. Without support vectors, it takes one `rho` and no probabilities"},
    {"SVMRegressor", 1, 1, ImportSvmRegressor, "No `post_transform`"},
});

}  // namespace

OperatorFamily LinearOperators() {
  return {"Linear models and support vector machines", kOperators, kMlDomain};
}

}  // namespace granary::onnx_import
