#include "compiler/lower/evaluate.h"

#include <utility>

#include "compiler/lower/lower.h"
#include "compiler/lower/plain_loops.h"
#include "ir/expr/text.h"
#include "ir/loops/interpreter.h"

namespace granary {

Result<TensorData> Evaluate(const Node& node, std::span<const TensorData> inputs) {
  if (IsData(node.op)) return node.data;

  Function alone;
  Node copy{.op = node.op, .attributes = node.attributes};
  std::vector<std::string_view> arguments;
  for (const TensorData& input : inputs) {
    const Attributes type{.dtype = input.dtype, .shape = ToShape(input.shape)};
    copy.inputs.push_back(GRANARY_TRY(alone.Add({.op = Op::kParameter, .attributes = type})));
    arguments.push_back(input.bytes.view);
  }
  alone.results = {GRANARY_TRY(alone.Add(std::move(copy)))};

  const StructInfo& info = alone.nodes.back().info;
  const std::optional<std::vector<int64_t>> shape = StaticExtents(info.shape);
  if (!shape) return Fail("shape {} is not static", Print(info.shape));
  if (node.op == Op::kReshape) return TensorData{info.dtype, *shape, inputs[0].bytes};

  const LoopKernel loops = PlainLoops(GRANARY_TRY(Lower(alone)));
  std::vector<std::string> results = GRANARY_TRY(Interpret(loops, arguments));
  return TensorData{info.dtype, *shape, SharedBytes::Own(std::move(results.front()))};
}

}  // namespace granary
