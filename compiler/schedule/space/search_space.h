// All the schedules that the tuner may give one kernel. Each point is valid, and one of them gives
// the rule's loops. Any number of threads may share a space.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

using AnySchedule = std::variant<Schedule, GpuSchedule>;

struct SearchPoint {
  Choices choices;
  std::vector<Knob> knobs;  // That it was asked, in order.
  AnySchedule schedule;

  // What asks the task program for this point.
  Variant VariantFor(const std::vector<bool>& is_stored) const;
};

class SearchSpace {
 public:
  // Fails where the rule does.
  static Result<SearchSpace> Of(TensorProgram program, Precision precision, const Target& target);

  SearchPoint Walk(const Chooser& chooser) const;
  SearchPoint ByRule() const { return Walk(&Knob::by_rule); }
  // A knob that `choices` lacks follows the rule. Fails if they name a knob or an option that the
  // walk does not offer.
  Result<SearchPoint> At(const Choices& choices) const;

  // The parameters are packed as `variant` says.
  Result<LoopKernel> LoopsAt(SearchPoint point, const Variant& variant) const;

 private:
  SearchSpace(TensorProgram program, std::function<AnySchedule(const Chooser&)> walk)
      : program_(std::move(program)), walk_(std::move(walk)) {}

  TensorProgram program_;
  std::function<AnySchedule(const Chooser&)> walk_;
};

}  // namespace granary
