#include "ir/graph/op.h"

#include <array>
#include <utility>

#include "ir/text/names.h"

namespace granary {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({
    "parameter",
    "constant",
    "weight",
    "iota",
    "integers",
    "copy",
    "cast",
    "neg",
    "abs",
    "not",
    "floor",
    "ceil",
    "round",
    "sqrt",
    "exp",
    "log",
    "sin",
    "cos",
    "tanh",
    "erf",
    "atan",
    "sigmoid",
    "gelu",
    "gelu_tanh",
    "is_nan",
    "add",
    "sub",
    "mul",
    "div",
    "rem",
    "mod",
    "pow",
    "min",
    "max",
    "and",
    "or",
    "xor",
    "shift_left",
    "shift_right",
    "equal",
    "less",
    "less_equal",
    "select",
    "reshape",
    "transpose",
    "broadcast",
    "slice",
    "concat",
    "pad",
    "gather",
    "gather_elements",
    "gather_nd",
    "reduce_sum",
    "reduce_product",
    "reduce_min",
    "reduce_max",
    "reduce_mean",
    "max_pool",
    "sum_pool",
    "into_tiles",
    "from_tiles",
    "softmax",
    "layer_norm",
    "rms_norm",
    "matmul",
    "conv",
    "attention",
    "cumulative_sum",
    "cumulative_product",
    "arg_sort",
    "scatter",
    "scatter_add",
    "scatter_mul",
    "scatter_min",
    "scatter_max",
    "require",
    "bind",
    "if",
    "scan",
    "while",
    "extern",
    "region_begin",
    "region_end",
    "device_copy",
    "call",
    "field",
});
static_assert(kNames.size() == std::to_underlying(Op::kField) + 1);

}  // namespace

std::string_view Name(Op op) { return kNames[std::to_underlying(op)]; }

std::optional<Op> OpNamed(std::string_view name) { return FindByName<Op>(kNames, name); }

OpClass ClassOf(Op op) {
  if (op < Op::kCopy) return OpClass::kSource;
  if (op < Op::kReshape) return OpClass::kElementwise;
  if (op < Op::kConcat) return OpClass::kView;
  if (op < Op::kReduceSum) return OpClass::kMovement;
  if (op < Op::kMatMul) return OpClass::kReduction;
  if (op < Op::kCumulativeSum) return OpClass::kContraction;
  if (op < Op::kRequire) return OpClass::kSequential;
  if (op < Op::kRegionBegin) return OpClass::kEffect;
  return op < Op::kCall ? OpClass::kBorder : OpClass::kFunction;
}

bool Attributes::IsStatic() const {
  bool is_static = true;
  ForEachExpr([&](const Expr& expr) { is_static &= expr.AsInteger().has_value(); });
  return is_static;
}

}  // namespace granary
