#include "compiler/onnx/microsoft/embedding.h"

#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/normalization.h"

namespace granary::onnx_import {
namespace {

enum Input : uint8_t {
  kWordIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kGamma,
  kBeta,
  kMask,
  kPositionIds
};

// Returns how many ones each row of the mask has, or zeros if there is no mask.
Result<Value> MaskIndex(NodeReader& node, const Shape& tokens) {
  const std::optional<Value> mask = node.OptionalInput(kMask);
  if (!mask) return Broadcast(Integer(node.builder, 0, DType::kI32), {tokens[0]});
  const Result<Value> is_one =
      Apply(Op::kEqual, {WithContext("mask", EnsureShape(*mask, tokens)), 1.0});
  return RemoveAxes(Reduce(Op::kReduceSum, Cast(is_one, DType::kI32), {1}), {1});
}

}  // namespace

Result<Embeddings> EmbedTokens(NodeReader& node, const std::optional<Value>& position_ids,
                               const EmbeddingDecoder& decode) {
  const auto look_up = [&](Input index, const Result<Value>& ids) -> Result<Value> {
    const Value table = GRANARY_TRY(OfRank(RequiredInput(node, index), 2, "an embedding"));
    return decode(index, GRANARY_TRY(Take(table, CheckIndices(ids, table.shape[0]))));
  };
  const Value ids = GRANARY_TRY(OfRank(node.Input(kWordIds), 2, "input_ids"));
  const Result<Value> positions =
      position_ids ? WithContext("position_ids", BroadcastableTo(*position_ids, ids.shape))
                   : Iota(node.builder, ids.shape[1]);
  Result<Value> sum = look_up(kWords, ids) + look_up(kPositions, positions);
  if (node.OptionalInput(kSegmentIds) || node.OptionalInput(kSegments)) {
    sum = sum +
          look_up(kSegments, WithContext("segment_ids",
                                         EnsureShape(RequiredInput(node, kSegmentIds), ids.shape)));
  }
  node.SetOutput(1, GRANARY_TRY(MaskIndex(node, ids.shape)));

  const Result<Value> gamma =
      PerColumn(decode(kGamma, GRANARY_TRY(RequiredInput(node, kGamma))), sum, "gamma");
  const Result<Value> beta =
      PerColumn(decode(kBeta, GRANARY_TRY(RequiredInput(node, kBeta))), sum, "beta");
  const Result<Value> standard = Standardize(sum, 2, node.Float("epsilon", 1e-12F));
  return Embeddings{GRANARY_TRY(sum), GRANARY_TRY((standard * gamma) + beta)};
}

namespace {

Result<Value> ImportEmbedLayerNormalization(NodeReader& node) {
  node.Int("mask_index_type", 0);  // It guides only ONNX Runtime's shape inference.
  const auto [sum, normalized] =
      GRANARY_TRY(EmbedTokens(node, node.OptionalInput(kPositionIds),
                              [](size_t, const Value& stored) { return Widened(stored); }));
  const DType dtype = node.Input(kWords).dtype;
  node.SetOutput(2, GRANARY_TRY(Rounded(sum, dtype)));
  return Rounded(normalized, dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"EmbedLayerNormalization", 1, 1, ImportEmbedLayerNormalization, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily EmbeddingOperators() { return {"Token embedding", kOperators, kMicrosoftDomain}; }

}  // namespace granary::onnx_import
