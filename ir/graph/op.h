// The graph IR's primitives, and their attributes. The importer expands every ONNX operator into
// these, so passes, fusion and schedules have only this small set to handle.
//
// Add a primitive only if the others cannot express the work, or if passes must see it whole. It
// needs:
//
// 1. An enumerator below, and a row in the table in op.cc. The row gives its name, its class, its
//    number of inputs and the types that it accepts.
// 2. A shape rule in ApplyRule in infer_shape.cc, unless it is elementwise. If its result's type is
//    not that of its inputs or bool, it also needs a case in InferType in infer.cc.
// 3. A case in requirements.cc, if symbolic extents could take it out of bounds.
// 4. Its definition as a tensor expression, in compiler/lower. That is the one place that says what
//    it computes: both the interpreter and the generated kernels derive from it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr/shape.h"

namespace granary {

// A primitive's comment starts with its signature: its inputs in order, and then in braces the
// fields of Attributes that it uses. So `x, indices {axis}` has two inputs and one attribute. `x
// [a, b]` gives an input's shape, and `...` means any number of inputs or axes. Where there is no
// signature, an elementwise primitive has the usual operands and no attributes, and any other has
// the signature of the one above it. Axes are never negative.
enum class Op : uint8_t {
  // Sources have no inputs.
  kParameter,  // {dtype, shape}: an argument of the function.
  kConstant,   // Node::data, which passes may read and a kernel's key may include.
  kWeight,     // Node::data, which no pass reads and no key includes.
  kIota,       // {shape}: the i64 vector 0, 1, 2, ...
  kIntegers,   // {values}: an i64 vector of symbolic integers, such as a tensor's extents.

  // Elementwise primitives take inputs of one type, apart from select's condition. Inputs broadcast
  // as in NumPy, but only along extents that are the constant 1. None does arithmetic on 16-bit
  // floats or on codes. Those that are named after an ExprKind have its semantics.
  kCopy,
  // x {dtype, is_implicit}: converts x. An implicit cast is one that the importer added, to round
  // the result of an operator on 16-bit floats, and a pass may remove it. One that reaches the
  // weights file rounds a weight for `--precision`, and must not overflow.
  kCast,
  kBitCast,  // x {dtype}
  kNeg,
  kAbs,
  kNot,  // kNot, kAnd, kOr and kXor are logical on bools, and bitwise on integers.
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
  kDiv,  // Truncates integers.
  kRem,  // The result has the sign of the dividend.
  kMod,  // Takes integers. The result has the sign of the divisor.
  kPow,  // Takes floats.
  kMin,  // kMin and kMax return NaN if either input is NaN.
  kMax,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  // Shifts take unsigned integers. A shift by their width or more gives 0.
  kShiftRight,
  kCenter,    // bytes, zero_points: their difference, as an i16.
  kThreefry,  // key, counter: 64 random bits. All three are u64.
  kEqual,
  kLess,
  kLessEqual,
  kSelect,  // condition, if_true, if_false

  // In a view, each output element is one input element, chosen by the output's index alone.
  kReshape,    // x {shape}
  kTranspose,  // x {axes}: output axis i is input axis axes[i].
  kBroadcast,  // x {shape}: each symbolic extent of x must, at run time, be 1 or match `shape`.
  kSlice,      // x {starts, steps, shape}: each lists every axis. Steps may be negative.

  // These move data in other ways. A negative index counts from the end, and an index that is out
  // of range is a fault. The gathers index as ONNX's operators of the same names do.
  kConcat,  // x... {axis}
  // x, fill {before, after}: `fill` is a scalar. Both lists have a non-negative width for every
  // axis.
  kPad,
  kGather,          // x, indices {axis}
  kGatherElements,  // x, indices {axis}
  kGatherNd,        // x, indices {axis}: the axes before `axis` are batch axes.

  // codes, scales, zero_points, optional codebook {shape, axis, block, bits, descends}: the f32
  // (code - zero point) * scale. Each `block` consecutive codes along `axis` share a zero point and
  // an f32 scale, and both of those broadcast. If `bits` is not 0, each u8 along `axis` packs codes
  // of that many bits, from its lowest bits up, or from its highest down if `descends`, and u8 zero
  // points are packed likewise. Where there is an f32 codebook, a code stands for its entry there.
  // With `admits_int8`, the model allows a product with the result to quantise its other factor.
  kDequantize,

  // Reductions, and the primitives that contain one.
  kReduceSum,  // x {axes}: the axes are in ascending order, and are kept with extent 1.
  kReduceProduct,
  kReduceMin,
  kReduceMax,
  kReduceMean,  // Takes floats. The mean of equal elements is exactly that element.
  // x [batch, spatial..., channels] {window, steps, dilations, before, after}: each attribute lists
  // the spatial axes. Padding holds the reduction's identity.
  kMaxPool,
  kSumPool,
  // x [batch, height, width, channels], matrix [t, t] {window, steps, dilations, before, after}:
  // Winograd's input transform. It cuts x into zero-padded tiles, placed as a pool's windows are,
  // and multiplies each by the matrix along both axes. The result is [t, t, batch, rows of tiles,
  // columns of tiles, channels].
  kIntoTiles,
  // tiles, matrix [m, t], noise, x, filter [outputs, window..., channels] {steps, dilations,
  // before, after}: Winograd's output transform. It multiplies each tile by the matrix along both
  // axes, lays the m by m results side by side, and crops them to the shape of the convolution of x
  // with the filter. An element that is not at least `noise` in magnitude is recomputed by direct
  // convolution. Where `noise` is negative, the element is NaN if `noise` is -inf, and otherwise 0.
  kFromTiles,
  kSoftmax,    // x {axis}
  kLayerNorm,  // x {axis, epsilon}: gives zero mean and unit variance over `axis` and later axes.
  kRmsNorm,    // x {axis, epsilon}: gives unit mean square over `axis` and later axes.

  // Contractions sum products. The inputs that they multiply, their *factors*, may be 16-bit
  // floats, and then their other float inputs and their result are f32. Two factors of bytes, with
  // any signs, give i32, and so do two of i16.
  //
  // a [batch..., m, k], b [batch..., k, n]: the batch axes broadcast.
  kMatMul,
  // a [batch..., k], codes, scales, zero_points {shape=[k, n], block, bits}: the product of the f32
  // `a` and the matrix that kDequantize would give for u8 codes along axis 0. It first rounds `a`
  // to i8, in groups of BlockCoding::Int8Group elements that each have a scale.
  kQuantizedMatMul,
  // x [batch, spatial..., channels], filter [window..., channels / groups, outputs]
  // {steps, dilations, before, after, groups}
  kConv,
  // q, k, v, optional inputs...: softmax(q k) v. attention.h describes its attributes.
  kAttention,

  // Sequential primitives have iterations that depend on each other. Each is a kernel by itself.
  kCumulativeSum,  // x {axis}: an inclusive prefix sum.
  kCumulativeProduct,
  kCumulativeLogSumExp,
  // x {axis, descends}: the i64 indices that sort x along `axis`. The sort is stable, and NaN is
  // the largest value.
  kArgSort,
  kArgTopK,  // x {axis, descends, shape=[k]}: the first k of the indices that kArgSort gives.
  // keys [rows, n], x [rows, m]: for each element of x, how many of its row's keys do not sort
  // after
  // it, as an i64. Each row of keys is in kArgSort's ascending order.
  kSearchSorted,
  // mask [n] {shape=[count]}: the first `count` i64 positions at which the bool mask is true. If
  // there are fewer, the rest are n.
  kTrueIndices,
  // corners [batch, boxes, 4], scores [batch, classes, boxes], candidates, most_overlap
  // {shape=[limit]}: greedy non-maximum suppression. A box has both low coordinates, and then both
  // high ones. For each class, the boxes that the bool `candidates` marks are visited by descending
  // score, as kArgSort orders them. One is picked unless its intersection over union with an
  // earlier
  // pick is above the scalar `most_overlap`. The result is the i64 indices of the first picks, as
  // [batch, classes, limit], with -1 after the last.
  kPickBoxes,
  // x [rows, 2, n], roots [2, n]: the discrete Fourier transform of each row, where n is a power of
  // two. The axes of extent 2 hold real and imaginary parts, and `roots` holds the powers of a
  // primitive nth root of unity, which decides the transform's direction.
  kFft,
  kDeterminant,  // x [batch, n, n]: gives [batch], by Gaussian elimination with partial pivoting.
  // x [rows, columns], indices [n], updates [n, columns]: a copy of x in which update i replaces,
  // or is combined with, the row indices[i], in order of i. The indices are i64, and follow the
  // same rules as a gather's. With {is_in_place}, which only the planner sets, the result's memory
  // already holds x.
  kScatter,
  kScatterAdd,
  kScatterMul,
  kScatterMin,
  kScatterMax,
  // x [rows, features], tables... {shape=[rows, targets]}: walks each decision tree of an ensemble
  // for each row, and combines the votes of the leaves that it reaches. tree_ensemble.h describes
  // the tables.
  kTreeSum,
  kTreeMin,
  kTreeMax,

  // Effects run in program order, even if no result depends on them. A node may mention a symbolic
  // variable only after the effect that binds it. Each gives a tuple, which may be empty.
  kRequire,  // {values}: fails the run unless all these conditions on symbolic integers hold.
  // value {shape=[variable]}: binds the variable to an i64 scalar. The run fails unless the value
  // is in [0, kMaxElements]. With {values=[extent]} and no input, it binds it to that extent, which
  // must be in the same range.
  kBind,
  // condition, arguments...: calls the first body if the bool scalar is true, and otherwise the
  // second. Their results must have equal types, so where an extent differs between them, each
  // binds the same variable to its own extent.
  kIf,
  // carried..., invariant... {shape=[count], index, values}: a loop of `count` iterations with
  // `index` carried values. Its body maps (iteration, carried..., invariant...) to (carried...,
  // stacked...), where `iteration` is an i64 scalar. The result is the final carried values, and
  // then each stacked value with a new first axis of extent `count`. A carried value keeps its
  // shape, but for the extents that loop.h describes, and a stacked one always has the same shape.
  kScan,
  // A scan that runs while a condition holds. The condition is a bool scalar that comes first among
  // its inputs, and first among its body's results. `count` is a variable, which the loop binds to
  // the number of iterations.
  kWhile,
  // inputs..., attributes... {name, labels, dtypes, axes, shape}: calls the user's C function
  // `name`. The last inputs hold the operator's attributes, which `labels` names. Result i has type
  // dtypes[i] and rank axes[i], and `shape` is all the results' shapes, concatenated.
  kExtern,
  // Takes nothing, and gives two u64 scalars: the context's seed, and the number of draws since
  // that was set. No two draws give the same pair, so it names a stream of random numbers.
  kDraw,

  // Borders mark where a value moves between back ends or memories. Each returns its input.
  kRegionBegin,  // x {name}: x enters a region of the back end `name`.
  kRegionEnd,    // x {name}: x leaves that region.
  kDeviceCopy,   // x {name}: copies x into the memory of "host" or "device".

  // arguments... {index, name}: calls function `index` of the module. Several results make a tuple.
  // If the function is a region, `name` is its back end.
  kCall,
  kField,  // tuple {index}: one field of the tuple.
};

// These are the groups in the list above. Passes, fusion and lowering dispatch on them.
enum class OpClass : uint8_t {
  kSource,
  kElementwise,
  kView,
  kMovement,
  kDecoding,
  kReduction,
  kContraction,
  kSequential,
  kEffect,
  kBorder,
  kFunction,
};

// Marks the primitives whose typing rules differ from the rest of their class.
enum class OpTrait : uint8_t {
  kPlain,
  kGivesBool,
  kGivesIndices,
  kGathers,
  kScatters,
  kWalksTrees,
};

// A primitive's row in the table in op.cc.
struct OpInfo {
  Op key;
  std::string_view name;
  OpClass op_class;
  std::optional<size_t> input_count;  // It is nullopt if the number varies.
  bool (*takes)(DType);               // Returns whether the data inputs may have this type.
  OpTrait trait = OpTrait::kPlain;
};

// These read the table in op.cc, which has a row for each primitive.
const OpInfo& InfoOf(Op op);
std::optional<Op> OpNamed(std::string_view name);
std::span<const OpInfo> AllOps();

inline std::string_view Name(Op op) { return InfoOf(op).name; }
inline OpClass ClassOf(Op op) { return InfoOf(op).op_class; }
inline bool IsGather(Op op) { return InfoOf(op).trait == OpTrait::kGathers; }
inline bool IsScatter(Op op) { return InfoOf(op).trait == OpTrait::kScatters; }
// Whether a sequential primitive can also be computed by many threads at once, as a GPU needs.
inline bool HasParallelAlgorithm(Op op) {
  return IsScatter(op) || op == Op::kCumulativeSum || op == Op::kArgSort || op == Op::kArgTopK;
}
inline bool WalksTrees(Op op) { return InfoOf(op).trait == OpTrait::kWalksTrees; }
inline bool IsData(Op op) { return op == Op::kWeight || op == Op::kConstant; }

// All primitives share this one struct. A field that a primitive does not use keeps its default,
// and is not printed. A new field must also be listed in ForEachField, and in ForEachExpr if it
// holds expressions.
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
  int64_t block = 0;
  int64_t bits = 0;
  double epsilon = 0;
  bool is_implicit = false;
  // A cast, a center or a dequantize with this is never lifted. Each kernel that reads it computes
  // it again, so the weight that it decodes stays narrow.
  bool is_deferred = false;
  bool admits_int8 = false;
  bool is_in_place = false;
  bool is_scaled = false;
  bool is_padded = false;
  bool has_sink = false;
  bool has_mask = false;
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

  // Calls visit(name, pointer to member) for each field. The printer and the parser use it, so
  // these names and their order are part of the canonical encoding.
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
    visit("block", &Attributes::block);
    visit("bits", &Attributes::bits);
    visit("epsilon", &Attributes::epsilon);
    visit("is_implicit", &Attributes::is_implicit);
    visit("is_deferred", &Attributes::is_deferred);
    visit("admits_int8", &Attributes::admits_int8);
    visit("is_in_place", &Attributes::is_in_place);
    visit("is_scaled", &Attributes::is_scaled);
    visit("is_padded", &Attributes::is_padded);
    visit("has_sink", &Attributes::has_sink);
    visit("has_mask", &Attributes::has_mask);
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

  // Calls `visit` with a reference to each expression in the attributes.
  void ForEachExpr(this auto&& self, auto&& visit) {
    for (auto* list : {&self.shape, &self.starts, &self.before, &self.after, &self.values}) {
      for (auto& expr : *list) visit(expr);
    }
  }

  // Returns whether every expression in the attributes is an integer constant.
  bool IsStatic() const;
};

}  // namespace granary
