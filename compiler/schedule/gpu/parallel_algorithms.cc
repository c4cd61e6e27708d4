#include "compiler/schedule/gpu/parallel_algorithms.h"

#include <algorithm>
#include <span>
#include <vector>

#include "compiler/lower/hybrid.h"
#include "compiler/lower/plain_loops.h"
#include "compiler/lower/program_builder.h"
#include "compiler/lower/sorter.h"
#include "compiler/schedule/gpu/merge_sort.h"
#include "compiler/schedule/gpu/prefix_sum.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

Block ArgSort(const Buffer& y, const Buffer& x, const CollapsedShape& shape, const Expr& kept,
              bool descends) {
  const Expr& inner = shape.inner;
  const MergeSort sort(Simplify(shape.outer * inner), shape.length, kept, SortKeyType(x.dtype));
  Block code = sort.Sort([&](const Expr& list, const Expr& i) {
    return SortKey(
        At(x, (FloorDiv(list, inner) * shape.length + i) * inner + FloorMod(list, inner)),
        descends);
  });
  code.push_back(LaunchOver(y.size, [&](CodeScope& scope, const Expr& item) {
    const std::vector<Expr> at = Unflatten(item, Shape{shape.outer, kept, inner});
    scope.Set(At(y, item), sort.SortedPosition(at[0] * inner + at[2], at[1]));
  }));
  return code;
}

// A stable sort by row makes the updates of each row adjacent, and keeps their order. The threads
// of a row's last update then apply all of them.
Block Scatter(const Operation& result, std::span<const Operation> operands,
              std::optional<ExprKind> combiner) {
  const Buffer y = RowMajorBuffer(result);
  const Buffer positions = RowMajorBuffer(operands[0]);
  const Buffer updates = RowMajorBuffer(operands[1]);
  const Expr& count = positions.size;
  const Expr& columns = result.axes[1].extent;

  Block code;
  if (operands.size() > 2) {
    code.push_back(LaunchOver(y.size, [&](CodeScope& scope, const Expr& i) {
      scope.Set(At(y, i), At(RowMajorBuffer(operands[2]), i));
    }));
  }
  const MergeSort sort(1, count, count, DType::kI64);
  code.append_range(sort.Sort([&](const Expr& /*list*/, const Expr& i) {
    return CheckedPosition(At(positions, i), result.axes[0].extent);
  }));
  code.push_back(LaunchOver(count * columns, [&](CodeScope& outer, const Expr& item) {
    const Expr rank = outer.Index("rank", FloorDiv(item, columns));
    const Expr column = outer.Index("column", FloorMod(item, columns));
    const Expr row = outer.Define("row", sort.SortedKey(0, rank));
    const Expr is_last =
        Or(Equal(rank + 1, count), Less(row, sort.SortedKey(0, Min(rank + 1, LastOf(count)))));
    outer.If(is_last, [&](CodeScope& scope) {
      const Expr element = At(y, row * columns + column);
      const auto update = [&](const Expr& at) {
        return At(updates, sort.SortedPosition(0, at) * columns + column);
      };
      if (!combiner) return scope.Set(element, update(rank));
      const Expr first = scope.Define("first", sort.CountBelow(scope, 0, rank, row));
      const Expr value = scope.Register("value", element);
      scope.Loop(LoopKind::kSerial, "i", rank + 1 - first, [&](CodeScope& each, const Expr& i) {
        each.Set(value, Expr::Make(*combiner, {value, update(first + i)}));
      });
      scope.Set(element, value);
    });
  }));
  return code;
}

Block LaunchesOf(const Operation& hybrid, const Algorithm& algorithm,
                 const TensorProgram& program) {
  std::vector<Operation> operands;
  for (const std::string& name : algorithm.operands)
    operands.push_back(*std::ranges::find(program.operations, name, &Operation::name));
  if (algorithm.kind == Algorithm::Kind::kScatter)
    return Scatter(hybrid, operands, algorithm.combiner);
  const Buffer y = RowMajorBuffer(hybrid);
  const Buffer x = RowMajorBuffer(operands[0]);
  const CollapsedShape shape = CollapsedShape::Around(Extents(operands[0].axes), algorithm.axis);
  if (algorithm.kind == Algorithm::Kind::kPrefixSum) return PrefixSumLaunches(y, x, shape);
  return ArgSort(y, x, shape, hybrid.axes[algorithm.axis].extent,
                 algorithm.kind == Algorithm::Kind::kArgSortDescending);
}

}  // namespace

Result<LoopKernel> BuildParallelAlgorithm(const TensorProgram& program) {
  TensorProgram parallel = program;
  for (Operation& operation : parallel.operations) {
    if (operation.IsPlaceholder()) continue;
    if (!operation.algorithm)
      return Fail("a GPU cannot run loops whose steps depend on each other");
    operation.loops = LaunchesOf(operation, *operation.algorithm, program);
  }
  return PlainLoops(parallel);
}

}  // namespace granary
