#include "compiler/driver/model_build.h"

#include <utility>
#include <variant>

#include "compiler/driver/jobs.h"
#include "compiler/driver/manifest.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/plan/fingerprint.h"
#include "compiler/weights/write_weights.h"
#include "support/digest.h"

namespace granary {
namespace {

// Prints the options as flags, for the build log. A short digest stands for each bound value.
std::string PrintOptions(const ModelSource& source) {
  std::vector<std::string> flags;
  for (const auto& [name, extent] : source.dims)
    flags.push_back(Format("--dim {}={}", name, extent));
  for (const auto& [name, value] : source.bound)
    flags.push_back(Format("--bind {}={:.8}", name, Sha256(value.bytes.view).Hex()));
  for (const auto& [op, symbol] : source.externs)
    flags.push_back(Format("--extern {}={}", op, symbol));
  for (const auto& [inputs, outputs] : source.ports.state)
    flags.push_back(Format("--state {}={}", inputs, outputs));
  for (const std::string& output : source.ports.last_position)
    flags.push_back("--last-position " + output);
  if (const Precision precision = source.variants.precision; precision != Precision::kF32)
    flags.push_back(Format("--precision {}", Name(precision)));
  return Join(flags, " ");
}

std::set<RecordKey> AppliedRecords(const PlannedModel& model, const TuningRecords& records) {
  std::set<RecordKey> applied;
  for (const PlannedKernel& kernel : model.kernels) {
    const auto found =
        records.find(RecordKey::Of(kernel.encoding, kernel.target, kernel.variant.precision));
    // A record without choices says that the rules' schedule is the best.
    if (found != records.end() && found->second.choices.empty() == kernel.variant.tuning.empty())
      applied.insert(found->first);
  }
  for (const auto& [key, choice] : model.algorithms) {
    if (IsRecorded(key, choice, records)) applied.insert(key);
  }
  return applied;
}

void RecordOutcome(const Outcome& outcome, TaskRecord& task) {
  task.source = outcome.source;
  task.seconds = outcome.seconds;
  task.bytes = std::ssize(outcome.result);
  task.runs = outcome.runs;
}

}  // namespace

Result<PipelineState> RunPasses(ImportedModel imported, const ModelSource& source,
                                const PassControls& controls) {
  const PipelineOptions options{source.target, std::move(imported.output_names), source.variants,
                                std::move(imported.state)};
  return imported.files.IfUnchanged(WithContext(
      source.path.string(), RunPipeline(std::move(imported.function), options, controls)));
}

Result<PlannedModel> OptimizeAndPlan(ImportedModel imported, const ModelSource& source,
                                     Timeline* timeline) {
  ModelMetadata metadata = std::move(imported.metadata);
  PipelineState state = GRANARY_TRY(RunPasses(std::move(imported), source, {.timeline = timeline}));
  PlannedModel model = std::get<PlannedModel>(std::move(state.ir));
  model.metadata = std::move(metadata);
  return model;
}

ModelBuild::ModelBuild(const PlannedModel& model, const ModelSource& source,
                       const ModelOutput& output)
    : link_{output.name,          source.target,
            model.plan,           {},
            FingerprintOf(model), output.embeds_weights,
            model.fallbacks,      model.metadata.dimension_labels},
      metadata_(model.metadata),
      kernel_jobs_(KernelJobs(source, model.kernels, kKernelStages)),
      outputs_(output.folder),
      summary_{{},
               {{.start = LogTimeNow(),
                 .model = NameInReports(source.path, output.name),
                 .target = std::string(source.target.name),
                 .options = PrintOptions(source),
                 .build_id = source.build_id}}} {
  if (output.embeds_weights) embedded_ = model;
  if (source.variants.records)
    summary_.applied_records = AppliedRecords(model, *source.variants.records);
  for (size_t i = 0; i < model.kernels.size(); ++i) {
    const PlannedKernel& kernel = model.kernels[i];
    kernel_work_.push_back(WorkOf(kernel.function));
    const bool is_on_host = kernel.target.name != source.target.name;
    summary_.record.tasks.push_back(
        {.key = Sha256(kernel_jobs_[i].request),
         .input = kernel.encoding,
         .variant = Print(kernel.variant),
         .host_target = std::string(is_on_host ? kernel.target.name : "")});
  }
  std::vector<const Plan::Step*> calls = model.plan.Calls();
  for (const Plan& fallback : model.fallbacks) calls.append_range(fallback.Calls());
  summary_.counts.calls = calls.size();
  for (const Plan::Step* call : calls)
    summary_.record.tasks[call->kernel].origins.push_back(call->origin);
}

Status ModelBuild::StartWeights() {
  weights_ = GRANARY_TRY(outputs_.Start(FileName(OutputKind::kWeights, link_.name)));
  return {};
}

Status ModelBuild::FillWeights(const PlannedModel& model) const {
  if (embedded_) return {};
  return WriteWeights(model.weights, model.plan.weights_bytes, link_.weights_fingerprint,
                      {weights_});
}

Result<Job> ModelBuild::Link(const std::vector<Outcome>& kernels) {
  for (size_t i = 0; i < kernels.size(); ++i) {
    link_.kernels.push_back(GRANARY_TRY(DecodeKernelObject(kernels[i].result)));
    summary_.counts.distinct.Add(kernels[i].source);
    RecordOutcome(kernels[i], summary_.record.tasks[i]);
  }
  Job job = LinkJob(link_, summary_.record.build_id);
  summary_.record.tasks.push_back({.kind = TaskRecord::Kind::kLink, .key = Sha256(job.request)});
  return job;
}

Status ModelBuild::Commit(const Outcome& link, const InputFiles& inputs) {
  const LinkedModel linked = GRANARY_TRY(DecodeLinkedModel(link.result));
  GRANARY_TRY(Write(OutputKind::kHeader, linked.header));
  PendingFile* archive = GRANARY_TRY(Write(OutputKind::kStaticLibrary, linked.static_library));
  PendingFile* shared = GRANARY_TRY(Write(OutputKind::kSharedLibrary, linked.shared_library));
  if (embedded_)
    GRANARY_TRY(WriteWeights(embedded_->weights, embedded_->plan.weights_bytes,
                             link_.weights_fingerprint, {weights_, archive, shared}));
  GRANARY_TRY(Write(OutputKind::kManifest, Manifest(link_, metadata_, kernel_jobs_, kernel_work_)));

  TaskRecord& task = summary_.record.tasks.back();
  RecordOutcome(link, task);
  link_.kernels.clear();
  if (link.source != Source::kLocalHit && link.source != Source::kShared)
    task.input = Encode(link_);
  GRANARY_TRY(inputs.CheckUnchanged());
  return outputs_.Commit(link_.name);
}

Result<PendingFile*> ModelBuild::Write(OutputKind kind, std::string_view bytes) {
  return outputs_.Add(FileName(kind, link_.name), bytes);
}

}  // namespace granary
