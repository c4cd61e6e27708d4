#include "compiler/driver/model_build.h"

#include <utility>

#include "compiler/driver/jobs.h"
#include "compiler/driver/manifest.h"
#include "compiler/graph/optimize.h"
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

}  // namespace

Result<PlannedModel> OptimizeAndPlan(ImportedModel imported, const ModelSource& source) {
  const Function graph = Optimize(std::move(imported.function));
  return WithContext(source.path.string(), PlanModel(graph, imported.output_names, source.target));
}

ModelBuild::ModelBuild(const PlannedModel& model, const ModelSource& source,
                       const std::string& name, const std::filesystem::path& folder)
    : build_id_(source.build_id),
      link_{name, source.target, model.plan, {}, Fingerprint(model)},
      kernel_jobs_(KernelJobs(source, model.kernels,
                              {TaskStage::kLower, TaskStage::kSchedule, TaskStage::kCodegen})),
      outputs_(folder),
      counts_{.total = model.plan.Calls().size()} {}

Result<PendingFile*> ModelBuild::StartWeights() {
  PendingFile* weights = GRANARY_TRY(outputs_.Start(link_.name + ".weights"));
  GRANARY_TRY(weights->Append(WeightsHeader(link_.weights_fingerprint, link_.plan.weights_bytes)));
  return weights;
}

Result<Job> ModelBuild::Link(const std::vector<Outcome>& kernels) {
  for (const Outcome& kernel : kernels) {
    link_.kernels.push_back(GRANARY_TRY(DecodeKernelObject(kernel.result)));
    counts_.AddDistinct(kernel);
  }
  return LinkJob(link_, build_id_);
}

Status ModelBuild::Commit(const Outcome& link) {
  const LinkedModel linked = GRANARY_TRY(DecodeLinkedModel(link.result));
  const std::string& name = link_.name;
  GRANARY_TRY(outputs_.Add(name + ".h", linked.header));
  GRANARY_TRY(outputs_.Add("lib" + name + ".a", linked.static_library));
  GRANARY_TRY(outputs_.Add("lib" + name + ".so", linked.shared_library));
  GRANARY_TRY(outputs_.Add(name + ".json", Manifest(link_, kernel_jobs_)));
  return outputs_.Commit();
}

}  // namespace granary
