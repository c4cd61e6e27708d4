#include "tools/granary/commands/verify_command.h"

#include <algorithm>
#include <functional>
#include <memory>

#include "compiler/driver/compile.h"
#include "compiler/onnx/import.h"
#include "compiler/weights/weights_file.h"
#include "support/file.h"
#include "support/temporary_folder.h"
#include "tools/granary/common/console.h"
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

// Rounding to integers is chaotic, so two right engines differ about as much as each does from the
// original. One may be so much further from it than the other, whose outputs are the expected ones.
constexpr double kFurtherFactor = 1.25;
constexpr double kFurtherMargin = 0.005;
// From a reference that is further than this from the original, any output would be near enough.
constexpr double kMaxReferenceDistance = 0.5;

Result<double> LimitFrom(const TensorData& original, const TensorData& expected) {
  const double distance = GRANARY_TRY(RelativeDistance(expected, original));
  if (distance <= kMaxReferenceDistance) return (kFurtherFactor * distance) + kFurtherMargin;
  return Fail("the expected output is {:.3g} of the original's norm from it, too far to judge by",
              distance);
}

// This and the next three return the largest error, as a fraction of the tolerance. `original` is
// null without that flag.
Result<double> Judge(const TensorData& actual, const TensorData& expected,
                     const TensorData* original, const VerifyOptions& options) {
  const bool is_float = IsFloat(expected.dtype) && actual.dtype == expected.dtype;
  if (!is_float || (original == nullptr && !options.distance))
    return CompareElements(actual, expected, ToleranceOf(options));
  const double distance =
      GRANARY_TRY(RelativeDistance(actual, original != nullptr ? *original : expected));
  const double limit = original != nullptr ? GRANARY_TRY(LimitFrom(*original, expected))
                                           : options.distance.value_or(0);
  if (distance <= limit) return distance == 0 ? 0 : distance / limit;
  return Fail("the distance from the {} output is {:.3g} of its norm, and may be {:.3g}",
              original != nullptr ? "original's" : "expected", distance, limit);
}

Result<double> VerifyDataSet(const ModelSource& source, LoadedModel& model, LoadedModel* original,
                             const std::filesystem::path& folder, const VerifyOptions& options) {
  GRANARY_TRY(model.SetSeed(options.seed));
  const std::vector<TensorData> inputs = GRANARY_TRY(ReadInputs(source, model, folder));
  const TensorFiles expected = GRANARY_TRY(ReadTensors(folder, "output", model.Outputs()));
  const std::vector<TensorData> outputs =
      GRANARY_TRY(WithContext(folder.string(), model.Run(inputs)));
  std::vector<TensorData> originals;
  if (original != nullptr) {
    GRANARY_TRY(original->SetSeed(options.seed));
    originals = GRANARY_TRY(WithContext(options.original.string(), original->Run(inputs)));
    if (originals.size() != outputs.size()) {
      return Fail("{}: it has {} outputs, and the quantised model {}", options.original.string(),
                  originals.size(), outputs.size());
    }
  }
  double largest = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result<double> error = Judge(outputs[i], expected.tensors[i],
                                       original != nullptr ? &originals[i] : nullptr, options);
    largest = std::max(largest, GRANARY_TRY(WithContext(expected.paths[i].string(), error)));
  }
  return largest;
}

Result<double> VerifyCompiled(const VerifyOptions& options, LoadedModel* original,
                              const std::filesystem::path& data_set) {
  LoadedModel model =
      GRANARY_TRY(LoadedModel::Load(options.compiled, options.name, options.tasks.jobs));
  GRANARY_TRY(VerifyWeightsFile(options.compiled / (options.name + ".weights")));
  return VerifyDataSet({}, model, original, data_set, options);
}

// The files are gone before the model runs, so interrupting an endless run leaves nothing behind.
Result<LoadedModel> CompileAndLoad(const ModelSource& source, int threads, Scheduler& scheduler) {
  const TemporaryFolder compiled = GRANARY_TRY(TemporaryFolder::Create());
  GRANARY_TRY(Compile(source, {"model", compiled.path()}, scheduler));
  return WithContext(source.path.string(), LoadedModel::Load(compiled.path(), "model", threads));
}

Result<double> VerifyCase(const VerifyOptions& options, LoadedModel* original,
                          const std::filesystem::path& folder, const TaskProgram& program,
                          Scheduler& scheduler) {
  std::vector<std::filesystem::path> data_sets = GRANARY_TRY(ListFolder(folder));
  std::filesystem::path path = folder / "model.onnx";
  if (!std::ranges::contains(data_sets, path) &&
      std::ranges::contains(data_sets, folder / "model.onnxtxt")) {
    path = folder / "model.onnxtxt";
  }
  if (!options.model.empty()) path = options.model;
  std::erase_if(data_sets, [](const std::filesystem::path& entry) {
    return !entry.filename().string().starts_with("test_data_set_");
  });
  if (data_sets.empty()) return Fail("{}: there is no test_data_set_0", folder.string());

  const ModelSource source = GRANARY_TRY(options.SourceOf(path, program));
  LoadedModel model = GRANARY_TRY(CompileAndLoad(source, options.tasks.jobs, scheduler));
  double largest = 0;
  for (const std::filesystem::path& data_set : data_sets) {
    largest =
        std::max(largest, GRANARY_TRY(VerifyDataSet(source, model, original, data_set, options)));
  }
  return largest;
}

// Prints the verdict of `verify` on each path, or its error, and fails if any failed. A lone path's
// error is returned as it is. `noun` is the plural for what the paths name.
Status VerifyEach(const std::vector<std::filesystem::path>& paths, std::string_view noun,
                  const std::function<Result<std::string>(const std::filesystem::path&)>& verify) {
  size_t failed = 0;
  for (const std::filesystem::path& path : paths) {
    const Result<std::string> verdict = verify(path);
    if (verdict) {
      GRANARY_TRY(PrintResult(Format("{}: {}\n", path.string(), *verdict)));
    } else if (paths.size() == 1) {
      return std::unexpected(verdict.error());
    } else {
      PrintError(verdict.error().message);
      ++failed;
    }
  }
  if (failed > 0) return Fail("{} of {} {} failed", failed, paths.size(), noun);
  return {};
}

}  // namespace

Status RunVerify(const VerifyOptions& options) {
  GRANARY_TRY(OpenLibraries(options.libraries));
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const auto runner = GRANARY_TRY(TaskRunner::Create(options.tasks, program));
  std::unique_ptr<LoadedModel> original;
  if (!options.original.empty()) {
    ModelSource source = GRANARY_TRY(options.SourceOf(options.original, program));
    source.variants.precision = Precision::kF32;
    original = std::make_unique<LoadedModel>(
        GRANARY_TRY(CompileAndLoad(source, options.tasks.jobs, runner->scheduler())));
  }
  const auto verify = [&](const std::filesystem::path& folder) -> Result<std::string> {
    const double error =
        GRANARY_TRY(options.compiled.empty()
                        ? VerifyCase(options, original.get(), folder, program, runner->scheduler())
                        : VerifyCompiled(options, original.get(), folder));
    return Format("ok, with errors of up to {:.1f}% of the tolerance", 100 * error);
  };
  return VerifyEach(options.cases, "cases", verify);
}

Status RunWeightsVerify(const WeightsOptions& options) {
  const auto verify = [](const std::filesystem::path& file) -> Result<std::string> {
    const bool has_checksum = GRANARY_TRY(VerifyWeightsFile(file));
    return has_checksum ? "ok" : "its size is right, and format 1 holds no checksum";
  };
  return VerifyEach(options.files, "files", verify);
}

}  // namespace granary
