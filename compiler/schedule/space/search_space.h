// The set of schedules that the tuner may give one kernel, on either kind of target. Every point in
// it is valid, and one of them gives the same loops as the rules. A space is immutable, so any
// number of threads may share it.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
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
  std::vector<Knob> knobs;  // The knobs that the walk met, in order.
  AnySchedule schedule;

  // Returns the variant that makes a task compile this point. Only stored parameters are packed.
  Variant VariantFor(const std::vector<bool>& is_stored) const;
};

class SearchSpace {
 public:
  // Fails if the rules cannot schedule the program.
  static Result<SearchSpace> Of(TensorProgram program, Precision precision, const Target& target);

  // Returns the point at which `chooser` sets every knob.
  SearchPoint Walk(const Chooser& chooser) const;
  SearchPoint ByRule() const { return Walk(&Knob::by_rule); }
  // Returns the point with these choices, in which any other knob follows the rules. Fails if they
  // name a knob or an option that the walk does not offer.
  Result<SearchPoint> At(const Choices& choices) const;

  // Returns whether the knob affects a call with these values of the kernel's variables.
  bool Affects(const Knob& knob, const std::vector<int64_t>& variables) const;

  // Returns the point's loops, with the parameters packed as `variant` says. Fails if the variant
  // does not suit the kernel.
  Result<LoopKernel> LoopsAt(SearchPoint point, const Variant& variant) const;

 private:
  SearchSpace(TensorProgram program, std::function<AnySchedule(const Chooser&)> walk)
      : program_(std::move(program)), walk_(std::move(walk)) {}

  TensorProgram program_;
  std::function<AnySchedule(const Chooser&)> walk_;
};

// Returns the space of the kernel with this canonical encoding, just as its task will see it. The
// kernel must be one that the planner made for this target.
SearchSpace SpaceOf(std::string_view encoding, Precision precision, const Target& target);

}  // namespace granary
