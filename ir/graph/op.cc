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
    "max_pool",
    "sum_pool",
    "softmax",
    "layer_norm",
    "matmul",
    "conv",
    "attention",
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
  return op < Op::kCall ? OpClass::kContraction : OpClass::kFunction;
}

}  // namespace granary
