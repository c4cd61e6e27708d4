#include "compiler/schedule/space/search_space.h"

#include <algorithm>
#include <ranges>

#include "compiler/lower/lower.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/space/cpu_space.h"
#include "compiler/schedule/space/gpu_space.h"
#include "ir/expr/simplify.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

auto& VariantIn(auto& schedule) {
  auto* gpu = std::get_if<GpuSchedule>(&schedule);
  return (gpu != nullptr ? gpu->placement : std::get<Schedule>(schedule)).variant;
}

}  // namespace

Variant SearchPoint::VariantFor(const std::vector<bool>& is_stored) const {
  Variant variant = PackingOnly(is_stored, VariantIn(schedule));
  variant.tuning = Print(choices);
  return variant;
}

Result<SearchSpace> SearchSpace::Of(TensorProgram program, Precision precision,
                                    const Target& target) {
  const auto with = [&](auto walk) { return SearchSpace(std::move(program), std::move(walk)); };
  return target.IsGpu() ? GpuWalk(program, precision, target).transform(with)
                        : CpuWalk(program, target).transform(with);
}

SearchPoint SearchSpace::Walk(const Chooser& chooser) const {
  SearchPoint point;
  point.schedule = walk_([&](const Knob& knob) {
    point.knobs.push_back(knob);
    return point.choices[knob.name] = chooser(knob);
  });
  return point;
}

Result<SearchPoint> SearchSpace::At(const Choices& choices) const {
  SearchPoint point = Walk([&](const Knob& knob) {
    if (!choices.contains(knob.name))
      return choices.empty() ? knob.by_rule : knob.if_unrecorded.value_or(knob.by_rule);
    const int64_t value = choices.at(knob.name);
    return value > 0 && value <= knob.most_recorded ? value : knob.Nearest(value);
  });
  for (const auto& [name, value] : choices) {
    if (!point.choices.contains(name)) return Fail("there is no {} to choose", name);
    if (point.choices.at(name) != value) return Fail("{} cannot be {}", name, value);
  }
  return point;
}

bool SearchSpace::Affects(const Knob& knob, const std::vector<int64_t>& variables) const {
  Bindings values;
  for (const auto& [name, value] : std::views::zip(program_.variables, variables))
    values.emplace(name, value);
  return Simplify(Substitute(knob.is_used, values)).AsInteger() != 0;
}

Result<LoopKernel> SearchSpace::LoopsAt(SearchPoint point, const Variant& variant) const {
  Variant& own = VariantIn(point.schedule);
  if (variant.panels.size() != own.panels.size())
    return Fail("the variant does not suit the kernel's parameters");
  own = variant;
  return std::visit([&](const auto& schedule) { return BuildLoops(program_, schedule); },
                    point.schedule);
}

SearchSpace SpaceOf(std::string_view encoding, Precision precision, const Target& target) {
  return Must(SearchSpace::Of(Must(Lower(Must(ParseFunction(encoding)))), precision, target));
}

}  // namespace granary
