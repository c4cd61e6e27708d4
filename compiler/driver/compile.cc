#include "compiler/driver/compile.h"

#include <future>
#include <utility>

#include "compiler/driver/jobs.h"
#include "compiler/driver/manifest.h"
#include "compiler/driver/output_folder.h"
#include "compiler/graph/optimize.h"
#include "compiler/link/model_name.h"
#include "compiler/weights/write_weights.h"
#include "support/digest.h"
#include "support/fields.h"

namespace granary {
namespace {

// Covers which kernels run and what they find where, but neither the weights' values nor the
// compiler's build: a library takes any weights that were laid out for it.
WeightsFingerprint Fingerprint(const PlannedModel& model) {
  const std::string kernels = Join(model.kernels, "", [](const PlannedKernel& kernel) {
    return kernel.encoding + Print(kernel.variant);
  });
  const std::string calls = Join(model.plan.Calls(), ",", &Plan::Step::kernel);
  return Sha256(EncodeFields({Describe(model.weights), kernels, calls})).bytes;
}

KernelCounts Count(const Plan& plan, const std::vector<Outcome>& outcomes) {
  KernelCounts counts{.total = plan.Calls().size(), .unique = outcomes.size()};
  for (const Outcome& outcome : outcomes) {
    const Source source = outcome.source;
    counts.local_hits += source == Source::kLocalHit;
    counts.remote_hits += source == Source::kRemoteHit;
    counts.compiled_locally += source == Source::kCompiledLocally;
    counts.compiled_remotely += source == Source::kCompiledRemotely;
    if (source == Source::kLocalHit || source == Source::kRemoteHit)
      counts.seconds_saved += outcome.seconds;
  }
  return counts;
}

}  // namespace

Result<KernelCounts> Compile(const ModelSource& source, const std::string& name,
                             const std::filesystem::path& folder, Scheduler& scheduler) {
  GRANARY_TRY(CheckModelName(name));
  return Compile(GRANARY_TRY(ImportOnnx(source.path, source.dims, source.bound)), source, name,
                 folder, scheduler);
}

Result<KernelCounts> Compile(ImportedModel imported, const ModelSource& source,
                             const std::string& name, const std::filesystem::path& folder,
                             Scheduler& scheduler) {
  const std::string path = source.path.string();
  const Function graph = Optimize(std::move(imported.function));
  const PlannedModel model =
      GRANARY_TRY(WithContext(path, PlanModel(graph, imported.output_names, source.target)));
  LinkInput link{name, source.target, model.plan, {}, Fingerprint(model)};

  // The weights are written while the kernels compile.
  OutputFolder outputs(folder);
  PendingFile& weights = *GRANARY_TRY(outputs.Start(name + ".weights"));
  GRANARY_TRY(weights.Append(WeightsHeader(link.weights_fingerprint, model.plan.weights_bytes)));
  std::future<Status> weights_written =
      std::async(std::launch::async, [&] { return WriteWeights(model, weights); });

  const std::vector<Job> jobs = KernelJobs(
      source, model.kernels, {TaskStage::kLower, TaskStage::kSchedule, TaskStage::kCodegen});
  const std::vector<Outcome> kernels = GRANARY_TRY(WithContext(path, scheduler.Run(jobs)));
  for (const Outcome& kernel : kernels)
    link.kernels.push_back(GRANARY_TRY(DecodeKernelObject(kernel.result)));

  const std::vector<Outcome> links =
      GRANARY_TRY(WithContext(path, scheduler.Run({LinkJob(source, link)})));
  const LinkedModel linked = GRANARY_TRY(DecodeLinkedModel(links.front().result));

  GRANARY_TRY(outputs.Add(name + ".h", linked.header));
  GRANARY_TRY(outputs.Add("lib" + name + ".a", linked.static_library));
  GRANARY_TRY(outputs.Add("lib" + name + ".so", linked.shared_library));
  GRANARY_TRY(outputs.Add(name + ".json", Manifest(link, jobs)));
  GRANARY_TRY(weights_written.get());
  GRANARY_TRY(outputs.Commit());
  return Count(model.plan, kernels);
}

}  // namespace granary
