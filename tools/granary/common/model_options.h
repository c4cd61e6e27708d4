// Holds the options of every command that compiles a model.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/driver/source.h"
#include "compiler/target/host.h"
#include "support/output_guard.h"
#include "tools/granary/common/batch_list.h"
#include "tools/granary/common/import_options.h"
#include "tools/granary/common/task_runner.h"
#include "tools/task/build_id.h"

namespace granary {

struct ModelOptions : ImportOptions {
  std::string target = "native";
  Precision precision = Precision::kF32;
  std::filesystem::path ptxas;
  std::optional<std::filesystem::path> records_file;
  std::shared_ptr<const TuningRecords> records;  // That file's records, once ReadFiles has run.
  TaskOptions tasks;

  // Reads the records, and notes the other files that the flags name as inputs, for OutputGuard.
  Status ReadFiles() {
    const ConnectionOptions& connection = tasks.remote.connection;
    for (const std::filesystem::path& path :
         {connection.authority, connection.certificate, connection.key})
      NoteInput(path);
    for (const std::filesystem::path& path : declared.paths) NoteInput(path);
    if (records_file)
      records = std::make_shared<TuningRecords>(GRANARY_TRY(ReadRecords(*records_file)));
    return {};
  }

  // Returns these options with the overrides of a batch's model.
  ModelOptions For(const ListedModel& model) const {
    ModelOptions options = *this;
    for (const auto& [name, extent] : model.dims) options.dims[name] = extent;
    for (const auto& [input, file] : model.bound_files) options.bound_files[input] = file;
    for (const auto& [op, symbol] : model.externs) options.externs[op] = symbol;
    for (const auto& [inputs, outputs] : model.ports.state) options.ports.state[inputs] = outputs;
    options.ports.last_position.insert_range(model.ports.last_position);
    options.precision = model.precision.value_or(precision);
    options.target = model.target.value_or(target);
    return options;
  }

  // Returns the task program, with ptxas if the target is a GPU.
  Result<TaskProgram> Programs() const {
    const bool is_gpu = GRANARY_TRY(ResolveTarget(target)).IsGpu();
    return FindPrograms(ptxas, is_gpu ? PtxasUse::kRequired : PtxasUse::kNone);
  }

  Result<ModelSource> SourceOf(const std::filesystem::path& model,
                               const TaskProgram& program) const {
    const Target resolved = GRANARY_TRY(ResolveTarget(target));
    return ModelSource{model,
                       dims,
                       GRANARY_TRY(ReadBoundInputs()),
                       resolved,
                       resolved.IsGpu() ? BuildIdOf(program) : BuildId(),
                       externs,
                       {precision, records, PrintWarning},
                       declared,
                       ports};
  }
};

// The further options of `compile` and `batch`.
struct BuildOptions : ModelOptions {
  std::filesystem::path folder;
  bool embeds_weights = false;
  std::filesystem::path report;  // This and `trace` are not written if empty.
  std::filesystem::path trace;
};

}  // namespace granary
