#include "compiler/onnx/operators/ngrams.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/extents.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"

namespace granary::onnx_import {
namespace {

constexpr int64_t kMaxGramLength = 16;

template <typename Element>
Result<Value> Weight(GraphBuilder& builder, DType dtype, const std::vector<Element>& elements) {
  return builder.Add(
      {.op = Op::kWeight, .data = TensorData::Of(dtype, {std::ssize(elements)}, elements)});
}

// How often each of the [grams, length] `grams` is in each of the [rows, tokens] `rows`, with up to
// `most_skipped` tokens between its own, as [grams, rows].
Result<Value> CountGrams(const Value& rows, const Value& grams, int64_t length,
                         int64_t most_skipped) {
  GraphBuilder& builder = *rows.builder;
  const Expr& tokens = rows.shape[1];
  const Expr spacings = length == 1 ? Expr(1) : Min(most_skipped + 1, tokens);
  const Result<Value> spacing = AlongAxis(Iota(builder, spacings), 0, 2) + 1.0;
  const Result<Value> last = Integer(builder, tokens - 1);
  Result<Value> matches = Number(builder, DType::kBool, 1);  // [grams, rows, spacings, tokens]
  for (const int64_t index : AxisRange(0, length)) {
    const Result<Value> at = Iota(builder, tokens) + (spacing * static_cast<double>(index));
    const Result<Value> found = Take(rows, Apply(Op::kMin, {at, last}), 1);
    const Result<Value> wanted = InsertAxes(SliceAxis(grams, 1, index, 1), {2, 3});
    matches = Apply(Op::kAnd, {matches, Apply(Op::kEqual, {found, wanted})});
    matches = Apply(Op::kAnd, {matches, Apply(Op::kLessEqual, {at, last})});
  }
  return RemoveAxes(Reduce(Op::kReduceSum, Cast(matches, DType::kI64), {2, 3}), {2, 3});
}

// As [all the pool's n-grams, rows].
Result<Value> CountPool(NodeReader& node, const Value& rows) {
  const Ints pool = GRANARY_TRY(node.RequiredAttribute<Ints>("pool_int64s"));
  Ints starts = GRANARY_TRY(node.RequiredAttribute<Ints>("ngram_counts"));
  const int64_t shortest = GRANARY_TRY(node.RequiredAttribute<int64_t>("min_gram_length"));
  const int64_t longest = GRANARY_TRY(node.RequiredAttribute<int64_t>("max_gram_length"));
  const int64_t most_skipped = GRANARY_TRY(node.RequiredAttribute<int64_t>("max_skip_count"));
  const int64_t lengths = std::ssize(starts);
  if (lengths > kMaxGramLength) return Fail("n-grams may have at most {} tokens", kMaxGramLength);
  starts.push_back(std::ssize(pool));
  if (lengths == 0 || starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    return Fail("ngram_counts must rise from 0 to at most the length of the pool");
  }
  if (most_skipped < 0) return Fail("max_skip_count is negative");

  const Value all = GRANARY_TRY(Weight(node.builder, DType::kI64, pool));
  std::vector<Operand> counts;
  for (const int64_t length : AxisRange(1, lengths + 1)) {
    const int64_t size = starts[length] - starts[length - 1];
    if (size % length != 0) return Fail("{} tokens do not make {}-grams", size, length);
    const Value grams =
        GRANARY_TRY(Reshape(SliceAxis(all, 0, starts[length - 1], size), {size / length, length}));
    counts.emplace_back(length >= shortest && length <= longest
                            ? CountGrams(rows, grams, length, std::min(most_skipped, kMaxElements))
                            : Broadcast(Integer(node.builder, 0), {size / length, rows.shape[0]}));
  }
  return Apply(Op::kConcat, counts);
}

// The standard lists the weights in the order of the pool, and its implementations in that of the
// output.
Status CheckWeights(const Floats& weights, const Ints& places) {
  if (weights.size() != places.size()) return Fail("weights and ngram_indexes differ in length");
  for (size_t gram = 0; gram < places.size(); ++gram) {
    if (places[gram] >= std::ssize(weights) || weights[places[gram]] != weights[gram]) {
      return Fail("weights have no agreed meaning where ngram_indexes reorders them");
    }
  }
  return {};
}

}  // namespace

Result<Value> ImportTfIdfVectorizer(NodeReader& node) {
  const Value x = node.Input(0);
  if (!IsSigned(x.dtype)) return Fail("tokens cannot be {}", Name(x.dtype));
  if (x.rank() != 1 && x.rank() != 2) return Fail("the input has rank {}, not 1 or 2", x.rank());
  const Ints places = GRANARY_TRY(node.RequiredAttribute<Ints>("ngram_indexes"));
  const std::set<int64_t> distinct(places.begin(), places.end());
  if (places.empty() || distinct.size() != places.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() >= kMaxElements) {
    return Fail("ngram_indexes must hold distinct positions");
  }
  GRANARY_TRY(node.RequiredAttribute<std::string>("mode"));
  const std::string mode = GRANARY_TRY(node.Choice("mode", {"TF", "IDF", "TFIDF"}));

  const Value rows = GRANARY_TRY(Cast(x.rank() == 1 ? InsertAxes(x, {0}) : x, DType::kI64));
  Result<Value> scores = Cast(CountPool(node, rows), DType::kF32);
  if (GRANARY_TRY(scores).shape[0] != std::ssize(places)) {
    return Fail("ngram_indexes does not have one position for each n-gram");
  }
  if (mode == "IDF") scores = Apply(Op::kMin, {scores, 1.0});
  if (const auto weights = node.Attribute<Floats>("weights"); weights && mode != "TF") {
    GRANARY_TRY(CheckWeights(*weights, places));
    scores = scores * AlongAxis(Weight(node.builder, DType::kF32, *weights), 0, 2);
  }
  const Result<Value> zeros =
      Broadcast(Number(node.builder, DType::kF32, 0), {*distinct.rbegin() + 1, rows.shape[0]});
  const Result<Value> y =
      ScatterAt(Op::kScatter, zeros, 1, Weight(node.builder, DType::kI64, places), scores);
  return x.rank() == 1 ? Flat(y) : Transpose(y, {1, 0});
}

}  // namespace granary::onnx_import
