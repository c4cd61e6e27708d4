#include "compiler/link/link.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "compiler/link/embedded.h"
#include "compiler/link/header.h"
#include "compiler/link/libraries.h"
#include "compiler/link/model_name.h"
#include "compiler/link/model_object.h"
#include "compiler/link/runtime_plan.h"
#include "compiler/link/table_image.h"
#include "compiler/link/weights_object.h"
#include "runtime/model_table.h"

namespace granary {
namespace {

using Action = Plan::Action;

// Whether the step's arguments are on the side, host or device, where the step needs them.
bool CanReachArguments(const Plan::Step& step, const LinkInput& input) {
  const bool has_gpu = input.target.IsGpu();
  const bool is_call = step.action == Action::kCall;
  const bool is_launch = is_call && input.kernels[step.kernel].IsForGpu();
  // These steps access a scalar in host memory without waiting for a GPU's pending copies, so with
  // a GPU their scalars must be on the device.
  const bool is_control =
      step.action == Action::kBind || step.action == Action::kDraw || !step.bodies.empty();
  return (has_gpu || !is_launch) &&
         std::ranges::all_of(step.arguments, [&](const Plan::Location& location) {
           if (IsConstant(location.space)) return true;
           const bool is_on_device = IsDeviceOnly(location.space, has_gpu);
           if (is_call || step.action == Action::kExtern || step.action == Action::kJournal)
             return is_on_device == is_launch;
           if (is_control) return is_on_device == has_gpu;
           return has_gpu || !is_on_device;
         });
}

Status CheckSteps(const Plan::Steps& steps, const LinkInput& input) {
  for (const Plan::Step& step : steps) {
    if (step.action == Action::kCall && step.kernel >= input.kernels.size())
      return Fail("{}: there is no kernel {}", step.origin, step.kernel);
    if (!CanReachArguments(step, input))
      return Fail("{}: an argument is on the wrong device", step.origin);
    for (const Plan::Steps& body : step.bodies) GRANARY_TRY(CheckSteps(body, input));
  }
  return {};
}

// The runtime trusts its table, so this refuses any input that would make a bad one.
Status CheckInput(const LinkInput& input) {
  const Plan& plan = input.plan;
  GRANARY_TRY(CheckModelName(input.name));
  GRANARY_TRY(Verify(plan));
  for (const KernelObject& kernel : input.kernels) {
    GRANARY_TRY(CheckMemorySize("scratch", kernel.scratch_bytes.AsInteger().value_or(0)));
    GRANARY_TRY(
        CheckMemorySize("thread scratch", kernel.thread_scratch_bytes.AsInteger().value_or(0)));
  }
  for (const Plan::Extern& call : plan.externs)
    GRANARY_TRY(CheckExternSymbol(call.symbol, input.name));
  GRANARY_TRY(CheckSteps(plan.setup_steps, input));
  GRANARY_TRY(CheckSteps(plan.steps, input));
  if (input.embeds_weights && plan.weights_bytes > kMaxEmbeddedBytes) {
    return Fail("the weights have {} bytes, and at most {} can be embedded", plan.weights_bytes,
                kMaxEmbeddedBytes);
  }
  return {};
}

// Returns the table of the target's first level, whose fallbacks are those of the others.
Result<TableImage> MakeTables(LinkInput input) {
  const std::vector<Target> levels = LevelsOf(input.target);
  std::vector<Plan> plans = std::exchange(input.fallbacks, {});
  plans.insert(plans.begin(), std::move(input.plan));
  if (plans.size() != levels.size())
    return Fail("{} needs {} plans, not {}", input.target.name, levels.size(), plans.size());
  TableImage tables;
  for (size_t level = levels.size(); level-- > 0;) {
    input.target = levels[level];
    input.plan = std::move(plans[level]);
    GRANARY_TRY(CheckInput(input));
    TableImage table = MakeTableImage(input, GRANARY_TRY(MakeRuntimePlan(input)));
    if (!tables.bytes.empty()) AddFallback(table, tables);
    tables = std::move(table);
  }
  return tables;
}

Result<std::string> ArchiveWith(std::vector<NamedObject> objects, std::string_view weights) {
  objects.push_back({"weights.o", weights});
  return MakeStaticLibrary(objects);
}

}  // namespace

Result<LinkedModel> Link(const LinkInput& input) {
  TableImage table = GRANARY_TRY(MakeTables(input));
  if (input.embeds_weights)
    table.pointers[offsetof(runtime::ModelTable, embedded_weights)] = WeightsSymbol(input);
  const std::string model_object =
      MakeModelObject(table, CPrefix(input.name), HostOf(input.target));
  const SystemFiles system = SystemFilesFor(input.target.architecture);

  std::vector<NamedObject> objects = {{"model.o", model_object},
                                      {"runtime.o", system.runtime_object}};
  std::set<std::string_view> symbols;
  for (const KernelObject& kernel : input.kernels) {
    if (kernel.IsForGpu() || !symbols.insert(kernel.symbol).second) continue;
    objects.push_back({Format("kernel{}.o", symbols.size()), kernel.object});
  }

  LinkedModel model = {.header = MakeHeader(input)};
  const std::string soname = Format("lib{}.so", input.name);
  const Undefined undefined =
      input.plan.externs.empty() ? Undefined::kRefused : Undefined::kAllowed;
  if (input.embeds_weights) {
    const std::string archive = GRANARY_TRY(ArchiveWith(objects, MakeNobitsWeightsObject(input)));
    model.shared_library = GRANARY_TRY(
        MakeSharedLibrary(soname, archive, system.library_stubs, undefined, kWeightsLinkerScript));
    ReserveWeightsInSharedLibrary(model.shared_library);
    model.static_library = GRANARY_TRY(ArchiveWith(objects, MakeTruncatedWeightsObject(input)));
    ReserveWeightsInStaticLibrary(model.static_library, input);
  } else {
    model.static_library = GRANARY_TRY(MakeStaticLibrary(objects));
    model.shared_library = GRANARY_TRY(
        MakeSharedLibrary(soname, model.static_library, system.library_stubs, undefined));
  }
  return model;
}

}  // namespace granary
