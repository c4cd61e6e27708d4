#include "compiler/tune/workloads.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "compiler/fusion/kernel_work.h"
#include "ir/expr/simplify.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

constexpr size_t kMaxUses = 16;
constexpr double kMaxArgumentBytes = 4e9;
// The first tolerance allows for reordered sums. The second is for kernels with 16-bit floats or
// tf32, where schedules may round at different points.
constexpr double kTolerance = 1e-4;
constexpr double kRoundedTolerance = 1e-2;

std::optional<std::vector<int64_t>> ValuesOf(Shape formulas, const Bindings& sizes) {
  for (Expr& formula : formulas) formula = Simplify(Substitute(formula, sizes));
  return StaticExtents(formulas);
}

// Returns the number of operations and the number of bytes, in that order.
std::vector<int64_t> WorkIn(const Function& kernel, const KernelUse& use) {
  const KernelWork work = WorkOf(kernel);
  return *ValuesOf({work.operations, work.bytes}, FromNumbered(use.variables));
}

// Returns the bytes of weights that one call reads. Only the gathered rows of a table count.
int64_t WeightsRead(const Function& kernel, const KernelUse& use) {
  int64_t bytes = 0;
  for (const KernelUse::Argument& each : use.parameters) bytes += each.is_weight ? each.Bytes() : 0;
  return std::min(bytes, WorkIn(kernel, use)[1]);
}

void AddUse(KernelUse use, Workload& workload) {
  std::vector<KernelUse>& uses = workload.uses;
  const auto same = std::ranges::find(uses, use.variables, &KernelUse::variables);
  if (same != uses.end()) {
    same->calls += use.calls;
  } else if (uses.size() < kMaxUses) {
    // One piece of code serves them all, so they must agree on what is packed.
    for (size_t i = 0; !uses.empty() && i < use.parameters.size(); ++i)
      use.parameters[i].is_weight = uses.front().parameters[i].is_weight;
    uses.push_back(std::move(use));
  }
}

double ToleranceFor(const PlannedKernel& kernel) {
  const bool has_short_floats = std::ranges::any_of(
      kernel.function.nodes, [](const Node& node) { return IsShortFloat(node.info.dtype); });
  return has_short_floats || kernel.variant.precision == Precision::kTf32 ? kRoundedTolerance
                                                                          : kTolerance;
}

// The calls of one iteration of a loop, or of one run of the model, and the bytes of their weights.
struct Cycle {
  std::vector<Workload*> workloads;
  int64_t bytes = 0;

  void Close() const {
    for (Workload* each : workloads) each->cycle_bytes = std::max(each->cycle_bytes, bytes);
  }
};

struct RunReader {
  Workloads& all;
  const PlannedModel& model;

  Status Read(const Plan::Steps& steps, const Bindings& sizes, double runs, Cycle& cycle) const {
    for (const Plan::Step& step : steps) {
      if (step.action == Plan::Action::kCall) {
        GRANARY_TRY(ReadCall(step, sizes, runs, cycle));
      } else if (step.action == Plan::Action::kIf) {
        for (const Plan::Steps& body : step.bodies) GRANARY_TRY(Read(body, sizes, runs / 2, cycle));
      } else if (!step.bodies.empty()) {
        GRANARY_TRY(ReadLoop(step, sizes, runs, cycle));
      }
    }
    return {};
  }

  // A loop whose trip count depends on data is assumed to run once.
  Status ReadLoop(const Plan::Step& loop, Bindings sizes, double runs, Cycle& around) const {
    const int64_t count = ValuesOf({loop.values.back()}, sizes).value_or(std::vector{1L}).front();
    if (count < 1) return {};
    sizes[loop.values.front().name()] = 0;
    Cycle cycle;
    GRANARY_TRY(Read(loop.bodies.front(), sizes, runs * count, cycle));
    cycle.Close();
    around.bytes += cycle.bytes;
    return {};
  }

  Status ReadCall(const Plan::Step& call, const Bindings& sizes, double runs, Cycle& cycle) const {
    const PlannedKernel& kernel = model.kernels[call.kernel];
    const RecordKey key = RecordKey::Of(kernel.encoding, kernel.target, kernel.variant.precision);
    // A kernel is tuned on contiguous buffers, so it takes no pitches after its own variables.
    Shape own = call.values;
    own.resize(CanonicalVariables(kernel.function).size());
    const auto variables = ValuesOf(std::move(own), sizes);
    if (!variables) {
      all.unsized.insert(key);
      return {};
    }
    std::vector<bool> is_weight;
    for (const Plan::Location& location : std::span(call.arguments).first(kernel.is_stored.size()))
      is_weight.push_back(IsConstant(location.space));
    KernelUse use =
        GRANARY_TRY(WithContext(call.origin, UseOf(kernel.function, *variables, is_weight, runs)));
    if (!all.kernels.contains(key)) {
      all.kernels[key] = {kernel,
                          {.threads = all.threads,
                           .is_on_gpu = kernel.target.IsGpu(),
                           .tolerance = ToleranceFor(kernel)}};
      all.kernels[key].planned.variant.pitches.clear();
    }
    cycle.bytes += WeightsRead(kernel.function, use);
    AddUse(std::move(use), *cycle.workloads.emplace_back(&all.kernels.at(key).workload));
    return {};
  }
};

}  // namespace

Result<KernelUse> UseOf(const Function& kernel, const std::vector<int64_t>& variables,
                        const std::vector<bool>& is_weight, double calls) {
  const std::vector<std::string> names = CanonicalVariables(kernel);
  const auto are_extents = [](const std::vector<int64_t>& values) {
    return std::ranges::all_of(values, [](int64_t x) { return x >= 0 && x <= kMaxElements; });
  };
  std::vector<NodeId> buffers = kernel.Parameters();
  if (names.size() != variables.size() || !are_extents(variables) ||
      buffers.size() != is_weight.size() || kernel.results.size() != 1) {
    return Fail("a call does not suit its kernel");
  }
  Bindings sizes;
  for (const auto& [name, value] : std::views::zip(names, variables)) sizes.emplace(name, value);
  buffers.push_back(kernel.results.front());

  KernelUse use{.variables = variables, .calls = calls};
  double bytes = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const StructInfo& info = kernel[buffers[i]].info;
    const std::optional<std::vector<int64_t>> shape = ValuesOf(info.shape, sizes);
    if (!shape || !are_extents(*shape)) return Fail("a call does not suit its kernel");
    bytes += std::ranges::fold_left(*shape, 1.0 * ByteSize(info.dtype), std::multiplies());
    if (i < is_weight.size()) use.parameters.push_back({info.dtype, *shape, is_weight[i]});
    use.result = {info.dtype, *shape};
  }
  if (bytes > kMaxArgumentBytes)
    return Fail("its arguments take {:.1f} GB, and tuning's limit is 4", bytes / 1e9);
  return use;
}

FeatureContext TunableKernel::Context() const {
  const KernelUse& use = workload.uses.front();
  const std::vector<int64_t> work = WorkIn(planned.function, use);
  const Target& target = planned.target;
  return {.variables = use.variables,
          .operations = static_cast<double>(work[0]),
          .bytes = static_cast<double>(work[1]),
          .weight_bytes = static_cast<double>(WeightsRead(planned.function, use)),
          .cycle_bytes = static_cast<double>(workload.cycle_bytes),
          .vector_bytes = target.vector_bytes,
          .workers = target.IsGpu() ? target.multiprocessors : workload.threads};
}

Status Workloads::AddRun(const PlannedModel& model, const Bindings& sizes) {
  Cycle cycle;
  GRANARY_TRY(RunReader{*this, model}.Read(model.plan.steps, sizes, 1, cycle));
  cycle.Close();
  algorithms.insert_range(model.algorithms);
  return {};
}

}  // namespace granary
