#include "report/kernel_difference.h"

#include <algorithm>
#include <ranges>

#include "ir/expr/text.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

// These are empty if there is no difference.

std::string TensorDifference(std::string_view what, const StructInfo& before,
                             const StructInfo& after) {
  if (before == after) return "";
  std::vector<size_t> axes;
  for (size_t axis = 0; before.rank() == after.rank() && axis < after.shape.size(); ++axis) {
    if (before.shape[axis] != after.shape[axis]) axes.push_back(axis);
  }
  if (axes.size() != 1 || before.dtype != after.dtype)
    return Format("{} {} -> {}", what, Print(before), Print(after));
  return Format("{} extent {} -> {}", what, Print(before.shape[axes[0]]),
                Print(after.shape[axes[0]]));
}

std::string Operations(const Function& kernel) {
  std::vector<std::string_view> names;
  for (const Node& node : kernel.nodes) {
    if (!node.inputs.empty()) names.push_back(Name(node.op));
  }
  return Join(names, ", ");
}

std::string SignatureDifference(const Function& before, const Function& after) {
  if (Operations(before) != Operations(after))
    return Format("operations {} -> {}", Operations(before), Operations(after));
  for (const auto [old_id, id] : std::views::zip(before.results, after.results)) {
    if (before[old_id].info != after[id].info)
      return TensorDifference("output", before[old_id].info, after[id].info);
  }
  const std::vector<NodeId> old_inputs = before.Parameters();
  const std::vector<NodeId> inputs = after.Parameters();
  for (size_t i = 0; i < std::min(old_inputs.size(), inputs.size()); ++i) {
    if (before[old_inputs[i]].info != after[inputs[i]].info)
      return TensorDifference(Format("input {}", i), before[old_inputs[i]].info,
                              after[inputs[i]].info);
  }
  return "";
}

// Without its number and its type.
std::string_view Gist(std::string_view line) {
  if (const size_t mark = line.find(" = "); mark != std::string_view::npos)
    line.remove_prefix(mark + 3);
  return line.substr(0, line.rfind(" : "));
}

std::string LineDifference(std::string_view before, std::string_view after) {
  for (const auto [old_line, line] :
       std::views::zip(std::views::split(before, '\n'), std::views::split(after, '\n'))) {
    if (!std::ranges::equal(old_line, line))
      return Format("{} -> {}", Gist(std::string_view(old_line)), Gist(std::string_view(line)));
  }
  return "";
}

}  // namespace

std::string KernelDifference(std::string_view before, std::string_view after) {
  const Result<Function> old_kernel = ParseFunction(before);
  const Result<Function> kernel = ParseFunction(after);
  std::string difference = old_kernel && kernel ? SignatureDifference(*old_kernel, *kernel) : "";
  return difference.empty() ? LineDifference(before, after) : difference;
}

}  // namespace granary
