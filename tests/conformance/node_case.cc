#include "tests/conformance/node_case.h"

#include <fstream>
#include <ranges>
#include <set>

#include "compiler/onnx/file/model.h"
#include "compiler/onnx/file/tensor_file.h"
#include "support/file.h"
#include "tests/conformance/errata.h"
#include "tests/conformance/onnx_data.h"
#include "tests/conformance/shape_inputs.h"

namespace granary::conformance {
namespace {

using std::filesystem::path;

Result<NodeCase> Import(const path& file) {
  const auto read = [&](std::string_view role, size_t number) {
    return Must(
        ReadTensorFile(file.parent_path() / Format("test_data_set_0/{}_{}.pb", role, number)));
  };
  const onnx_import::Model model = GRANARY_TRY(onnx_import::ReadModel(file));
  NodeCase result{.model = file};
  if (!ImportOnnx(file)) {
    const std::set<std::string> shapes = ShapeInputs(model);
    for (size_t i = 0; i < model.graph.inputs.size(); ++i) {
      const std::string& name = model.graph.inputs[i].name;
      if (shapes.contains(name)) result.bound[name] = read("input", i);
    }
    GRANARY_TRY(ImportOnnx(file, {}, result.bound));
  }
  for (size_t i = 0; i < model.graph.inputs.size(); ++i) {
    if (!result.bound.contains(model.graph.inputs[i].name))
      result.inputs.push_back(read("input", i));
  }
  for (size_t i = 0; i < model.graph.outputs.size(); ++i)
    result.outputs.push_back(read("output", i));
  return result;
}

CaseTolerance ReadTolerance(const path& file) {
  CaseTolerance tolerance;
  std::ifstream text(file);
  text >> tolerance.relative >> tolerance.absolute;
  GRANARY_CHECK(!text.fail());
  return tolerance;
}

bool IsRandom(std::string_view name) {
  return name.starts_with("test_bernoulli") ||
         (name.starts_with("test_training_dropout") && !name.contains("zero_ratio"));
}

}  // namespace

std::vector<std::string> NodeCaseNames() {
  std::vector<std::string> names;
  for (const path& folder : Must(ListFolder(OnnxTestData() / "node"))) {
    names.push_back(folder.filename());
  }
  return names;
}

bool HasOnlyTensors(const std::string& name) {
  static const std::set<std::string> others = [] {
    std::ifstream text(OnnxTestData() / "non_tensor_cases.txt");
    GRANARY_CHECK(text.is_open());
    return std::views::istream<std::string>(text) | std::ranges::to<std::set>();
  }();
  return !others.contains(name);
}

NodeCase ReadNodeCase(const std::string& name) {
  const path folder = OnnxTestData() / "node" / name;
  GRANARY_CHECK(!exists(folder / "test_data_set_1"));
  const path file = folder / "model.onnx";
  Result<NodeCase> imported = Import(file);
  if (imported) {
    imported->tolerance = ReadTolerance(folder / "tolerance.txt");
    imported->erratum = CorrectCase(name, imported->outputs.front(), imported->tolerance);
    imported->is_random = IsRandom(name);
    return *std::move(imported);
  }
  const std::string prefix = file.string() + ": ";
  GRANARY_CHECK(imported.error().message.starts_with(prefix));
  return {.model = file, .refusal = imported.error().message.substr(prefix.size())};
}

}  // namespace granary::conformance
