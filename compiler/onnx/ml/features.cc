// The operators around a classical model, which prepare its features and present its results.

#include <algorithm>
#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/ml/ml.h"
#include "compiler/onnx/ml/tables.h"

namespace granary::onnx_import {
namespace {

// Returns the list attribute `name` as a weight of the type of `x`, to which it broadcasts. It has
// one element, or one for each feature, which is an index on the last axis.
template <typename List>
Result<Value> PerFeature(NodeReader& node, std::string_view name, const Value& x) {
  Value list = GRANARY_TRY(Cast(Weight(node.builder, ListOf<List>(node, name)), x.dtype));
  if (list.shape[0] == 1) return Reshape(list, {});
  if (x.rank() > 0 && node.builder.Require(Equal(x.shape.back(), list.shape[0]))) return list;
  return Fail("attribute '{}' has {} elements, instead of one or one for each feature", name,
              *list.shape[0].AsInteger());
}

Result<Value> ImportScaler(NodeReader& node) {
  const Value given = node.Input(0);
  Value x = IsFloat(given.dtype) ? given : GRANARY_TRY(Cast(given, DType::kF32));
  if (!ListOf<Floats>(node, "offset").empty())
    x = GRANARY_TRY(x - PerFeature<Floats>(node, "offset", x));
  if (!ListOf<Floats>(node, "scale").empty())
    x = GRANARY_TRY(x * PerFeature<Floats>(node, "scale", x));
  return Cast(x, DType::kF32);
}

Result<Value> ImportNormalizer(NodeReader& node) {
  const std::string kind = GRANARY_TRY(node.Choice("norm", {"MAX", "L1", "L2"}));
  const Result<Value> x = AsRows(node.Input(0), DType::kF32);
  const Result<Value> norm = kind == "MAX" ? Reduce(Op::kReduceMax, x, {1})
                             : kind == "L1"
                                 ? Reduce(Op::kReduceSum, Apply(Op::kAbs, {x}), {1})
                                 : Apply(Op::kSqrt, {Reduce(Op::kReduceSum, x * x, {1})});
  return Reshape(x / Apply(Op::kSelect, {Apply(Op::kEqual, {norm, 0.0}), 1.0, norm}),
                 node.Input(0).shape);
}

Result<Value> ImportBinarizer(NodeReader& node) {
  const Value x = node.Input(0);
  const DType compared = IsFloat(x.dtype) ? x.dtype : DType::kF64;
  const Result<Value> threshold = ScalarWeight(node.builder, node.Float("threshold", 0));
  return Cast(Apply(Op::kLess, {Cast(threshold, compared), Cast(x, compared)}), x.dtype);
}

// Compares for equality, where NaN equals NaN.
Result<Value> Matches(const Value& x, const Result<Value>& key) {
  const Result<Value> is_equal = Apply(Op::kEqual, {x, key});
  if (!IsFloat(x.dtype)) return is_equal;
  return Apply(Op::kOr,
               {is_equal, Apply(Op::kAnd, {Apply(Op::kIsNan, {x}), Apply(Op::kIsNan, {key})})});
}

Result<Value> ImportImputer(NodeReader& node) {
  const Value x = node.Input(0);
  // Exporters also write the marker that is meant for the other type of input.
  const double real = node.Float("replaced_value_float", 0);
  const int64_t integer = node.Int("replaced_value_int64", 0);
  if (IsFloat(x.dtype)) {
    const Result<Value> is_missing = Matches(x, Cast(ScalarWeight(node.builder, real), x.dtype));
    return Apply(Op::kSelect, {is_missing, PerFeature<Floats>(node, "imputed_value_floats", x), x});
  }
  const Result<Value> is_missing =
      Apply(Op::kEqual, {Cast(x, DType::kI64), ScalarWeight(node.builder, integer)});
  return Apply(Op::kSelect, {is_missing, PerFeature<Ints>(node, "imputed_value_int64s", x), x});
}

Result<Value> ImportOneHotEncoder(NodeReader& node) {
  GRANARY_TRY(RefuseStrings(node, "cats_strings"));
  const Value categories = GRANARY_TRY(Weight(node.builder, ListOf<Ints>(node, "cats_int64s")));
  const Expr& count = categories.shape[0];
  if (count == 0) return Fail("attribute 'cats_int64s' lists no categories");
  const Value x = node.Input(0);
  Result<Value> position = Positions(GRANARY_TRY(Cast(x, DType::kI64)), categories);
  if (IsFloat(x.dtype)) position = Apply(Op::kSelect, {Apply(Op::kIsNan, {x}), -1.0, position});
  if (!node.Flag("zeros", true)) position = CheckIndices(position, count);
  return Cast(Apply(Op::kEqual, {InsertAxes(position, {x.rank()}), Iota(node.builder, count)}),
              DType::kF32);
}

// Returns LabelEncoder's "keys" or "values", from whichever attribute holds them, as a vector.
Result<Value> EncoderList(NodeReader& node, const std::string& role) {
  GRANARY_TRY(RefuseStrings(node, role + "_strings"));
  std::vector<TensorData> lists{VectorOf(ListOf<Ints>(node, role + "_int64s")),
                                VectorOf(ListOf<Floats>(node, role + "_floats")),
                                GRANARY_TRY(TensorOf(node, role + "_tensor"))};
  std::erase_if(lists, [](const TensorData& list) { return list.ElementCount() == 0; });
  if (lists.size() != 1) return Fail("it has {} lists of {} instead of one", lists.size(), role);
  return Flat(Weight(node.builder, lists.front()));
}

Result<Value> ImportLabelEncoder(NodeReader& node) {
  GRANARY_TRY(RefuseStrings(node, "classes_strings"));
  const Value keys = GRANARY_TRY(EncoderList(node, "keys"));
  const Value values = GRANARY_TRY(EncoderList(node, "values"));
  const Value x = node.Input(0);
  if (keys.shape != values.shape) return Fail("its keys and its values differ in number");
  if (keys.dtype != x.dtype)
    return Fail("its keys are {}, but its input is {}", Name(keys.dtype), Name(x.dtype));

  // Only the default for the values' type has an effect.
  node.Attribute<std::string>("default_string");
  const TensorData real = VectorOf(std::vector{node.Float("default_float", -0.0F)});
  const TensorData integer = VectorOf(Ints{node.Int("default_int64", -1)});
  const TensorData fallback =
      GRANARY_TRY(TensorOf(node, "default_tensor", IsFloat(values.dtype) ? real : integer));
  GRANARY_TRY(CheckLength("default_tensor", fallback.ElementCount(), 1));
  // The default comes last, which is where position -1 leads.
  const Result<Value> last = Cast(Flat(Weight(node.builder, fallback)), values.dtype);
  return Take(Apply(Op::kConcat, {values, last}), Positions(x, keys));
}

// As in ONNX's reference and ONNX Runtime, a vector gives a matrix of one row.
Result<Value> ImportArrayFeatureExtractor(NodeReader& node) {
  Value x = node.Input(0);
  if (x.rank() == 0) return Mismatch("a scalar has no features");
  if (x.rank() == 1) x = GRANARY_TRY(InsertAxes(x, {0}));
  return Take(x, CheckIndices(Flat(node.Input(1)), x.shape.back()), x.rank() - 1);
}

// Each input is cut, or padded with zeros, to the width that the attribute gives it.
Result<Value> ImportFeatureVectorizer(NodeReader& node) {
  const Values inputs = GRANARY_TRY(node.AllInputs());
  const auto widths = ListOf<Ints>(node, "inputdimensions");
  if (!widths.empty()) GRANARY_TRY(CheckLength("inputdimensions", widths.size(), inputs.size()));
  std::vector<Operand> parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value x = GRANARY_TRY(AsRows(inputs[i], DType::kF32));
    const Expr width = widths.empty() ? x.shape[1] : GRANARY_TRY(CountElements({&widths[i], 1}));
    const Expr kept = Min(x.shape[1], width);
    parts.emplace_back(Apply(Op::kPad, {SliceAxis(x, 1, 0, kept), 0.0},
                             {.before = {0, 0}, .after = {0, width - kept}}));
  }
  return Apply(Op::kConcat, parts, {.axis = 1});
}

// No operator computes on a sequence of maps, so the result can only become one of the model's
// outputs. It stays a tensor, whose columns are in the order of the labels.
Result<Value> ImportZipMap(NodeReader& node) {
  Value x = node.Input(0);
  const auto labels = std::ssize(ListOf<Ints>(node, "classlabels_int64s")) +
                      std::ssize(ListOf<Strings>(node, "classlabels_strings"));
  if (x.rank() > 0 && node.builder.Require(Equal(x.shape.back(), labels))) return x;
  return Fail("its input does not have a column for each of its {} labels", labels);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ArrayFeatureExtractor", 1, 2, ImportArrayFeatureExtractor},
    {"Binarizer", 1, 1, ImportBinarizer},
    {"FeatureVectorizer", 1, 1, ImportFeatureVectorizer, "inputs of rank 1 or 2"},
    {"Imputer", 1, 1, ImportImputer},
    {"LabelEncoder", 1, 1, ImportLabelEncoder, "no strings, and so not its form before opset 2"},
    {"Normalizer", 1, 1, ImportNormalizer},
    {"OneHotEncoder", 1, 1, ImportOneHotEncoder, "No strings"},
    {"Scaler", 1, 1, ImportScaler},
    {"ZipMap", 1, 1, ImportZipMap, "It gives its input tensor instead of maps"},
});

}  // namespace

OperatorFamily FeatureOperators() { return {"Features and labels", kOperators, kMlDomain}; }

}  // namespace granary::onnx_import
