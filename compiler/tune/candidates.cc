#include "compiler/tune/candidates.h"

#include "compiler/driver/jobs.h"
#include "compiler/tune/measure/harness.h"

namespace granary {

Result<std::vector<Result<Contestant>>> ContestantBuilder::Build(
    const TunableKernel& kernel, std::span<const Variant> variants) const {
  std::vector<Job> jobs;
  for (const Variant& variant : variants)
    jobs.push_back(KernelJob(kernel.planned, variant, build_id));
  const auto outcomes = GRANARY_TRY(scheduler.RunEach(jobs, [](size_t, size_t) {}));

  std::vector<Result<Contestant>> contestants(variants.size());
  std::vector<size_t> compiled;
  std::vector<std::string> links;
  for (size_t i = 0; i < variants.size(); ++i) {
    const Result<KernelObject> object =
        outcomes[i].and_then([](const Outcome& each) { return DecodeKernelObject(each.result); });
    if (!object) {
      contestants[i] = std::unexpected(object.error());
      continue;
    }
    compiled.push_back(i);
    const LinkInput harness =
        HarnessOf(*object, kernel.workload.uses.front(), kernel.planned.target);
    links.push_back(LinkJob(harness, build_id).request);
  }

  const std::vector<std::string_view> requests(links.begin(), links.end());
  linker.Run(requests, [&](size_t link, const Result<TaskOutput>& output) {
    const size_t i = compiled[link];
    contestants[i] =
        output.and_then([](const TaskOutput& linked) { return DecodeLinkedModel(linked.bytes); })
            .transform([&](LinkedModel model) {
              return Contestant{std::move(model.shared_library), variants[i].panel_widths};
            });
    return Executor::Next::kContinue;
  });
  return contestants;
}

}  // namespace granary
