// RNN, GRU and LSTM. Each direction is one scan. The input projections of all its steps are hoisted
// out of the scan, into one matrix product.
#include "compiler/onnx/operators/recurrent.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

using X = const Result<Value>&;
using RecurrentActivation = std::function<Result<Value>(X x)>;

// An activation function that a layer can name in its attributes.
struct Formula {
  std::string_view name;
  size_t parameters;  // It takes none, an alpha, or an alpha and a beta.
  Result<Value> (*build)(X x, double alpha, double beta);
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

Result<Strings> ReadActivationNames(NodeReader& node, const Strings& defaults, int64_t directions) {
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

// Returns the activations that the node names: as many for each direction as `defaults` has.
Result<std::vector<RecurrentActivation>> ReadActivations(NodeReader& node, const Strings& defaults,
                                                         int64_t directions) {
  // Each function that has a parameter takes the next one from these lists.
  constexpr std::array<std::string_view, 2> kLists = {"activation_alpha", "activation_beta"};
  const std::array lists = {node.Attribute<Floats>(kLists[0]).value_or(Floats{}),
                            node.Attribute<Floats>(kLists[1]).value_or(Floats{})};
  std::array<size_t, 2> taken{};

  std::vector<RecurrentActivation> activations;
  for (const std::string& name : GRANARY_TRY(ReadActivationNames(node, defaults, directions))) {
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
        [formula, parameters](X x) { return formula->build(x, parameters[0], parameters[1]); });
  }
  return activations;
}

enum Inputs : uint8_t { kX, kW, kR, kBias, kLengths, kInitialStates, kPeepholes = 7 };

// The inputs that all three operators have.
struct Layer {
  Value x;                          // [steps, batch, inputs]
  RecurrentWeights w;               // [directions, gates * hidden, inputs]
  RecurrentWeights r;               // [directions, gates * hidden, hidden]
  std::optional<Value> bias;        // [directions, 2 * gates * hidden]: that of w, then that of r.
  std::optional<Value> is_live;     // [steps, batch, 1]: whether a sequence reaches the step.
  Values initial_states;            // Each [directions, batch, hidden].
  std::vector<bool> runs_backward;  // For each direction.
  std::vector<RecurrentActivation> activations;
  std::optional<float> clip;
  bool is_batch_first = false;

  const Expr& Hidden() const { return r.matrices.shape[2]; }
  const Expr& Width() const { return r.matrices.shape[1]; }
};

// Multiplies `x` by the transpose of `count` rows of one direction's weights.
Result<Value> Project(const Result<Value>& x, const RecurrentWeights& weights, int64_t direction,
                      const Expr& first, const Expr& count) {
  const Value own = GRANARY_TRY(SliceAxis(weights.matrices, 0, direction, 1));
  const Value matrix =
      GRANARY_TRY(Transpose(RemoveAxes(SliceAxis(own, 1, first, count), {0}), {1, 0}));
  if (!weights.multiply) return Apply(Op::kMatMul, {x, matrix});
  return weights.multiply(GRANARY_TRY(x), matrix, direction);
}

// The operands of a cell in one step of one direction. Gates are numbered in the order of the
// weights. The weights are sliced and transposed here, inside the scan, so that they can be packed.
struct Step {
  const Layer& layer;
  int64_t direction;
  std::span<const RecurrentActivation> activations;
  Value projected;  // [steps, batch, gates * hidden]
  Value time;

  // Returns the columns of `count` consecutive gates.
  Result<Value> Gates(const Result<Value>& all, int64_t first, int64_t count = 1) const {
    const Value value = GRANARY_TRY(all);
    return SliceAxis(value, value.rank() - 1, first * layer.Hidden(), count * layer.Hidden());
  }

  Result<Value> OwnRow(const Value& x) const { return SliceAxis(x, 0, direction, 1); }

  Result<Value> FromInput(int64_t gate) const { return AtIteration(Gates(projected, gate), time); }

  Result<Value> FromState(const Result<Value>& state, int64_t first, int64_t count) const {
    const Expr& hidden = layer.Hidden();
    Result<Value> product = Project(state, layer.r, direction, first * hidden, count * hidden);
    if (!layer.bias) return product;
    return product + SliceAxis(GRANARY_TRY(OwnRow(*layer.bias)), 1,
                               layer.Width() + (first * hidden), count * hidden);
  }

  Result<Value> Activate(size_t activation, const Result<Value>& gate) const {
    return activations[activation](layer.clip ? Clamp(gate, -*layer.clip, *layer.clip) : gate);
  }
};

// Maps the states to the next step's states. The first state is also the output.
using Cell = std::function<Result<Values>(const Step& step, const Values& states)>;

Result<Value> SwapFirstAxes(const Result<Value>& x, bool swaps) {
  return swaps ? Transpose(x, {1, 0, 2}) : x;
}

Result<Value> InTimeOrder(const Value& x, bool runs_backward) {
  if (!runs_backward) return x;
  const Expr last = Max(x.shape[0] - 1, 0);
  return Apply(Op::kSlice, {x}, {.shape = x.shape, .starts = {last, 0, 0}, .steps = {-1, 1, 1}});
}

Result<Layer> ReadLayer(NodeReader& node, const RecurrentWeights& w, const RecurrentWeights& r,
                        int64_t gates, size_t states, const Strings& default_activations) {
  for (const size_t index : {kX, kW, kR}) {
    const int64_t rank = node.Input(index).rank();
    if (rank != 3) return Mismatch("input {} has rank {} instead of 3", index, rank);
  }
  if (node.opset < 7) node.Flag("output_sequence");  // Says only whether an output is optional.
  const std::string direction =
      GRANARY_TRY(node.Choice("direction", {"forward", "reverse", "bidirectional"}));
  Layer layer{.w = w,
              .r = r,
              .runs_backward = {direction == "reverse"},
              .clip = node.Attribute<float>("clip"),
              .is_batch_first = node.Flag("layout")};
  if (direction == "bidirectional") layer.runs_backward.push_back(true);
  if (layer.clip && !(*layer.clip > 0)) return Fail("only a positive clip is supported");
  const int64_t directions = std::ssize(layer.runs_backward);
  layer.activations = GRANARY_TRY(ReadActivations(node, default_activations, directions));

  layer.x = GRANARY_TRY(SwapFirstAxes(node.Input(kX), layer.is_batch_first));
  const Expr batch = layer.x.shape[1];
  Expr hidden = r.matrices.shape[2];
  if (const std::optional<int64_t> declared = node.Attribute<int64_t>("hidden_size")) {
    GRANARY_TRY(WithContext("hidden_size", node.builder.Require(Equal(hidden, *declared))));
  }
  const Expr width = gates * hidden;
  layer.w.matrices = GRANARY_TRY(EnsureShape(w.matrices, {directions, width, layer.x.shape[2]}));
  layer.r.matrices = GRANARY_TRY(EnsureShape(r.matrices, {directions, width, hidden}));
  if (const std::optional<Value> bias = node.OptionalInput(kBias)) {
    layer.bias = GRANARY_TRY(EnsureShape(*bias, {directions, 2 * width}));
  }
  std::optional<Value> lengths = node.OptionalInput(kLengths);
  if (lengths) {
    const Result<Value> column = InsertAxes(Cast(EnsureShape(*lengths, {batch}), DType::kI64), {1});
    lengths = GRANARY_TRY(CheckIndices(column, layer.x.shape[0] + 1));
    const Result<Value> times = AlongAxis(Iota(node.builder, layer.x.shape[0]), 0, 3);
    layer.is_live = GRANARY_TRY(Apply(Op::kLess, {times, *lengths}));
  }
  Shape state_shape = {directions, batch, hidden};
  if (layer.is_batch_first) std::swap(state_shape[0], state_shape[1]);
  for (size_t state = 0; state < states; ++state) {
    const std::optional<Value> given = node.OptionalInput(kInitialStates + state);
    Result<Value> initial = given ? EnsureShape(*given, state_shape)
                                  : Broadcast(Number(node.builder, layer.x.dtype, 0), state_shape);
    initial = SwapFirstAxes(initial, layer.is_batch_first);
    // As in ONNX Runtime, the last states of an empty sequence are zero.
    if (lengths) initial = IfLess(0.0, *lengths, initial, 0.0);
    layer.initial_states.push_back(GRANARY_TRY(initial));
  }
  return layer;
}

// Returns the final states, each [batch, hidden], followed by the outputs, [steps, batch, hidden].
Result<Values> RunDirection(const Layer& layer, int64_t direction, const Cell& cell) {
  const bool runs_backward = layer.runs_backward[direction];
  const auto own = [&](const Value& x) { return RemoveAxes(SliceAxis(x, 0, direction, 1), {0}); };
  Result<Value> projection = Project(layer.x, layer.w, direction, 0, layer.Width());
  if (layer.bias) {
    projection = projection + SliceAxis(GRANARY_TRY(own(*layer.bias)), 0, 0, layer.Width());
  }
  const Value projected = GRANARY_TRY(InTimeOrder(GRANARY_TRY(projection), runs_backward));
  Values initial;
  for (const Value& state : layer.initial_states) initial.push_back(GRANARY_TRY(own(state)));
  const size_t count = layer.activations.size() / layer.runs_backward.size();
  const auto activations = std::span(layer.activations).subspan(direction * count, count);

  const auto body = [&](const Value& time, const Values& states) -> Result<Values> {
    Values next = GRANARY_TRY(cell({layer, direction, activations, projected, time}, states));
    next.push_back(next.front());
    if (!layer.is_live) return next;
    // Past its end, a sequence keeps its states and outputs zeros.
    const Result<Value> is_live = AtIteration(InTimeOrder(*layer.is_live, runs_backward), time);
    for (size_t i = 0; i < next.size(); ++i) {
      const Operand otherwise = i < states.size() ? Operand(states[i]) : Operand(0.0);
      next[i] = GRANARY_TRY(Apply(Op::kSelect, {is_live, next[i], otherwise}));
    }
    return next;
  };
  Values results = GRANARY_TRY(Scan(*layer.x.builder, layer.x.shape[0], initial, body));
  results.back() = GRANARY_TRY(InTimeOrder(results.back(), runs_backward));
  return results;
}

Result<Value> RunLayer(NodeReader& node, const Layer& layer, const Cell& cell) {
  std::vector<Values> directions;
  for (int64_t direction = 0; direction < std::ssize(layer.runs_backward); ++direction) {
    directions.push_back(GRANARY_TRY(RunDirection(layer, direction, cell)));
  }
  const auto join_directions = [&](size_t result, int64_t axis) {
    std::vector<Operand> parts;
    parts.reserve(directions.size());
    for (const Values& results : directions)
      parts.emplace_back(InsertAxes(results[result], {axis}));
    return Apply(Op::kConcat, parts, {.axis = axis});
  };
  const size_t states = layer.initial_states.size();
  for (size_t state = 0; state < states; ++state) {
    if (!node.WantsOutput(1 + state)) continue;
    node.SetOutput(1 + state, GRANARY_TRY(join_directions(state, layer.is_batch_first ? 1 : 0)));
  }
  const Value outputs = GRANARY_TRY(join_directions(states, 1));
  return layer.is_batch_first ? Transpose(outputs, {2, 0, 1, 3}) : outputs;
}

Result<Value> ImportRnn(NodeReader& node) {
  const Layer layer =
      GRANARY_TRY(ReadLayer(node, {node.Input(kW)}, {node.Input(kR)}, 1, 1, {"Tanh"}));
  return RunLayer(node, layer, [](const Step& step, const Values& states) -> Result<Values> {
    return Values{
        GRANARY_TRY(step.Activate(0, step.FromState(states[0], 0, 1) + step.FromInput(0)))};
  });
}

Result<Value> ImportGru(NodeReader& node) {
  enum Gate : uint8_t { kUpdate, kReset, kCandidate, kGates };
  const Layer layer = GRANARY_TRY(
      ReadLayer(node, {node.Input(kW)}, {node.Input(kR)}, kGates, 1, {"Sigmoid", "Tanh"}));
  const bool resets_last = node.Flag("linear_before_reset");
  return RunLayer(node, layer, [&](const Step& step, const Values& states) -> Result<Values> {
    const Value& state = states[0];
    const Result<Value> recurrent = step.FromState(state, 0, resets_last ? kGates : kCandidate);
    const auto gate = [&](Gate which) {
      return step.Activate(0, step.Gates(recurrent, which) + step.FromInput(which));
    };
    const Result<Value> kept = resets_last ? gate(kReset) * step.Gates(recurrent, kCandidate)
                                           : step.FromState(gate(kReset) * state, kCandidate, 1);
    const Result<Value> candidate = step.Activate(1, kept + step.FromInput(kCandidate));
    const Result<Value> update = gate(kUpdate);
    return Values{GRANARY_TRY(((1.0 - update) * candidate) + (update * state))};
  });
}

Result<Value> ImportLstm(NodeReader& node) {
  return Lstm(node, {node.Input(kW)}, {node.Input(kR)});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"GRU", 6, 3, ImportGru},
    {"LSTM", 6, 3, ImportLstm},
    {"RNN", 6, 3, ImportRnn},
});

}  // namespace

Result<Value> Lstm(NodeReader& node, const RecurrentWeights& w, const RecurrentWeights& r) {
  enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate, kGates };
  const Layer layer = GRANARY_TRY(ReadLayer(node, w, r, kGates, 2, {"Sigmoid", "Tanh", "Tanh"}));
  const bool couples_gates = node.Flag("input_forget");
  std::optional<Value> peepholes = node.OptionalInput(kPeepholes);
  if (peepholes)
    peepholes =
        GRANARY_TRY(EnsureShape(*peepholes, {layer.r.matrices.shape[0], 3 * layer.Hidden()}));
  return RunLayer(node, layer, [&](const Step& step, const Values& states) -> Result<Values> {
    const Result<Value> recurrent = step.FromState(states[0], 0, kGates);
    const auto sum = [&](Gate which) {
      return step.Gates(recurrent, which) + step.FromInput(which);
    };
    const auto gate = [&](Gate which, const Value& cell) {
      if (!peepholes) return step.Activate(0, sum(which));
      return step.Activate(0, sum(which) + (step.Gates(step.OwnRow(*peepholes), which) * cell));
    };
    const Result<Value> input = gate(kInput, states[1]);
    const Result<Value> forget = couples_gates ? 1.0 - input : gate(kForget, states[1]);
    const Value cell =
        GRANARY_TRY((forget * states[1]) + (input * step.Activate(1, sum(kCandidate))));
    // As in ONNX Runtime, clip bounds the gates and not the cell.
    return Values{GRANARY_TRY(gate(kOutput, cell) * step.activations[2](cell)), cell};
  });
}

OperatorFamily RecurrentOperators() { return {"Recurrent layers", kOperators}; }

}  // namespace granary::onnx_import
