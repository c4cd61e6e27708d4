#include "compiler/driver/source.h"

#include <string_view>

#include "support/enum_table.h"

namespace granary {
namespace {

struct OutputRow {
  OutputKind key;
  std::string_view prefix;
  std::string_view suffix;
};

constexpr auto kOutputs = MakeEnumTable<OutputRow>({
    {OutputKind::kHeader, "", ".h"},
    {OutputKind::kStaticLibrary, "lib", ".a"},
    {OutputKind::kSharedLibrary, "lib", ".so"},
    {OutputKind::kWeights, "", ".weights"},
    {OutputKind::kManifest, "", ".json"},
});

}  // namespace

std::string FileName(OutputKind kind, const std::string& model_name) {
  return Format("{}{}{}", kOutputs[kind].prefix, model_name, kOutputs[kind].suffix);
}

std::vector<std::filesystem::path> ModelOutput::Paths() const {
  std::vector<std::filesystem::path> paths;
  for (const OutputRow& row : kOutputs) paths.push_back(folder / FileName(row.key, name));
  return paths;
}

}  // namespace granary
