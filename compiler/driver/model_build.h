// One model on its way from a plan to its five files. The caller runs the jobs, alone or beside
// those of other models. Unless it embeds the weights, a build does not keep the model's file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/driver/build_summary.h"
#include "compiler/driver/output_folder.h"
#include "compiler/driver/source.h"
#include "compiler/graph/kernel_work.h"
#include "compiler/graph/plan_model.h"
#include "compiler/link/link_io.h"
#include "scheduler/job.h"

namespace granary {

// Runs the graph's passes, and plans what is left.
Result<PlannedModel> OptimizeAndPlan(ImportedModel imported, const ModelSource& source);

// Each step is taken once, in this order. Nothing appears in the folder before the last.
class ModelBuild {
 public:
  ModelBuild(const PlannedModel& model, const ModelSource& source, const ModelOutput& output);

  // NAME.weights, ready for WriteWeights. It lives as long as the build.
  Result<PendingFile*> StartWeights();
  const std::vector<Job>& kernel_jobs() const { return kernel_jobs_; }
  // Takes the outcome of each kernel's job, and returns the job that links them.
  Result<Job> Link(const std::vector<Outcome>& kernels);
  // The weights must be complete by now.
  Status Commit(const Outcome& link);

  int64_t embedded_bytes() const { return embedded_ ? link_.plan.weights_bytes : 0; }
  const BuildSummary& summary() const { return summary_; }

 private:
  Status AddLibrary(const std::string& name, std::string_view linked);

  LinkInput link_;
  std::vector<Job> kernel_jobs_;
  std::vector<KernelWork> kernel_work_;
  OutputFolder outputs_;
  BuildSummary summary_;
  std::optional<PlannedModel> embedded_;
};

}  // namespace granary
