#include "compiler/onnx/ports.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/frontend/last_position.h"
#include "compiler/frontend/state_layout.h"
#include "compiler/onnx/state_checks.h"
#include "ir/graph/text.h"

namespace granary::onnx_import {
namespace {

Status KeepLastPositions(const PortOptions& ports, size_t state_count, ImportedModel& model) {
  const std::span names =
      std::span(model.output_names).first(model.output_names.size() - state_count);
  std::set<size_t> results;
  for (const std::string& name : ports.last_position) {
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) {
      return Fail("--last-position {}: the model has no such output; it has {}", name,
                  names.empty() ? "only state" : Join(names, ", "));
    }
    const StructInfo& info = model.function[model.function.results[index]].info;
    if (info.rank() < 2 || info.shape.end()[-2] == 0)
      return Fail("--last-position {}: it is {}, which has no positions", name, Print(info));
    results.insert(index);
  }
  if (!results.empty()) model.function = frontend::KeepLastPosition(model.function, results);
  return {};
}

Status CheckPair(const Node& input, const StructInfo& output, const std::string& name) {
  const auto may_be_equal = [](const Expr& a, const Expr& b) {
    return a == b || !a.AsInteger() || !b.AsInteger();
  };
  if (input.info.dtype == output.dtype &&
      std::ranges::equal(input.info.shape, output.shape, may_be_equal)) {
    return {};
  }
  return Fail("--state: the output '{}' is {}, so it cannot be the input '{}', which is {}", name,
              Print(output), input.origin, Print(input.info));
}

// Returns the extents of the inputs' axes that have the same name as this axis of `output`.
std::vector<Expr> NamesakesOf(const DeclaredTensor& output, size_t axis,
                              const ImportedModel& model) {
  if (!output.shape || axis >= output.shape->size()) return {};
  const auto* name = std::get_if<std::string>(&(*output.shape)[axis]);
  if (name == nullptr) return {};
  const auto [first, end] = model.dims.equal_range(*name);
  return {std::from_range, std::ranges::subrange(first, end) | std::views::values};
}

}  // namespace

Status ApplyPortOptions(const ModelGraph& graph, const PortOptions& ports,
                        std::span<const StatePair> pairs, ImportedModel& model) {
  GRANARY_TRY(KeepLastPositions(ports, pairs.size(), model));
  if (pairs.empty()) return {};
  Function& function = model.function;
  const std::vector<NodeId> parameters = function.Parameters();
  const size_t inputs = parameters.size() - pairs.size();
  const size_t outputs = function.results.size() - pairs.size();
  const auto next = [&](size_t i) -> const StructInfo& {
    return function[function.results[outputs + i]].info;
  };
  for (size_t i = 0; i < pairs.size(); ++i)
    GRANARY_TRY(
        CheckPair(function[parameters[inputs + i]], next(i), model.output_names[outputs + i]));

  frontend::StateLayout layout =
      GRANARY_TRY(WithContext("--state", frontend::LayOutState(function, pairs.size())));
  function = std::move(layout.function);
  model.state = std::move(layout.tensors);
  const size_t cache =
      std::ranges::find_if(model.state, &StateTensor::is_cache) - model.state.begin();
  if (cache == pairs.size()) return {};
  const Expr length = next(cache).shape[0];
  CheckAgainstCache(
      function, std::span<const NodeId>(function.Parameters()).first(inputs), length,
      NamesakesOf(graph.outputs[pairs[cache].output], layout.first_axes[cache], model));
  return {};
}

}  // namespace granary::onnx_import
