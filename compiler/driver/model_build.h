// One model on its way from a plan to its five files. The caller runs the jobs, alone or beside
// those of other models. Unless it embeds the weights, a build does not keep the model's file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/driver/build_summary.h"
#include "compiler/driver/output_folder.h"
#include "compiler/driver/source.h"
#include "compiler/fusion/kernel_work.h"
#include "compiler/link/link_io.h"
#include "compiler/plan/plan_model.h"
#include "scheduler/job.h"
#include "support/input_files.h"

namespace granary {

// Runs the graph's passes, and plans what is left.
Result<PlannedModel> OptimizeAndPlan(ImportedModel imported, const ModelSource& source);

// Each step is taken once, in this order. Nothing appears in the folder before the last.
class ModelBuild {
 public:
  ModelBuild(const PlannedModel& model, const ModelSource& source, const ModelOutput& output);

  // Opens NAME.weights, so that a folder which cannot be written is found before any work.
  Status StartWeights();
  // May run on another thread until Commit. Leaves embedded weights to Commit, which packs them
  // once for all three files.
  Status FillWeights(const PlannedModel& model) const;
  const std::vector<Job>& kernel_jobs() const { return kernel_jobs_; }
  // Takes the outcome of each kernel's job, and returns the job that links them.
  Result<Job> Link(const std::vector<Outcome>& kernels);
  // Fails if one of `inputs`, from which the weights were read, has changed since the import.
  Status Commit(const Outcome& link, const InputFiles& inputs);

  int64_t embedded_bytes() const { return embedded_ ? link_.plan.weights_bytes : 0; }
  const BuildSummary& summary() const { return summary_; }

 private:
  // If the weights are embedded, the file is ready for them.
  Result<PendingFile*> StartLibrary(const std::string& name, std::string_view linked);

  LinkInput link_;
  std::vector<Job> kernel_jobs_;
  std::vector<KernelWork> kernel_work_;
  OutputFolder outputs_;
  PendingFile* weights_ = nullptr;  // In `outputs_`.
  BuildSummary summary_;
  std::optional<PlannedModel> embedded_;
};

}  // namespace granary
