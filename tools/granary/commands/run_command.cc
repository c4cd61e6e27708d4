#include "tools/granary/commands/run_command.h"

#include <algorithm>

#include "compiler/driver/source.h"
#include "support/file.h"
#include "support/median.h"
#include "support/output_guard.h"
#include "tools/granary/commands/profile.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/data_set.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

Result<std::string> OnlyModelIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& path : GRANARY_TRY(ListFolder(folder))) {
    if (path.extension() == ".weights") names.push_back(path.stem().string());
  }
  if (names.empty()) return Fail("{}: there is no compiled model here", folder.string());
  if (names.size() > 1)
    return Fail("{}: choose one of {} with --name", folder.string(), Join(names, ", "));
  return names.front();
}

}  // namespace

Status RunModel(const RunOptions& options) {
  const std::string name =
      options.name.empty() ? GRANARY_TRY(OnlyModelIn(options.folder)) : options.name;
  for (const std::filesystem::path& path : ModelOutput{name, options.folder}.Paths())
    NoteInput(path);
  for (const std::filesystem::path& path : options.libraries) NoteInput(path);
  GRANARY_TRY(OpenLibraries(options.libraries));
  LoadedModel model = GRANARY_TRY(LoadedModel::Load(options.folder, name, options.threads));
  const TensorFiles inputs = GRANARY_TRY(ReadTensors(options.inputs, "input", model.Inputs()));
  const std::vector<TensorData> outputs =
      GRANARY_TRY(WithContext(options.inputs.string(), model.Run(inputs.tensors)));
  const std::string extension =
      inputs.paths.empty() ? ".pb" : inputs.paths.front().extension().string();
  GRANARY_TRY(WriteOutputs(options.outputs, extension, model.Outputs(), outputs));

  if (options.profiles) {
    GRANARY_TRY(PrintResult(GRANARY_TRY(Profile(model, inputs.tensors, std::max(options.repeats, 1),
                                                options.folder / (name + ".json")))));
  }
  if (options.repeats == 0) return {};
  return PrintResult(Format("median_ms={:.6f}\n",
                            Median(GRANARY_TRY(model.Time(inputs.tensors, options.repeats)))));
}

}  // namespace granary
