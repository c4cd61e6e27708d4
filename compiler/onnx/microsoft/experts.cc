// Mixtures of experts. A loop visits the experts, and each computes only the tokens routed to it.
#include "compiler/onnx/microsoft/experts.h"

#include <array>
#include <limits>
#include <optional>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/activation.h"

namespace granary::onnx_import {
namespace {

// The weights of each layer are followed by its bias.
enum Input : uint8_t { kTokens, kLogits, kFirstLayer, kSecondLayer = 4 };

// Each token's experts, and the weights of their results. Both are vectors [tokens * k].
struct Routes {
  Value experts;
  Value weights;
};

// The sort is stable, so as in ONNX Runtime the later of two equally likely experts wins.
Result<Routes> Route(NodeReader& node, const Value& logits, int64_t k) {
  const Expr& count = logits.shape[1];
  if (k < 1 || k > kMaxElements || !node.builder.Require(LessEqual(k, count)))
    return Fail("k={} is out of range", k);
  const Result<Value> probabilities = Apply(Op::kSoftmax, {logits}, {.axis = 1});
  const Value order = GRANARY_TRY(Apply(Op::kArgSort, {probabilities}, {.axis = 1}));
  const Result<Value> best = SliceAxis(order, 1, count - k, k);
  Result<Value> weights = Apply(Op::kGatherElements, {probabilities, best}, {.axis = 1});
  if (node.Flag("normalize_routing_weights"))
    weights = weights / Reduce(Op::kReduceSum, weights, {1});
  return Routes{GRANARY_TRY(Flat(best)), GRANARY_TRY(Flat(weights))};
}

// Applies one expert's layer to the rows of `x`.
Result<Value> Linear(NodeReader& node, const ExpertLayer& layer, const Value& expert,
                     const Value& x) {
  const auto& [weights, bias] = layer;
  const Expr experts = node.Input(kLogits).shape[1];
  const Expr outputs = GRANARY_TRY(OfRank(weights, 3, "the experts' weights")).shape[1];
  const Result<Value> matrices = Transpose(
      WithContext("the experts' weights", EnsureShape(weights, {experts, outputs, x.shape[1]})),
      {0, 2, 1});
  const Result<Value> product = Apply(Op::kMatMul, {x, Take(matrices, expert)});
  if (!bias) return product;
  return product +
         Take(WithContext("the experts' bias", EnsureShape(*bias, {experts, outputs})), expert);
}

Result<Value> Activate(NodeReader& node, const Value& x) {
  const std::string name =
      GRANARY_TRY(node.Choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"}));
  // These matter only to SwiGLU.
  const double alpha = node.Float("activation_alpha", 1);
  const double beta = node.Float("activation_beta", 0);
  const double limit = node.Float("swiglu_limit", std::numeric_limits<float>::infinity());
  const int64_t fusion = node.Int("swiglu_fusion", 0);
  if (name == "relu") return Apply(Op::kMax, {x, 0.0});
  if (name == "gelu") return Apply(Op::kGeluTanh, {x});
  if (name == "silu") return Swish(x, 1);
  if (name == "identity") return x;

  if (fusion != 1) return Fail("swiglu_fusion={} is not supported, only 1", fusion);
  const Result<Value> pairs = Reshape(x, {x.shape[0], FloorDiv(x.shape[1], 2), 2});
  const Result<Value> gate = Take(pairs, Integer(node.builder, 0), 2);
  const Result<Value> linear = Take(pairs, Integer(node.builder, 1), 2);
  return Swish(Apply(Op::kMin, {gate, limit}), alpha) * (Clamp(linear, -limit, limit) + beta);
}

Result<Value> ImportMoe(NodeReader& node) {
  const Value second = GRANARY_TRY(RequiredInput(node, kSecondLayer));
  return MixExperts(node, {node.Input(kFirstLayer), node.OptionalInput(kFirstLayer + 1)},
                    {second, node.OptionalInput(kSecondLayer + 1)});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"MoE", 1, 3, ImportMoe,
     "no third layer, use_sparse_mixer, relu2 or geglu; SwiGLU is interleaved, and clamps its "
     "inputs"},
});

}  // namespace

Result<Value> MixExperts(NodeReader& node, const ExpertLayer& first, const ExpertLayer& second) {
  GRANARY_TRY(RefuseFeature(node, "use_sparse_mixer"));
  GRANARY_TRY(RefuseFeature(node, "swiglu_limit_after_activation"));
  GraphBuilder& builder = node.builder;
  const Value x = node.Input(kTokens);
  const Value logits = GRANARY_TRY(OfRank(node.Input(kLogits), 2, "router_probs"));
  if (x.rank() < 2) return Mismatch("the input has rank {} instead of 2 or 3", x.rank());
  const Value tokens = GRANARY_TRY(WithContext("router_probs needs a row for each token",
                                               Reshape(x, {logits.shape[0], x.shape.back()})));
  const int64_t k = node.Int("k", 1);
  const Routes routes = GRANARY_TRY(Route(node, logits, k));

  const auto add_expert = [&](const Value& expert, const Values& sums) -> Result<Values> {
    const Result<Value> chosen = TrueIndices(Apply(Op::kEqual, {routes.experts, expert}));
    const Result<Value> rows = chosen / Integer(builder, k);
    const Value own = GRANARY_TRY(Take(tokens, rows));
    const Value inner = GRANARY_TRY(Activate(node, GRANARY_TRY(Linear(node, first, expert, own))));
    const Result<Value> results = EnsureShape(Linear(node, second, expert, inner), own.shape);
    const Result<Value> weighted = results * AlongAxis(Take(routes.weights, chosen), 0, 2);
    return Values{GRANARY_TRY(ScatterAt(Op::kScatterAdd, sums[0], 1, rows, weighted))};
  };
  const Value zeros = GRANARY_TRY(Broadcast(Number(builder, x.dtype, 0), tokens.shape));
  return Reshape(GRANARY_TRY(Scan(builder, logits.shape[1], {zeros}, add_expert))[0], x.shape);
}

OperatorFamily ExpertOperators() { return {"Mixture of experts", kOperators, kMicrosoftDomain}; }

}  // namespace granary::onnx_import
