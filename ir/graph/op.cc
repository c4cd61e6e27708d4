#include "ir/graph/op.h"

#include "support/enum_table.h"

namespace granary {
namespace {

using enum OpClass;
using enum OpTrait;

// These predicates exclude the 16-bit floats, on which only contractions do arithmetic, and codes.
constexpr bool IsWide(DType dtype) { return !IsShortFloat(dtype) && !IsEncoded(dtype); }
constexpr bool IsWideFloat(DType dtype) { return IsWide(dtype) && IsFloat(dtype); }
constexpr bool IsWideNumber(DType dtype) { return IsWide(dtype) && IsNumber(dtype); }

constexpr bool IsBool(DType dtype) { return dtype == DType::kBool; }
constexpr bool IsU64(DType dtype) { return dtype == DType::kU64; }

constexpr std::optional<size_t> kVariadic;

// The names are part of every kernel's key, and of the tuning records that users keep.
constexpr auto kOps = MakeEnumTable<OpInfo>({
    {Op::kParameter, "parameter", kSource, 0, IsAny},
    {Op::kConstant, "constant", kSource, 0, IsAny},
    {Op::kWeight, "weight", kSource, 0, IsAny},
    {Op::kIota, "iota", kSource, 0, IsAny},
    {Op::kIntegers, "integers", kSource, 0, IsAny},

    {Op::kCopy, "copy", kElementwise, 1, IsAny},
    {Op::kCast, "cast", kElementwise, 1, IsAny},
    {Op::kBitCast, "bit_cast", kElementwise, 1, IsAny},
    {Op::kNeg, "neg", kElementwise, 1, IsWideNumber},
    {Op::kAbs, "abs", kElementwise, 1, IsWideNumber},
    {Op::kNot, "not", kElementwise, 1, IsBits},
    {Op::kFloor, "floor", kElementwise, 1, IsWideFloat},
    {Op::kCeil, "ceil", kElementwise, 1, IsWideFloat},
    {Op::kRound, "round", kElementwise, 1, IsWideFloat},
    {Op::kSqrt, "sqrt", kElementwise, 1, IsWideFloat},
    {Op::kExp, "exp", kElementwise, 1, IsWideFloat},
    {Op::kLog, "log", kElementwise, 1, IsWideFloat},
    {Op::kSin, "sin", kElementwise, 1, IsWideFloat},
    {Op::kCos, "cos", kElementwise, 1, IsWideFloat},
    {Op::kTanh, "tanh", kElementwise, 1, IsWideFloat},
    {Op::kErf, "erf", kElementwise, 1, IsWideFloat},
    {Op::kAtan, "atan", kElementwise, 1, IsWideFloat},
    {Op::kSigmoid, "sigmoid", kElementwise, 1, IsWideFloat},
    {Op::kGelu, "gelu", kElementwise, 1, IsWideFloat},
    {Op::kGeluTanh, "gelu_tanh", kElementwise, 1, IsWideFloat},
    {Op::kIsNan, "is_nan", kElementwise, 1, IsWideFloat, kGivesBool},
    {Op::kAdd, "add", kElementwise, 2, IsWideNumber},
    {Op::kSub, "sub", kElementwise, 2, IsWideNumber},
    {Op::kMul, "mul", kElementwise, 2, IsWideNumber},
    {Op::kDiv, "div", kElementwise, 2, IsWideNumber},
    {Op::kRem, "rem", kElementwise, 2, IsWideNumber},
    {Op::kMod, "mod", kElementwise, 2, IsInteger},
    {Op::kPow, "pow", kElementwise, 2, IsWideFloat},
    {Op::kMin, "min", kElementwise, 2, IsWide},
    {Op::kMax, "max", kElementwise, 2, IsWide},
    {Op::kAnd, "and", kElementwise, 2, IsBits},
    {Op::kOr, "or", kElementwise, 2, IsBits},
    {Op::kXor, "xor", kElementwise, 2, IsBits},
    {Op::kShiftLeft, "shift_left", kElementwise, 2, IsUnsigned},
    {Op::kShiftRight, "shift_right", kElementwise, 2, IsUnsigned},
    {Op::kCenter, "center", kElementwise, 2, IsByte},
    {Op::kThreefry, "threefry", kElementwise, 2, IsU64},
    {Op::kEqual, "equal", kElementwise, 2, IsWide, kGivesBool},
    {Op::kLess, "less", kElementwise, 2, IsWideNumber, kGivesBool},
    {Op::kLessEqual, "less_equal", kElementwise, 2, IsWideNumber, kGivesBool},
    {Op::kSelect, "select", kElementwise, 3, IsAny},

    {Op::kReshape, "reshape", kView, 1, IsAny},
    {Op::kTranspose, "transpose", kView, 1, IsAny},
    {Op::kBroadcast, "broadcast", kView, 1, IsAny},
    {Op::kSlice, "slice", kView, 1, IsAny},

    {Op::kConcat, "concat", kMovement, kVariadic, IsAny},
    {Op::kPad, "pad", kMovement, 2, IsAny},
    {Op::kGather, "gather", kMovement, 2, IsAny, kGathers},
    {Op::kGatherElements, "gather_elements", kMovement, 2, IsAny, kGathers},
    {Op::kGatherNd, "gather_nd", kMovement, 2, IsAny, kGathers},

    {Op::kDequantize, "dequantize", kDecoding, kVariadic, IsNumber},

    {Op::kReduceSum, "reduce_sum", kReduction, 1, IsWideNumber},
    {Op::kReduceProduct, "reduce_product", kReduction, 1, IsWideNumber},
    {Op::kReduceMin, "reduce_min", kReduction, 1, IsWide},
    {Op::kReduceMax, "reduce_max", kReduction, 1, IsWide},
    {Op::kReduceMean, "reduce_mean", kReduction, 1, IsWideFloat},
    {Op::kMaxPool, "max_pool", kReduction, 1, IsWideNumber},
    {Op::kSumPool, "sum_pool", kReduction, 1, IsWideNumber},
    {Op::kIntoTiles, "into_tiles", kReduction, 2, IsWideNumber},
    {Op::kFromTiles, "from_tiles", kReduction, 5, IsWideFloat},
    {Op::kSoftmax, "softmax", kReduction, 1, IsWideFloat},
    {Op::kLayerNorm, "layer_norm", kReduction, 1, IsWideFloat},
    {Op::kRmsNorm, "rms_norm", kReduction, 1, IsWideFloat},

    {Op::kMatMul, "matmul", kContraction, 2, IsNumber},
    {Op::kQuantizedMatMul, "quantized_matmul", kContraction, 4, IsWideFloat},
    {Op::kConv, "conv", kContraction, 2, IsNumber},
    {Op::kAttention, "attention", kContraction, kVariadic, IsFloat},

    {Op::kCumulativeSum, "cumulative_sum", kSequential, 1, IsWideNumber},
    {Op::kCumulativeProduct, "cumulative_product", kSequential, 1, IsWideNumber},
    {Op::kCumulativeLogSumExp, "cumulative_log_sum_exp", kSequential, 1, IsWideFloat},
    {Op::kArgSort, "arg_sort", kSequential, 1, IsWideNumber, kGivesIndices},
    {Op::kArgTopK, "arg_top_k", kSequential, 1, IsWideNumber, kGivesIndices},
    {Op::kSearchSorted, "search_sorted", kSequential, 2, IsWideNumber, kGivesIndices},
    {Op::kTrueIndices, "true_indices", kSequential, 1, IsBool, kGivesIndices},
    {Op::kPickBoxes, "pick_boxes", kSequential, 4, IsWideFloat, kGivesIndices},
    {Op::kFft, "fft", kSequential, 2, IsWideFloat},
    {Op::kDeterminant, "determinant", kSequential, 1, IsWideFloat},
    {Op::kScatter, "scatter", kSequential, 3, IsAny, kScatters},
    {Op::kScatterAdd, "scatter_add", kSequential, 3, IsWideNumber, kScatters},
    {Op::kScatterMul, "scatter_mul", kSequential, 3, IsWideNumber, kScatters},
    {Op::kScatterMin, "scatter_min", kSequential, 3, IsWide, kScatters},
    {Op::kScatterMax, "scatter_max", kSequential, 3, IsWide, kScatters},
    {Op::kTreeSum, "tree_sum", kSequential, 6, IsWideFloat, kWalksTrees},
    {Op::kTreeMin, "tree_min", kSequential, 6, IsWideFloat, kWalksTrees},
    {Op::kTreeMax, "tree_max", kSequential, 6, IsWideFloat, kWalksTrees},

    {Op::kRequire, "require", kEffect, kVariadic, IsAny},
    {Op::kBind, "bind", kEffect, kVariadic, IsAny},
    {Op::kIf, "if", kEffect, kVariadic, IsAny},
    {Op::kScan, "scan", kEffect, kVariadic, IsAny},
    {Op::kWhile, "while", kEffect, kVariadic, IsAny},
    {Op::kExtern, "extern", kEffect, kVariadic, IsAny},
    {Op::kDraw, "draw", kEffect, kVariadic, IsAny},

    {Op::kRegionBegin, "region_begin", kBorder, 1, IsAny},
    {Op::kRegionEnd, "region_end", kBorder, 1, IsAny},
    {Op::kDeviceCopy, "device_copy", kBorder, 1, IsAny},

    {Op::kCall, "call", kFunction, kVariadic, IsAny},
    {Op::kField, "field", kFunction, 1, IsAny},
});

}  // namespace

const OpInfo& InfoOf(Op op) { return kOps[op]; }

std::optional<Op> OpNamed(std::string_view name) { return kOps.Named(name); }

std::span<const OpInfo> AllOps() { return {kOps.begin(), kOps.end()}; }

bool Attributes::IsStatic() const {
  bool is_static = true;
  ForEachExpr([&](const Expr& expr) { is_static &= expr.AsInteger().has_value(); });
  return is_static;
}

}  // namespace granary
