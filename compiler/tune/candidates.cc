#include "compiler/tune/candidates.h"

#include <ranges>
#include <utility>

#include "compiler/driver/jobs.h"
#include "compiler/link/link_io.h"
#include "ir/graph/canonical.h"
#include "scheduler/scheduler.h"

namespace granary {
namespace {

// Returns the input that links `kernel` into a harness, as CompiledVariant describes one.
LinkInput HarnessOf(KernelObject kernel, const KernelUse& use, const Target& target) {
  Plan plan;
  Plan::Step call{.action = Plan::Action::kCall, .origin = "the kernel"};
  for (int64_t i = 0; i < std::ssize(use.parameters); ++i) {
    plan.inputs.push_back({Format("input{}", i), DType::kU8, {Expr::Variable(Format("n{}", i))}});
    call.arguments.push_back({Plan::Space::kInput, i});
  }
  call.arguments.push_back({Plan::Space::kOutput, 0});
  for (size_t i = 0; i < use.variables.size(); ++i) call.values.push_back(NumberedVariable(i));

  const Expr result_bytes = Expr::Variable("result_bytes");
  plan.outputs.push_back({"result", DType::kU8, {result_bytes}});
  Shape sizes{result_bytes};
  sizes.append_range(call.values);
  for (const auto& [i, size] : std::views::enumerate(sizes))
    plan.inputs.push_back({Format("size{}", i), DType::kU8, {0, size}});
  plan.steps.push_back(std::move(call));
  return {std::string(kHarnessName), target, std::move(plan), {std::move(kernel)}};
}

}  // namespace

Result<std::vector<Result<CompiledVariant>>> CandidateBuilder::Build(
    const TunableKernel& kernel, std::span<const Variant> variants) const {
  std::vector<Job> jobs;
  for (const Variant& variant : variants)
    jobs.push_back(KernelJob(kernel.planned, variant, build_id));
  const auto outcomes = GRANARY_TRY(scheduler.RunEach(jobs, [](size_t, size_t) {}));

  std::vector<Result<CompiledVariant>> built(variants.size());
  std::vector<size_t> linked_variants;
  std::vector<Job> links;
  for (size_t i = 0; i < variants.size(); ++i) {
    const Result<KernelObject> object =
        outcomes[i].and_then([](const Outcome& each) { return DecodeKernelObject(each.result); });
    if (!object) {
      built[i] = std::unexpected(object.error());
      continue;
    }
    linked_variants.push_back(i);
    const LinkInput harness =
        HarnessOf(*object, kernel.workload.uses.front(), kernel.planned.target);
    links.push_back(LinkJob(harness, build_id));
  }

  const auto linked = GRANARY_TRY(Scheduler({.pool = &linker}).RunEach(links));
  for (size_t link = 0; link < links.size(); ++link) {
    const size_t i = linked_variants[link];
    built[i] = linked[link]
                   .and_then([](const Outcome& each) { return DecodeLinkedModel(each.result); })
                   .transform([&](LinkedModel model) {
                     return CompiledVariant{std::move(model.shared_library), variants[i].panels};
                   });
  }
  GRANARY_TRY(scheduler.Flush());
  return built;
}

}  // namespace granary
