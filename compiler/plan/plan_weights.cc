#include "compiler/plan/plan_weights.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "compiler/plan/operand.h"
#include "compiler/plan/working_memory.h"

namespace granary {
namespace {

// One argument of one step.
struct Reader {
  Plan::Step* step;
  size_t argument;
  bool is_setup;

  int64_t& position() const { return step->arguments[argument].position; }
};

void CollectReaders(Plan::Steps& steps, Plan::Space space, bool is_setup,
                    std::vector<Reader>& readers) {
  for (Plan::Step& step : steps) {
    for (size_t i = 0; i < step.arguments.size(); ++i) {
      if (step.arguments[i].space == space) readers.push_back({&step, i, is_setup});
    }
    for (Plan::Steps& body : step.bodies) CollectReaders(body, space, is_setup, readers);
  }
}

Panels PanelsOf(const Reader& reader, const PlannedModel& model) {
  if (reader.step->action != Plan::Action::kCall) return {};
  return model.kernels[reader.step->kernel].variant.panels[reader.argument];
}

// Whether the reader can take a weight of this shape in panels of any width.
bool CanAdapt(const Reader& reader, const Shape& shape, const PlannedModel& model) {
  if (reader.step->action != Plan::Action::kCall) return false;
  const PlannedKernel& kernel = model.kernels[reader.step->kernel];
  const StructInfo& parameter = kernel.function[kernel.function.Parameters()[reader.argument]].info;
  return !kernel.target.IsGpu() && AcceptsAnyLayout(kernel.function) &&
         ReshapeKeepsPanels(parameter.dtype, shape, parameter.shape) &&
         (kernel.variant.tuning.empty() || PanelsOf(reader, model).IsRowMajor());
}

// Returns the narrowest panels that a reader asks for, since every product's tile can be that
// narrow. The setup runs only once, so it has no say in what a run reads.
Panels BestPanels(std::span<const Reader> readers, const PlannedModel& model) {
  const bool is_only_setup = std::ranges::all_of(readers, &Reader::is_setup);
  Panels best;
  for (const Reader& reader : readers) {
    const Panels own = reader.is_setup == is_only_setup ? PanelsOf(reader, model) : Panels{};
    if (!own.IsRowMajor() && (best.IsRowMajor() || own < best)) best = own;
  }
  return best;
}

// Makes the readers of one weight agree on its layout, as far as they can.
void ShareLayout(std::span<const Reader> readers, const Shape& shape, PlannedModel& model) {
  const auto panels_of = [&](const Reader& reader) { return PanelsOf(reader, model); };
  if (std::ranges::count(readers, panels_of(readers[0]), panels_of) == std::ssize(readers)) return;
  std::set<Panels> kept;
  for (const Reader& reader : readers) {
    if (!CanAdapt(reader, shape, model)) kept.insert(panels_of(reader));
  }
  if (kept.empty()) kept.insert(BestPanels(readers, model));
  for (const Reader& reader : readers) {
    if (kept.contains(panels_of(reader))) continue;
    PlannedKernel kernel = model.kernels[reader.step->kernel];
    kernel.variant.panels[reader.argument] = *kept.rbegin();
    reader.step->kernel = model.kernels.size();
    model.kernels.push_back(std::move(kernel));
  }
}

// Appends the nodes that turn a tensor into its stored array.
NodeId AddPacking(Function& function, NodeId x, const TensorLayout& layout) {
  if (layout.panels().IsRowMajor()) return x;
  const StructInfo info = function[x].info;
  const std::string origin = function[x].origin;
  const auto add = [&](Node node) {
    node.origin = origin;
    return Must(function.Add(std::move(node)));
  };
  const auto [padded, split, order] = layout.AsRearrangement();
  if (padded != info.shape) {
    Shape after;
    for (size_t axis = 0; axis < padded.size(); ++axis)
      after.push_back(padded[axis] - info.shape[axis]);
    const TensorData zero{info.dtype, {}, SharedBytes::Own(std::string(ByteSize(info.dtype), 0))};
    x = add({Op::kPad,
             {x, add({.op = Op::kConstant, .data = zero})},
             {.before = Shape(after.size()), .after = after}});
  }
  return add({Op::kTranspose, {add({Op::kReshape, {x}, {.shape = split}})}, {.axes = order}});
}

}  // namespace

TensorTable LayOutTensors(const Function& source, Plan::Space space, PlannedModel& model) {
  std::vector<Reader> readers;
  CollectReaders(model.plan.setup_steps, space, /*is_setup=*/true, readers);
  CollectReaders(model.plan.steps, space, /*is_setup=*/false, readers);
  std::map<NodeId, std::vector<Reader>> by_value;
  for (const Reader& reader : readers) by_value[reader.position()].push_back(reader);
  for (const auto& [value, own] : by_value) ShareLayout(own, source[value].info.shape, model);

  TensorTable table;
  std::map<std::pair<NodeId, Panels>, int64_t> offsets;
  const auto offset_of = [&](NodeId value, Panels panels) {
    const auto [entry, is_new] = offsets.try_emplace({value, panels}, table.bytes);
    if (is_new) {
      const TensorLayout layout(source[value].info.dtype, source[value].info.shape, panels);
      table.tensors.push_back({value, layout, table.bytes});
      table.bytes += AlignUp(layout.StoredBytes());
    }
    return entry->second;
  };
  for (const Reader& reader : readers)
    reader.position() = offset_of(reader.position(), PanelsOf(reader, model));
  // A result that no step reads keeps its faults.
  for (const NodeId result : source.results) {
    if (!by_value.contains(result)) offset_of(result, {});
  }
  return table;
}

Function ComputingTensors(Function source, const TensorTable& table) {
  source.results.clear();
  for (const StoredTensor& tensor : table.tensors)
    source.results.push_back(AddPacking(source, tensor.value, tensor.layout));
  return source;
}

}  // namespace granary
