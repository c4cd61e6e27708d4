#include "tools/granary/verify_command.h"

#include <algorithm>

#include "compiler/driver/compile.h"
#include "support/file.h"
#include "support/temporary_folder.h"
#include "tools/granary/data_set.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

// These return the largest error.
Result<double> VerifyDataSet(LoadedModel& model, const std::filesystem::path& folder,
                             double tolerance) {
  const TensorFiles inputs = GRANARY_TRY(ReadTensors(folder, "input", model.Inputs()));
  const TensorFiles expected = GRANARY_TRY(ReadTensors(folder, "output", model.Outputs()));
  const std::vector<TensorData> outputs =
      GRANARY_TRY(WithContext(folder.string(), model.Run(inputs.tensors)));
  double largest = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result<double> error = Compare(outputs[i], expected.tensors[i], tolerance);
    largest = std::max(largest, GRANARY_TRY(WithContext(expected.paths[i].string(), error)));
  }
  return largest;
}

Result<double> VerifyCase(const VerifyOptions& options, const std::filesystem::path& folder,
                          Scheduler& scheduler) {
  std::vector<std::filesystem::path> data_sets = GRANARY_TRY(ListFolder(folder));
  std::filesystem::path path = folder / "model.onnx";
  if (!std::ranges::contains(data_sets, path) &&
      std::ranges::contains(data_sets, folder / "model.onnxtxt")) {
    path = folder / "model.onnxtxt";
  }
  std::erase_if(data_sets, [](const std::filesystem::path& entry) {
    return !entry.filename().string().starts_with("test_data_set_");
  });
  if (data_sets.empty()) return Fail("{}: there is no test_data_set_0", folder.string());

  const TemporaryFolder compiled = GRANARY_TRY(TemporaryFolder::Create());
  GRANARY_TRY(Compile(GRANARY_TRY(options.SourceOf(path)), "model", compiled.path(), scheduler));
  LoadedModel model = GRANARY_TRY(
      WithContext(path.string(), LoadedModel::Load(compiled.path(), "model", options.tasks.jobs)));
  double largest = 0;
  for (const std::filesystem::path& data_set : data_sets) {
    largest = std::max(largest, GRANARY_TRY(VerifyDataSet(model, data_set, options.tolerance)));
  }
  return largest;
}

}  // namespace

Status RunVerify(const VerifyOptions& options) {
  TaskRunner runner(options.tasks);
  size_t failed = 0;
  for (const std::filesystem::path& folder : options.cases) {
    const Result<double> error = VerifyCase(options, folder, runner.scheduler());
    if (error) {
      GRANARY_TRY(PrintResult(
          Format("{}: ok, within {:.1e} of the largest output\n", folder.string(), *error)));
    } else if (options.cases.size() == 1) {
      return std::unexpected(error.error());
    } else {
      PrintError(error.error().message);
      ++failed;
    }
  }
  if (failed > 0) return Fail("{} of {} cases failed", failed, options.cases.size());
  return {};
}

}  // namespace granary
