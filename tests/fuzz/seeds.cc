#include "tests/fuzz/seeds.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cache/build_record.h"
#include "compiler/link/link_io.h"
#include "compiler/onnx/import.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/task/request.h"
#include "compiler/task/run_task.h"
#include "ir/graph/text.h"
#include "ir/plan/text.h"
#include "runtime/weights_format.h"
#include "support/file.h"
#include "tests/fuzz/targets.h"

namespace granary {
namespace {

using namespace std::string_literals;

constexpr auto kTargets = std::to_array({"x86-64-v3", "aarch64", "x86-64-v4-vnni", "cuda:sm_80"});

// Adds the request to the seeds, in the form that its fuzzer reads, and runs it.
Result<std::string> RunSeed(const Request& request, FuzzSeeds& seeds) {
  const auto stage =
      std::ranges::find(kFuzzedStages, request.stages.front()) - kFuzzedStages.begin();
  seeds["request"].insert(
      Format("{}\n{}\n{}\n{}", stage, request.target, request.variant, request.input));
  return RunTask(Encode(request), {});
}

Status AddModel(const std::filesystem::path& path, const Target& target, FuzzSeeds& seeds) {
  seeds["onnx"].emplace(GRANARY_TRY(MapFile(path)).view);
  ImportedModel imported = GRANARY_TRY(ImportOnnx(path));
  seeds["ir"].insert(Print(imported.function));
  const PlannedModel model = GRANARY_TRY(
      PlanGraph(Optimize(std::move(imported.function), target), imported.output_names, target));
  LinkInput link{"net", target, model.plan};
  seeds["ir"].insert(Print(link.plan));
  for (const PlannedKernel& kernel : model.kernels) {
    const Request whole{.target = std::string(kernel.target.name),
                        .variant = Print(kernel.variant)};
    std::string value = kernel.encoding;
    for (TaskStage stage : kKernelStages) {
      seeds["ir"].insert(value);
      // There is no ptxas here.
      if (stage == TaskStage::kCodegen && kernel.target.IsGpu()) stage = TaskStage::kListAssembly;
      value = GRANARY_TRY(RunSeed(whole.ForStage(stage, value), seeds));
    }
    if (!target.IsGpu()) link.kernels.push_back(GRANARY_TRY(DecodeKernelObject(value)));
  }
  if (target.IsGpu()) return {};
  GRANARY_TRY(RunSeed({.stages = {TaskStage::kLink}, .input = Encode(link)}, seeds));
  return {};
}

std::string Npy(std::string_view header, size_t data_bytes) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + std::string(header) +
         std::string(data_bytes, '\1');
}

std::string Weights() {
  const runtime::WeightsPreamble preamble{runtime::kWeightsMagic, runtime::kWeightsVersion, 64};
  return std::string(reinterpret_cast<const char*>(&preamble), sizeof(preamble)) +
         std::string(64 + runtime::kWeightsChecksumBytes, '\1');
}

}  // namespace

FuzzSeeds MakeSeeds(std::span<const std::filesystem::path> models) {
  FuzzSeeds seeds{
      {"npy",
       {Npy("{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }\n", 24),
        Npy("{'descr': '|b1', 'fortran_order': False, 'shape': (), }\n", 1)}},
      {"weights", {Weights()}},
      {"records",
       {Format("granary records 1\n{0:a>32} aarch64 1.250 2 y.columns=16,y.rows=6 \"A CPU\"\n"
               "{0:b>32} cuda:sm_80+tf32 1.000 1 rule \"A GPU\"\n",
               "")}},
      {"manifest", {R"({"version": 1, "models": [{"path": "a/model.onnx"},
           {"path": "b.onnx", "name": "c", "output": "d/./e", "target": "aarch64", "precision": "f32",
            "dims": {"n": 1}, "bind": {"x": "x.npy"}, "extern": {"Gelu": "gelu"}}]})"}},
      {"log",
       {Encode(BuildRecord{
           {.model = "net"}, false, 0, {{.runs = {{"lower", 0.5}}, .origins = {"a", "b"}}}})}}};
  for (size_t i = 0; i < models.size(); ++i) {
    // A model that is refused is still a seed.
    std::ignore = AddModel(models[i], Must(TargetNamed(kTargets[i % kTargets.size()])), seeds);
  }
  return seeds;
}

}  // namespace granary
