#include "compiler/lower/plain_loops.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/lower/softmax_sum.h"

namespace granary {
namespace {

Block Nest(const std::vector<Axis>& axes, Block body) {
  for (const Axis& axis : std::views::reverse(axes)) {
    body = {For{LoopKind::kSerial, axis.name, axis.extent, std::move(body)}};
  }
  return body;
}

Block ComputeLoops(const Operation& compute, const Expr& element) {
  const Expr position = Flatten(Variables(compute.axes), Extents(compute.axes));
  if (!compute.reduction) return Nest(compute.axes, {Store{compute.name, position, element}});

  const ExprKind combiner = compute.reduction->combiner;
  const std::vector<Axis>& axes = compute.reduction->axes;
  const DType wide = RunningType(combiner, compute.dtype);
  const Expr total = Expr::Load(compute.name + "_total", wide, {0});
  Block body{Allocate{Memory::kRegisters, {total.name(), wide, 1}},
             Store{total.name(), 0, Identity(combiner, wide)}};
  body.append_range(Nest(
      axes, {Store{total.name(), 0, Expr::Make(combiner, {total, Expr::Cast(wide, element)})}}));
  body.emplace_back(Store{compute.name, position, Expr::Cast(compute.dtype, total)});
  // The loop IR allows no register in a kernel's outermost block, so a scalar gets a loop too.
  if (compute.axes.empty()) return {For{LoopKind::kSerial, "once", 1, std::move(body)}};
  return Nest(compute.axes, std::move(body));
}

}  // namespace

LoopKernel PlainLoops(const TensorProgram& program) {
  if (HasSoftmaxSum(program)) return PlainLoops(ExpandSoftmaxSums(program));
  LoopKernel kernel{.variables = program.variables};
  kernel.results.resize(program.results.size());
  std::map<std::string, Shape> shapes;
  const auto flatten = [&](const Expr& part) {
    if (part.kind() != ExprKind::kLoad) return part;
    return part.WithOperands({Flatten(part.operands(), shapes.at(part.name()))});
  };

  for (size_t i = 0; i < program.operations.size(); ++i) {
    const Operation& operation = program.operations[i];
    shapes[operation.name] = Extents(operation.axes);
    const Buffer buffer = RowMajorBuffer(operation);
    if (operation.IsPlaceholder()) {
      kernel.parameters.push_back(buffer);
      continue;
    }
    const auto result = std::ranges::find(program.results, Tensor{i});
    if (result == program.results.end()) {
      kernel.body.emplace_back(Allocate{Memory::kGlobalScratch, buffer});
    } else {
      kernel.results[result - program.results.begin()] = buffer;
    }
    kernel.body.append_range(operation.loops
                                 ? *operation.loops
                                 : ComputeLoops(operation, Rewrite(*operation.body, flatten)));
  }
  return kernel;
}

}  // namespace granary
