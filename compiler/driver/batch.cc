#include "compiler/driver/batch.h"

#include <memory>
#include <utility>
#include <vector>

#include "compiler/driver/kernel_spool.h"
#include "compiler/driver/model_build.h"
#include "compiler/link/model_name.h"

namespace granary {
namespace {

// A wave's plans, objects and libraries are in memory together, and grow with its calls.
constexpr size_t kMaxWaveCalls = 4096;
// A model whose weights are to be embedded stays mapped until its wave ends.
constexpr int64_t kMaxWaveEmbeddedBytes = int64_t{256} << 20;

// A model of the current wave.
struct Member {
  std::string path;
  InputFiles inputs;
  std::unique_ptr<ModelBuild> build;
  Status status;  // The first failure, after which the model is skipped.

  void KeepFirstFailure(Status step) {
    if (status) status = WithContext(path, std::move(step));
  }
};

using Wave = std::vector<Member>;

// Plans a model and writes its weights straight away, so that only one model is mapped at a time.
Status Prepare(const BatchModel& listed, Member& member, Timeline& timeline) {
  const ModelSource source = GRANARY_TRY(listed.read_source());
  member.path = source.path.string();
  GRANARY_TRY(WithContext(member.path, CheckModelName(listed.output.name)));
  ImportedModel imported = GRANARY_TRY(source.Import());
  member.inputs = imported.files;
  const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(std::move(imported), source, &timeline));
  member.build = std::make_unique<ModelBuild>(model, source, listed.output);
  GRANARY_TRY(member.build->StartWeights());
  return member.build->FillWeights(model);
}

class Batch {
 public:
  Batch(std::span<const BatchModel> models, KernelSpool spool, Scheduler& scheduler,
        const BatchCallbacks& callbacks)
      : models_(models), spool_(std::move(spool)), scheduler_(scheduler), callbacks_(callbacks) {}

  Result<KernelCounts> Run() {
    while (ended_ < models_.size()) {
      callbacks_.progress(ended_, models_.size());
      Wave wave = PrepareWave();
      GRANARY_TRY(ObtainKernels(wave));
      GRANARY_TRY(LinkAndCommit(wave));
      for (const Member& member : wave)
        callbacks_.ended(ended_++,
                         member.status.transform([&] { return member.build->summary(); }));
    }
    callbacks_.progress(ended_, models_.size());
    return totals_;
  }

 private:
  Wave PrepareWave() {
    Timeline& timeline = scheduler_.timeline();
    Wave wave;
    size_t calls = 0;
    int64_t embedded_bytes = 0;
    for (const BatchModel& listed : models_.subspan(ended_)) {
      Member& member = wave.emplace_back();
      member.status = timeline.Measure("driver", "prepare " + listed.output.name,
                                       [&] { return Prepare(listed, member, timeline); });
      if (member.status) calls += member.build->summary().counts.calls;
      if (member.status) embedded_bytes += member.build->embedded_bytes();
      if (wave.size() == kMaxWaveModels || calls >= kMaxWaveCalls ||
          embedded_bytes >= kMaxWaveEmbeddedBytes)
        break;
    }
    totals_.calls += calls;
    return wave;
  }

  // Adds to the spool each kernel that this wave needs and that is not there yet.
  Status ObtainKernels(Wave& wave) {
    std::vector<Job> jobs;
    std::vector<Member*> owners;
    for (Member& member : wave) {
      if (!member.status) continue;
      for (const Job& job : member.build->kernel_jobs()) {
        if (spool_.Has(Sha256(job.request))) continue;
        jobs.push_back(job);
        owners.push_back(&member);
      }
    }
    const auto kernels = GRANARY_TRY(scheduler_.RunEach(jobs, [&](size_t done, size_t total) {
      callbacks_.progress(ended_ + (wave.size() * done / (total + 1)), models_.size());
    }));
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (!kernels[i]) {
        owners[i]->KeepFirstFailure(std::unexpected(kernels[i].error()));
      } else if (const Digest key = Sha256(jobs[i].request); !spool_.Has(key)) {
        GRANARY_TRY(spool_.Add(key, *kernels[i]));
        totals_.AddDistinct(*kernels[i]);
      }
    }
    return {};
  }

  Status LinkAndCommit(Wave& wave) {
    std::vector<Job> jobs;
    std::vector<Member*> owners;
    for (Member& member : wave) {
      if (!member.status) continue;
      member.KeepFirstFailure(AddLinkJob(*member.build, jobs));
      if (member.status) owners.push_back(&member);
    }
    const auto links = GRANARY_TRY(scheduler_.RunEach(jobs));
    for (size_t i = 0; i < jobs.size(); ++i) {
      owners[i]->KeepFirstFailure(links[i].and_then(
          [&](const Outcome& link) { return owners[i]->build->Commit(link, owners[i]->inputs); }));
    }
    return {};
  }

  Status AddLinkJob(ModelBuild& build, std::vector<Job>& jobs) {
    std::vector<Outcome> kernels;
    kernels.reserve(build.kernel_jobs().size());
    for (const Job& job : build.kernel_jobs())
      kernels.push_back(GRANARY_TRY(spool_.Take(Sha256(job.request))));
    jobs.push_back(GRANARY_TRY(build.Link(kernels)));
    return {};
  }

  std::span<const BatchModel> models_;
  KernelSpool spool_;
  Scheduler& scheduler_;
  const BatchCallbacks& callbacks_;
  size_t ended_ = 0;
  KernelCounts totals_;
};

}  // namespace

Result<KernelCounts> CompileBatch(std::span<const BatchModel> models,
                                  const std::filesystem::path& folder, Scheduler& scheduler,
                                  const BatchCallbacks& callbacks) {
  KernelSpool spool = GRANARY_TRY(KernelSpool::Create(folder));
  return Batch(models, std::move(spool), scheduler, callbacks).Run();
}

}  // namespace granary
