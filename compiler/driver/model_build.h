// Takes one model from its import to its output files. The caller runs the jobs, alone or together
// with those of other models, so both Compile and CompileBatch are built from this.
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

class Timeline;
struct PassControls;
struct PipelineState;

// Runs the selected passes on an imported model. It fails if a pass does, with the model's path in
// the message, or if the model's files have changed since the import.
Result<PipelineState> RunPasses(ImportedModel imported, const ModelSource& source,
                                const PassControls& controls);

// Runs every pass, in the same way. `timeline` gets a span for each, unless it is null.
Result<PlannedModel> OptimizeAndPlan(ImportedModel imported, const ModelSource& source,
                                     Timeline* timeline = nullptr);

// Call StartWeights, FillWeights, Link and Commit once each, in this order. No file appears in the
// output folder before Commit. The object keeps the model's files mapped only if it must embed the
// weights.
class ModelBuild {
 public:
  ModelBuild(const PlannedModel& model, const ModelSource& source, const ModelOutput& output);

  // Opens NAME.weights, so that a folder that cannot be written fails the build before any work.
  Status StartWeights();
  // Writes the weights. It may run on another thread, but must finish before Commit. If the weights
  // are embedded it does nothing, and Commit packs them once for all three files that hold them.
  Status FillWeights(const PlannedModel& model) const;
  const std::vector<Job>& kernel_jobs() const { return kernel_jobs_; }
  // Takes the outcome of each kernel's job, and returns the job that links them.
  Result<Job> Link(const std::vector<Outcome>& kernels);
  // Takes the outcome of the link job, and replaces the output files. Fails if one of `inputs`,
  // from which the weights were read, has changed since the import.
  Status Commit(const Outcome& link, const InputFiles& inputs);

  Phase CommitPhase() const { return embedded_ ? Phase::kWeights : Phase::kOther; }
  int64_t embedded_bytes() const { return embedded_ ? link_.plan.weights_bytes : 0; }
  const BuildSummary& summary() const { return summary_; }
  const std::optional<FileStamps>& output_stamps() const { return outputs_.stamps(); }

 private:
  // Starts an output file with `bytes`. Embedded weights are then appended to a library's.
  Result<PendingFile*> Write(OutputKind kind, std::string_view bytes);

  LinkInput link_;
  ModelMetadata metadata_;
  std::vector<Job> kernel_jobs_;
  std::vector<KernelWork> kernel_work_;
  OutputFolder outputs_;
  PendingFile* weights_ = nullptr;  // Owned by `outputs_`.
  BuildSummary summary_;
  std::optional<PlannedModel> embedded_;
};

}  // namespace granary
