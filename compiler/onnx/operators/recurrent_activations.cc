#include "compiler/onnx/operators/recurrent_activations.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/activation.h"

namespace granary::onnx_import {
namespace {

using X = const Result<Value>&;

struct Formula {
  std::string_view name;
  size_t parameters;  // It takes none, an alpha, or an alpha and a beta.
  Result<Value> (*spell)(X x, double alpha, double beta);
  std::array<std::optional<float>, 2> defaults;
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"Affine", 2, [](X x, double alpha, double beta) { return (alpha * x) + beta; }, {1, 0}},
    {"Elu", 1, [](X x, double alpha, double) { return Elu(x, alpha); }, {1}},
    {"HardSigmoid", 2, HardSigmoid, {0.2F, 0.5F}},
    {"LeakyRelu", 1, [](X x, double alpha, double) { return LeakyRelu(x, alpha); }, {0.01F}},
    {"Relu", 0, [](X x, double, double) { return Apply(Op::kMax, {x, 0.0}); }},
    {"ScaledTanh", 2,
     [](X x, double alpha, double beta) { return alpha * Apply(Op::kTanh, {beta * x}); }},
    {"Sigmoid", 0, [](X x, double, double) { return Apply(Op::kSigmoid, {x}); }},
    {"Softplus", 0, [](X x, double, double) { return Softplus(x); }},
    {"Softsign", 0, [](X x, double, double) { return Softsign(x); }},
    {"Tanh", 0, [](X x, double, double) { return Apply(Op::kTanh, {x}); }},
    // Unlike the operator of this name, it keeps an x that equals alpha.
    {"ThresholdedRelu", 1, [](X x, double alpha, double) { return IfLess(x, alpha, 0.0, x); }, {1}},
});

Result<Strings> ReadNames(NodeReader& node, const Strings& defaults, int64_t directions) {
  Strings names = defaults;
  names.append_range(defaults);
  names = node.Attribute<Strings>("activations").value_or(names);
  // The standard's own default for RNN names both directions, even where there is one.
  const size_t count = directions * defaults.size();
  if (names.size() != count && names.size() != 2 * defaults.size()) {
    return Fail("it names {} activations instead of {}", names.size(), count);
  }
  names.resize(count);
  return names;
}

}  // namespace

Result<std::vector<RecurrentActivation>> ReadActivations(NodeReader& node, const Strings& defaults,
                                                         int64_t directions) {
  // Each function that has a parameter takes the next one from these lists.
  constexpr std::array<std::string_view, 2> kLists = {"activation_alpha", "activation_beta"};
  const std::array lists = {node.Attribute<Floats>(kLists[0]).value_or(Floats{}),
                            node.Attribute<Floats>(kLists[1]).value_or(Floats{})};
  std::array<size_t, 2> taken{};

  std::vector<RecurrentActivation> activations;
  for (const std::string& name : GRANARY_TRY(ReadNames(node, defaults, directions))) {
    const auto* formula = std::ranges::find(kFormulas, name, &Formula::name);
    if (formula == kFormulas.end()) return Fail("activation '{}' is not supported", name);
    std::array<double, 2> parameters{};
    for (size_t i = 0; i < formula->parameters; ++i) {
      const std::optional<float> parameter =
          taken[i] < lists[i].size() ? lists[i][taken[i]++] : formula->defaults[i];
      if (!parameter) return Fail("activation '{}' needs an {}", name, kLists[i]);
      parameters[i] = *parameter;
    }
    activations.emplace_back(
        [formula, parameters](X x) { return formula->spell(x, parameters[0], parameters[1]); });
  }
  return activations;
}

}  // namespace granary::onnx_import
