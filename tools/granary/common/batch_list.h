// Lists the models of a batch, and decides where each one's files go. docs/batch.md has the rules.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/target/target.h"
#include "support/error.h"
#include "tools/granary/common/import_options.h"

namespace granary {

// One model of a batch. Its options override the command line's.
struct ListedModel : ImportOptions {
  std::filesystem::path path;
  std::string name;
  std::filesystem::path output;  // Its folder within the batch's, which no other model shares.
  std::optional<std::string> target;
  std::optional<Precision> precision;
};

// Returns the models under a folder, ordered by their paths. Fails if there are none.
Result<std::vector<ListedModel>> ListModelsUnder(const std::filesystem::path& folder);

// Returns the models of a manifest, in its order, without opening any of them.
Result<std::vector<ListedModel>> ReadBatchManifest(const std::filesystem::path& path);

// Returns each model once for each of `targets`, or only for its own if it has one. In the result,
// every target is set and resolved. If `targets` has several names, even equal ones, each output
// moves into a folder for its target. A model's copies are neighbours, so that its files are still
// in the page cache for the later ones. The names must be valid.
std::vector<ListedModel> ForEachTarget(const std::vector<ListedModel>& models,
                                       const std::vector<std::string>& targets);

// Returns NAME for NAME/model.onnx, and any other path without its extension.
std::filesystem::path WithoutModelSuffix(const std::filesystem::path& path);

}  // namespace granary
