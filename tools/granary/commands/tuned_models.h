// Finds and plans the models that `granary tune` is given.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/driver/source.h"
#include "compiler/tune/workloads.h"
#include "tools/granary/commands/tune_command.h"

namespace granary {

// Returns the models that the arguments name, and those in their folders and manifests.
Result<std::vector<ListedModel>> ListTunedModels(const TuneOptions& options);

// Returns whether they are tuned for a GPU. Fails if only some are, since a run has one processor.
Result<bool> AreForGpu(const std::vector<ListedModel>& models, const TuneOptions& options);

// Returns the key of each kernel, in the order of the model's manifest.
std::vector<RecordKey> KeysOf(const PlannedModel& model);

struct TunedModel {
  ModelSource source;  // It has no records.
  std::vector<RecordKey> kernels;
  AlgorithmChoices algorithms;

  ModelSource SourceWith(const TuningRecords& records) const;
};

struct TunedModels {
  std::vector<TunedModel> models;
  Workloads workloads;
  TuningRecords algorithm_records;  // The records that decided which kernels these are.
  size_t failures = 0;              // Each has been reported.
};

// Plans each model, and adds its calls at each of the sizes. One model's failure is an error only
// if it is the only one. Fails if a size names a dimension that no model has.
Result<TunedModels> PlanTunedModels(const std::vector<ListedModel>& models,
                                    const TuneOptions& options, const TaskProgram& program);

// Plans the models again if `records` give them other algorithms, and returns whether they did.
Result<bool> FollowAlgorithms(const TuningRecords& records, const TuneOptions& options,
                              TunedModels& all);

// Drops the records that none of the models uses, of those for the models' targets. Fails, and
// drops none, if a model cannot be planned.
Status PruneRecords(const std::vector<ListedModel>& models, const TuneOptions& options);

}  // namespace granary
