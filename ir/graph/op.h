// The graph's primitives. Every ONNX operator is spelled in these at import, so passes stay small.
// What each one computes is written once, in compiler/ops.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/expr/shape.h"

namespace granary {

// Each comment lists inputs, then {attributes}. Axes are never negative.
enum class Op : uint8_t {
  // Sources
  kParameter,  // {dtype, shape}
  kConstant,   // Data with a structural role: passes may read it, and it may be in a key.
  kWeight,     // Data that no pass reads and no key holds.
  kIota,       // {shape}: the i64 vector 0, 1, 2, ...

  // Elementwise. Inputs have one type (but for select's first) and broadcast as in NumPy.
  kCopy,
  kCast,  // x {dtype}
  kNeg,
  kAbs,
  kNot,
  kFloor,
  kCeil,
  kRound,
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTanh,
  kErf,
  kSigmoid,
  kGelu,
  kGeluTanh,
  kIsNan,
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate.
  kRem,  // Has the sign of the dividend.
  kMod,  // Of integers; has the sign of the divisor.
  kPow,  // Of floats.
  kMin,  // NaN if either is.
  kMax,
  kAnd,
  kOr,
  kEqual,
  kLess,
  kLessEqual,
  kSelect,  // condition, if_true, if_false

  // Views: each output element is one input element, found from its position alone.
  kReshape,    // x {shape}
  kTranspose,  // x {axes}: output axis i is input axis axes[i].
  kBroadcast,  // x {shape}
  kSlice,      // x {starts, steps, shape}, for every axis. Steps may be negative.

  // Other data movement. A negative index counts from the end; one out of range is a fault.
  kConcat,          // x... {axis}
  kPad,             // x, scalar fill {before, after}, for every axis and not negative.
  kGather,          // x, indices {axis}
  kGatherElements,  // x, indices {axis}
  kGatherNd,        // x, indices {axis}: the axes before `axis` are batch axes.

  // Reductions. The reduced axes, in rising order, stay with extent 1.
  kReduceSum,  // x {axes}
  kReduceProduct,
  kReduceMin,
  kReduceMax,
  // x [batch, spatial..., channels] {window, steps, dilations, before, after}, for each spatial
  // axis. Padding holds the reduction's identity.
  kMaxPool,
  kSumPool,
  kSoftmax,    // x {axis}
  kLayerNorm,  // x {axis, epsilon}: zero mean and unit variance over the axes from `axis` on.

  // Contractions
  kMatMul,  // [batch..., m, k], [batch..., k, n]; the batch axes broadcast.
  // x [batch, spatial..., channels], filter [window..., channels / groups, outputs]
  // {steps, dilations, before, after, groups}
  kConv,
  // q [batch..., m, d], k [batch..., d, n], v [batch..., n, e] with equal batch axes, and perhaps a
  // bias that broadcasts to [batch..., m, n] {zeroes_nan}: softmax(q k + bias) v. With zeroes_nan,
  // a probability that is NaN, as in a wholly masked row, counts as zero.
  kAttention,

  // Functions
  kCall,   // arguments... {index}: a function of the module. Several results make a tuple.
  kField,  // tuple {index}
};

enum class OpClass : uint8_t {
  kSource,
  kElementwise,
  kView,
  kMovement,
  kReduction,
  kContraction,
  kFunction,
};

std::string_view Name(Op op);
std::optional<Op> OpNamed(std::string_view name);
OpClass ClassOf(Op op);

// One struct for every primitive; what a primitive does not use keeps its default.
struct Attributes {
  std::optional<DType> dtype;
  Shape shape;
  int64_t axis = 0;
  std::vector<int64_t> axes;
  std::vector<Expr> starts;
  std::vector<int64_t> window;
  std::vector<int64_t> steps;
  std::vector<int64_t> dilations;
  std::vector<Expr> before;
  std::vector<Expr> after;
  int64_t groups = 1;
  double epsilon = 0;
  bool zeroes_nan = false;
  int64_t index = 0;

  bool operator==(const Attributes&) const = default;

  // Calls visit(name, pointer to member) for each field, so that nothing else lists them.
  static void ForEachField(auto&& visit) {
    visit("dtype", &Attributes::dtype);
    visit("shape", &Attributes::shape);
    visit("axis", &Attributes::axis);
    visit("axes", &Attributes::axes);
    visit("starts", &Attributes::starts);
    visit("window", &Attributes::window);
    visit("steps", &Attributes::steps);
    visit("dilations", &Attributes::dilations);
    visit("before", &Attributes::before);
    visit("after", &Attributes::after);
    visit("groups", &Attributes::groups);
    visit("epsilon", &Attributes::epsilon);
    visit("zeroes_nan", &Attributes::zeroes_nan);
    visit("index", &Attributes::index);
  }
};

}  // namespace granary
