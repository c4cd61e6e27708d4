#include "tools/granary/commands/verify_command.h"

#include <algorithm>

#include "compiler/driver/compile.h"
#include "compiler/onnx/file/input_names.h"
#include "compiler/weights/weights_file.h"
#include "support/file.h"
#include "support/temporary_folder.h"
#include "tools/granary/common/data_set.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

// A data set either leaves out the bound inputs, or holds them with the values that were bound.
Result<std::vector<TensorData>> ReadInputs(const ModelSource& source, const LoadedModel& model,
                                           const std::filesystem::path& folder) {
  std::vector<LoadedModel::Port> ports = model.Inputs();
  if (source.bound.empty() || !HasTensor(folder, "input", ports.size())) {
    return GRANARY_TRY(ReadTensors(folder, "input", ports)).tensors;
  }
  const std::vector<std::string> names = GRANARY_TRY(ReadInputNames(source.path));
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    const auto bound = source.bound.find(names[i]);
    if (bound == source.bound.end()) continue;
    ports.insert(ports.begin() + i, {names[i], bound->second.dtype, bound->second.shape});
  }
  const TensorFiles files = GRANARY_TRY(ReadTensors(folder, "input", ports));
  std::vector<TensorData> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto bound = source.bound.find(ports[i].name);
    if (bound == source.bound.end()) {
      inputs.push_back(files.tensors[i]);
    } else if (bound->second.bytes.view != files.tensors[i].bytes.view) {
      return Fail("{}: --bind gives input '{}' another value", files.paths[i].string(),
                  bound->first);
    }
  }
  return inputs;
}

Tolerance ToleranceOf(const VerifyOptions& options) {
  if (!options.rtol && !options.atol) return ScaledTolerance{options.tolerance};
  return ElementTolerance{options.rtol.value_or(1e-3), options.atol.value_or(1e-5)};
}

// These return the largest share of its tolerance that an element uses.
Result<double> VerifyDataSet(const ModelSource& source, LoadedModel& model,
                             const std::filesystem::path& folder, const Tolerance& tolerance) {
  const std::vector<TensorData> inputs = GRANARY_TRY(ReadInputs(source, model, folder));
  const TensorFiles expected = GRANARY_TRY(ReadTensors(folder, "output", model.Outputs()));
  const std::vector<TensorData> outputs =
      GRANARY_TRY(WithContext(folder.string(), model.Run(inputs)));
  double largest = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result<double> error = CompareElements(outputs[i], expected.tensors[i], tolerance);
    largest = std::max(largest, GRANARY_TRY(WithContext(expected.paths[i].string(), error)));
  }
  return largest;
}

Result<double> VerifyCompiled(const VerifyOptions& options, const std::filesystem::path& data_set) {
  LoadedModel model =
      GRANARY_TRY(LoadedModel::Load(options.compiled, options.name, options.tasks.jobs));
  GRANARY_TRY(VerifyWeightsFile(options.compiled / (options.name + ".weights")));
  return VerifyDataSet({}, model, data_set, ToleranceOf(options));
}

// The files are gone before the model runs, so interrupting an endless run leaves nothing behind.
Result<LoadedModel> CompileAndLoad(const ModelSource& source, int threads, Scheduler& scheduler) {
  const TemporaryFolder compiled = GRANARY_TRY(TemporaryFolder::Create());
  GRANARY_TRY(Compile(source, {"model", compiled.path()}, scheduler));
  return WithContext(source.path.string(), LoadedModel::Load(compiled.path(), "model", threads));
}

Result<double> VerifyCase(const VerifyOptions& options, const std::filesystem::path& folder,
                          const TaskProgram& program, Scheduler& scheduler) {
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

  const ModelSource source = GRANARY_TRY(options.SourceOf(path, program));
  LoadedModel model = GRANARY_TRY(CompileAndLoad(source, options.tasks.jobs, scheduler));
  double largest = 0;
  for (const std::filesystem::path& data_set : data_sets) {
    largest = std::max(largest,
                       GRANARY_TRY(VerifyDataSet(source, model, data_set, ToleranceOf(options))));
  }
  return largest;
}

}  // namespace

Status RunVerify(const VerifyOptions& options) {
  GRANARY_TRY(OpenLibraries(options.libraries));
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const auto runner = GRANARY_TRY(TaskRunner::Create(options.tasks, program));
  size_t failed = 0;
  for (const std::filesystem::path& folder : options.cases) {
    const Result<double> error = !options.compiled.empty()
                                     ? VerifyCompiled(options, folder)
                                     : VerifyCase(options, folder, program, runner->scheduler());
    if (error) {
      GRANARY_TRY(PrintResult(Format("{}: ok, with errors of up to {:.1f}% of the tolerance\n",
                                     folder.string(), 100 * *error)));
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
