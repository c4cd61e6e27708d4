#include "compiler/link/assemble_gpu.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace granary {
namespace {

using runtime::Action;
using runtime::Space;

bool CanReplay(const RuntimePlan::Step& step) {
  const auto stays_on_device = [](const runtime::Location& location) {
    return location.space != Space::kArena && location.space != Space::kBlock &&
           location.space != Space::kDeviceBlock;
  };
  return (step.action == Action::kLaunch || step.action == Action::kCopy) && step.is_static &&
         std::ranges::all_of(step.arguments, stays_on_device);
}

}  // namespace

GpuAssembler::GpuAssembler(const LinkInput& input, RuntimePlan& assembly)
    : plan_(input.plan), assembly_(assembly), scalars_(assembly.scalars.gpu) {
  scalars_.compute_capability = input.target.compute_capability;
  scalars_.arena_bytes = plan_.device_arena_bytes;
  scalars_.block_count = plan_.device_block_count;
}

runtime::Location GpuAssembler::ScratchFor(const KernelObject& kernel) {
  const std::optional<int64_t> bytes = kernel.scratch_bytes.AsInteger();
  if (!bytes) {
    scalars_.block_count = plan_.device_block_count + 1;
    return {Space::kDeviceBlock, static_cast<size_t>(plan_.device_block_count)};
  }
  scalars_.arena_bytes = std::max<size_t>(scalars_.arena_bytes, plan_.device_arena_bytes + *bytes);
  return {Space::kDeviceArena, static_cast<size_t>(plan_.device_arena_bytes)};
}

size_t GpuAssembler::AddLaunch(const KernelObject& kernel, size_t launch,
                               const std::string& origin) {
  RuntimePlan::Gpu& gpu = assembly_.gpu;
  const auto [first, is_new] = first_functions_.try_emplace(kernel.symbol, gpu.functions.size());
  if (is_new) {
    for (const Launch& each : kernel.launches) gpu.functions.push_back({gpu.modules.size(), &each});
    gpu.modules.push_back(&kernel);
  }
  gpu.launches.emplace_back(first->second + launch, origin);
  return gpu.launches.size() - 1;
}

void GpuAssembler::GroupReplays(RuntimePlan::Steps& steps) {
  RuntimePlan::Steps grouped;
  for (auto first = steps.begin(); first != steps.end();) {
    const auto end = std::find_if_not(first, steps.end(), CanReplay);
    if (end - first > 1) {
      RuntimePlan::Step replay{.action = Action::kReplay, .index = scalars_.graph_count++};
      replay.bodies.emplace_back(std::move_iterator(first), std::move_iterator(end));
      grouped.push_back(std::move(replay));
      first = end;
    } else {
      for (RuntimePlan::Steps& body : first->bodies) GroupReplays(body);
      grouped.push_back(std::move(*first++));
    }
  }
  steps = std::move(grouped);
}

}  // namespace granary
