// Which models a batch holds, and where each one's files go. docs/batch.md has the rules.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/target/target.h"
#include "support/error.h"
#include "tools/granary/common/import_options.h"

namespace granary {

// Its own dimensions, bound inputs, externs, target and precision take the place of the command
// line's.
struct ListedModel : ImportOptions {
  std::filesystem::path path;
  std::string name;
  std::filesystem::path output;  // Relative, without "..", and no other model's.
  std::optional<std::string> target;
  std::optional<Precision> precision;
};

// The models under a folder, ordered by their paths. Fails if there are none.
Result<std::vector<ListedModel>> ListModelsUnder(const std::filesystem::path& folder);

// The models of a manifest, in its order. Opens none of them.
Result<std::vector<ListedModel>> ReadBatchManifest(const std::filesystem::path& path);

// NAME/model.onnx stands for NAME, and any other path for itself without its extension.
std::filesystem::path WithoutModelSuffix(const std::filesystem::path& path);

}  // namespace granary
