#include "compiler/driver/compile.h"

#include <future>
#include <utility>

#include "compiler/driver/model_build.h"
#include "compiler/link/model_name.h"
#include "compiler/weights/write_weights.h"

namespace granary {

Result<KernelCounts> Compile(const ModelSource& source, const std::string& name,
                             const std::filesystem::path& folder, Scheduler& scheduler) {
  GRANARY_TRY(CheckModelName(name));
  return Compile(GRANARY_TRY(ImportOnnx(source.path, source.dims, source.bound)), source, name,
                 folder, scheduler);
}

Result<KernelCounts> Compile(ImportedModel imported, const ModelSource& source,
                             const std::string& name, const std::filesystem::path& folder,
                             Scheduler& scheduler) {
  const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(std::move(imported), source));
  ModelBuild build(model, source, name, folder);

  // The weights are written while the kernels compile.
  PendingFile& weights = *GRANARY_TRY(build.StartWeights());
  std::future<Status> weights_written =
      std::async(std::launch::async, [&] { return WriteWeights(model, weights); });

  const std::string path = source.path.string();
  const std::vector<Outcome> kernels =
      GRANARY_TRY(WithContext(path, scheduler.Run(build.kernel_jobs())));
  const Job link = GRANARY_TRY(build.Link(kernels));
  const std::vector<Outcome> linked = GRANARY_TRY(WithContext(path, scheduler.Run({link})));

  GRANARY_TRY(weights_written.get());
  GRANARY_TRY(build.Commit(linked.front()));
  return build.counts();
}

}  // namespace granary
