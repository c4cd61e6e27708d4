// The graph's primitives. Every ONNX operator is spelled in these at import, so passes stay small.
// What each one computes is written once, in compiler/lower.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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
  kIntegers,   // {values}: an i64 vector of symbolic integers, such as a tensor's extents.

  // Elementwise. Inputs have one type (but for select's first) and broadcast as in NumPy, from
  // extents that are known to be 1. None does arithmetic on 16-bit floats.
  kCopy,
  // x {dtype, is_implicit}. An implicit cast is not one that the model spells out. It rounds the
  // result of an operator on 16-bit floats, and a pass may leave it out.
  kCast,
  kNeg,
  kAbs,
  kNot,  // This, and, or and xor work on each bit of an integer.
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
  kAtan,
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
  kXor,
  kShiftLeft,  // Of unsigned integers. A shift by their width or more gives 0.
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  kSelect,  // condition, if_true, if_false

  // Views: each output element is one input element, found from its position alone.
  kReshape,    // x {shape}
  kTranspose,  // x {axes}: output axis i is input axis axes[i].
  kBroadcast,  // x {shape}. A symbolic extent of x may turn out to be 1, or that of `shape`.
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
  kReduceMean,  // Of floats. The mean of equal elements is exactly that element.
  // x [batch, spatial..., channels] {window, steps, dilations, before, after}, for each spatial
  // axis. Padding holds the reduction's identity.
  kMaxPool,
  kSumPool,
  // The two ends of a Winograd convolution, which multiply each tile by a matrix along both of its
  // axes. x [batch, height, width, channels], matrix [t, t] {window, steps, dilations, before,
  // after}: the tiles are a pool's windows, padded with zeros, and the result is
  // [t, t, batch, rows, columns, channels].
  kIntoTiles,
  // Such tiles, matrix [m, t], noise, x, filter [outputs, window..., channels] {steps, dilations,
  // before, after}: lays the m by m products side by side, and crops them to the shape of the
  // convolution of x. Where one is not at least `noise` in magnitude, it is that convolution's
  // element instead. A negative `noise` says what that is: NaN if it is infinite, and otherwise 0.
  kFromTiles,
  kSoftmax,    // x {axis}
  kLayerNorm,  // x {axis, epsilon}: zero mean and unit variance over the axes from `axis` on.
  kRmsNorm,    // x {axis, epsilon}: unit mean square over the same.

  // Contractions. Their factors may be 16-bit floats, and then all their other floats are f32.
  // [batch..., m, k], [batch..., k, n]; the batch axes broadcast. Factors of u8 and i8, in either
  // order, give i32.
  kMatMul,
  // x [batch, spatial..., channels], filter [window..., channels / groups, outputs]
  // {steps, dilations, before, after, groups}
  kConv,
  // q, k, v, ...: softmax(q k) v, with the options that attention.h describes.
  kAttention,

  // Work whose steps depend on each other. Each is a kernel by itself.
  kCumulativeSum,  // x {axis}: each element includes itself.
  kCumulativeProduct,
  // x {axis, descends}: the i64 positions that sort each line. Stable; NaN is the largest value.
  kArgSort,
  // x [rows, columns], i64 positions [n], updates [n, columns]: x, with update i put into, or
  // combined with, the row at position i, in order. Positions are as for gather.
  kScatter,
  kScatterAdd,
  kScatterMul,
  kScatterMin,
  kScatterMax,

  // Effects, which the plan carries out in their order, even if no result needs them. A node may
  // mention a variable only after the effect that binds it. Each makes a tuple, perhaps empty.
  kRequire,  // {values}: the run fails unless these conditions on symbolic integers hold.
  kBind,     // i64 scalar {shape=[variable]}: the run fails unless it is in [0, kMaxElements].
  // bool scalar, arguments...: the results of the first body, or else of the second. These have
  // equal types, so where their extents differ, both bind one variable to their own.
  kIf,
  // carried..., fixed... {shape=[count], index=the number of carried values}. Its body maps
  // (i64 scalar iteration, carried..., fixed...) to (carried..., stacked...), and it gives the last
  // carried values, then each stacked one with a new first axis of extent `count`. Neither kind
  // mentions a variable that the body binds.
  kScan,
  // A scan that stops. A bool scalar comes before its inputs, and before its body's results, and
  // says whether to go on. It binds `count`, a variable, to the number of iterations.
  kWhile,
  // inputs..., attributes... {name, labels, dtypes, axes, shape}: calls the user's C function of
  // that name. `labels` names the attributes. Each result has one of `dtypes`, its rank in `axes`,
  // and the next so many extents of `shape`.
  kExtern,

  // Borders, each with the value of its input.
  kRegionBegin,  // x {name}: the back end of that name takes over.
  kRegionEnd,    // x {name}: it hands back.
  kDeviceCopy,   // x {name}: into the memory of "host" or "device".

  // Functions
  // arguments... {index, name}: a function of the module. Several results make a tuple. If the
  // function is a region, `name` is its back end.
  kCall,
  kField,  // tuple {index}
};

enum class OpClass : uint8_t {
  kSource,
  kElementwise,
  kView,
  kMovement,
  kReduction,
  kContraction,
  kSequential,
  kEffect,
  kBorder,
  kFunction,
};

enum class OpTrait : uint8_t { kPlain, kGivesBool, kGathers, kScatters };

// A primitive's row in the table in op.cc.
struct OpInfo {
  Op key;
  std::string_view name;
  OpClass op_class;
  std::optional<size_t> input_count;  // Nothing if it varies.
  bool (*takes)(DType);               // Says which types the inputs that hold its data may have.
  OpTrait trait = OpTrait::kPlain;
};

const OpInfo& InfoOf(Op op);
std::optional<Op> OpNamed(std::string_view name);

inline std::string_view Name(Op op) { return InfoOf(op).name; }
inline OpClass ClassOf(Op op) { return InfoOf(op).op_class; }
inline bool IsGather(Op op) { return InfoOf(op).trait == OpTrait::kGathers; }
inline bool IsScatter(Op op) { return InfoOf(op).trait == OpTrait::kScatters; }
inline bool IsData(Op op) { return op == Op::kWeight || op == Op::kConstant; }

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
  bool is_implicit = false;
  bool is_scaled = false;
  bool is_padded = false;
  double softcap = 0;
  bool zeroes_masked = false;
  bool zeroes_nan = false;
  int64_t index = 0;
  bool descends = false;
  std::vector<Expr> values;
  std::string name;
  std::vector<std::string> labels;
  std::vector<DType> dtypes;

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
    visit("is_implicit", &Attributes::is_implicit);
    visit("is_scaled", &Attributes::is_scaled);
    visit("is_padded", &Attributes::is_padded);
    visit("softcap", &Attributes::softcap);
    visit("zeroes_masked", &Attributes::zeroes_masked);
    visit("zeroes_nan", &Attributes::zeroes_nan);
    visit("index", &Attributes::index);
    visit("descends", &Attributes::descends);
    visit("values", &Attributes::values);
    visit("name", &Attributes::name);
    visit("labels", &Attributes::labels);
    visit("dtypes", &Attributes::dtypes);
  }

  void ForEachExpr(this auto&& self, auto&& visit) {
    for (auto* list : {&self.shape, &self.starts, &self.before, &self.after, &self.values}) {
      for (auto& expr : *list) visit(expr);
    }
  }

  // Whether it mentions no variable.
  bool IsStatic() const;
};

}  // namespace granary
