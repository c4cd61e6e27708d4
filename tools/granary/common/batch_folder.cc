#include <map>
#include <set>

#include "support/file.h"
#include "support/user_file.h"
#include "tools/granary/common/batch_list.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

bool HasModelExtension(const fs::path& path) {
  return HasExtension(path, ".onnx") || HasExtension(path, ".onnxtxt");
}

// `above` holds the real paths of the folders on the way here, to which a link may lead back.
Status FindModels(const fs::path& folder, std::set<fs::path> above, std::vector<fs::path>& found) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error) return Fail("cannot read {}: {}", folder.string(), error.message());
  if (!above.insert(real).second) return {};
  for (const fs::path& entry : GRANARY_TRY(ListFolder(folder))) {
    if (entry.filename().native().starts_with('.')) continue;
    if (fs::is_directory(entry, error)) {
      // One that cannot be read stands for its models, and fails as they would.
      if (!FindModels(entry, above, found)) found.push_back(entry);
    } else if (HasModelExtension(entry)) {
      found.push_back(entry);
    }
  }
  return {};
}

}  // namespace

fs::path WithoutModelSuffix(const fs::path& path) {
  const fs::path parent = path.parent_path();
  const bool is_named_by_parent =
      path.stem() == "model" && parent.has_filename() && parent.filename() != "..";
  return is_named_by_parent ? parent : parent / path.stem();
}

Result<std::vector<ListedModel>> ListModelsUnder(const fs::path& folder) {
  std::vector<fs::path> paths;
  GRANARY_TRY(FindModels(folder, {}, paths));
  if (paths.empty()) return Fail("{} holds no .onnx or .onnxtxt file", folder.string());

  std::map<fs::path, size_t> claims;
  for (const fs::path& path : paths) ++claims[WithoutModelSuffix(path.lexically_relative(folder))];

  // A file's own path is the output of no other model, so rivals fall back on theirs.
  std::set<fs::path> own_paths;
  for (const fs::path& path : paths) own_paths.insert(path.lexically_relative(folder));
  std::vector<ListedModel> models;
  for (const fs::path& path : paths) {
    const fs::path own = path.lexically_relative(folder);
    const fs::path wanted = WithoutModelSuffix(own);
    ListedModel& model = models.emplace_back();
    model.path = path;
    model.name = wanted.filename();
    model.output = claims[wanted] > 1 || own_paths.contains(wanted) ? own : wanted;
  }
  return models;
}

}  // namespace granary
