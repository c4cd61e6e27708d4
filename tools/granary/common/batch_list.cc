#include "tools/granary/common/batch_list.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "compiler/link/model_name.h"
#include "compiler/target/host.h"
#include "compiler/target/target.h"
#include "support/file.h"
#include "support/user_file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kBatchVersion = 1;
constexpr int kEntryDepth = 2;  // The nesting of a model's entry in a manifest.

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
      // List a folder that cannot be read as if it were a model, so that its failure is reported.
      if (!FindModels(entry, above, found)) found.push_back(entry);
    } else if (HasModelExtension(entry)) {
      found.push_back(entry);
    }
  }
  return {};
}

// Checks the JSON's syntax, and refuses repeated keys, of which the parser would silently keep the
// last.
Status CheckSyntax(std::string_view text) {
  std::vector<std::set<std::string>> open_objects;
  size_t entries = 0;
  Status status;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::object_start) {
      open_objects.emplace_back();
      entries += depth == kEntryDepth;
    } else if (event == Json::parse_event_t::object_end) {
      open_objects.pop_back();
      return false;  // Keeping objects here would take quadratic time.
    } else if (event == Json::parse_event_t::key && status) {
      const auto& key = parsed.get_ref<const std::string&>();
      if (!open_objects.back().insert(key).second) {
        const std::string entry = depth > kEntryDepth ? Format("models[{}]: ", entries - 1) : "";
        status = Fail("{}the key {:?} appears twice", entry, key);
      }
    }
    return true;
  };
  try {
    std::ignore = Json::parse(text, watch);
  } catch (const Json::exception& error) {
    // Drop the library's error number, and the bytes that it quotes.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    return Fail("neither a folder nor a JSON manifest: {}",
                cause.substr(0, cause.find("; last read")));
  }
  return status;
}

Status CheckKeys(const Json& object, const std::vector<std::string_view>& known) {
  if (!object.is_object()) return Fail("expected an object");
  for (const auto& item : object.items()) {
    if (!std::ranges::contains(known, item.key()))
      return Fail("unknown key {:?}; the keys are {}", item.key(), Join(known, ", "));
  }
  return {};
}

Result<std::string> ReadText(const Json& object, const std::string& key) {
  if (!object.contains(key)) return Fail("{:?} is missing", key);
  const auto* text = object.at(key).get_ptr<const std::string*>();
  if (text == nullptr || text->empty() || text->contains('\0'))
    return Fail("{:?} must be a string that is not empty and holds no NUL", key);
  return *text;
}

Result<FixedDims> ReadDims(const Json& object) {
  if (!object.is_object()) return Fail("expected an object");
  FixedDims dims;
  for (const auto& item : object.items()) {
    const Json& extent = item.value();
    if (!extent.is_number_unsigned() || !std::in_range<int64_t>(extent.get<uint64_t>()))
      return Fail("{:?} must be a whole number from 0 to 2^63 - 1", item.key());
    dims.emplace(item.key(), extent.get<int64_t>());
  }
  return dims;
}

Result<std::map<std::string, std::string>> ReadTexts(const Json& object) {
  if (!object.is_object()) return Fail("expected an object");
  std::map<std::string, std::string> texts;
  for (const auto& item : object.items())
    texts.emplace(item.key(), GRANARY_TRY(ReadText(object, item.key())));
  return texts;
}

Result<std::set<std::string>> ReadNames(const Json& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string))
    return Fail("expected a list of strings");
  return list.get<std::set<std::string>>();
}

Result<std::map<std::string, fs::path>> ReadBoundFiles(const Json& object, const fs::path& base) {
  std::map<std::string, fs::path> files;
  for (const auto& [input, file] : GRANARY_TRY(ReadTexts(object)))
    files.emplace(input, base / file);
  return files;
}

// Normalises an output folder, so that equal folders compare equal.
Result<fs::path> NormalOutput(const fs::path& output) {
  fs::path normal = (output / "").lexically_normal().parent_path();
  if (output.is_absolute() || normal.empty() || std::ranges::contains(output, fs::path("..")))
    return Fail("its output {:?} must be a folder within the batch's", output.string());
  return normal;
}

Result<ListedModel> ReadEntry(const Json& entry, const fs::path& base) {
  GRANARY_TRY(CheckKeys(entry, {"path", "name", "output", "target", "precision", "dims", "bind",
                                "extern", "state", "last_position"}));
  const fs::path path = GRANARY_TRY(ReadText(entry, "path"));
  ListedModel model;
  model.path = base / path;
  model.name = WithoutModelSuffix(path.lexically_normal()).filename();
  if (entry.contains("name")) model.name = GRANARY_TRY(ReadText(entry, "name"));
  GRANARY_TRY(CheckModelName(model.name));
  model.output = model.name;
  if (entry.contains("output")) model.output = GRANARY_TRY(ReadText(entry, "output"));
  model.output = GRANARY_TRY(NormalOutput(model.output));
  if (entry.contains("target")) model.target = GRANARY_TRY(ReadText(entry, "target"));
  if (model.target && model.target != "native") GRANARY_TRY(TargetNamed(*model.target));
  if (entry.contains("precision"))
    model.precision = GRANARY_TRY(PrecisionNamed(GRANARY_TRY(ReadText(entry, "precision"))));
  if (entry.contains("extern"))
    model.externs = GRANARY_TRY(WithContext("extern", ReadTexts(entry.at("extern"))));
  if (entry.contains("state"))
    model.ports.state = GRANARY_TRY(WithContext("state", ReadTexts(entry.at("state"))));
  if (entry.contains("last_position")) {
    model.ports.last_position =
        GRANARY_TRY(WithContext("last_position", ReadNames(entry.at("last_position"))));
  }
  if (entry.contains("dims"))
    model.dims = GRANARY_TRY(WithContext("dims", ReadDims(entry.at("dims"))));
  if (entry.contains("bind"))
    model.bound_files = GRANARY_TRY(WithContext("bind", ReadBoundFiles(entry.at("bind"), base)));
  return model;
}

// Names an entry in an error, such as `models[3] ("a/net.onnx")`.
std::string NameEntry(const Json& entries, size_t index) {
  const Result<std::string> path = ReadText(entries[index], "path");
  return Format("models[{}]{}", index, path ? Format(" ({:?})", *path) : "");
}

Result<std::vector<ListedModel>> ParseManifest(std::string_view text, const fs::path& base) {
  GRANARY_TRY(CheckSyntax(text));
  const Json manifest = Json::parse(text);
  // Check the version first, because another version may have other keys.
  const auto version = manifest.find("version");
  if (version != manifest.end() && version->is_number_unsigned())
    GRANARY_TRY(CheckFormatVersion(version->get<uint64_t>(), kBatchVersion, R"("version":)"));
  if (version == manifest.end() || *version != kBatchVersion)
    return Fail(R"(expected an object with "version": {} and "models")", kBatchVersion);
  GRANARY_TRY(CheckKeys(manifest, {"version", "models"}));
  const auto entries = manifest.find("models");
  if (entries == manifest.end() || !entries->is_array() || entries->empty())
    return Fail(R"("models" must be a list of at least one model)");

  std::vector<ListedModel> models;
  std::map<fs::path, size_t> by_output;
  for (size_t i = 0; i < entries->size(); ++i) {
    const std::string entry = NameEntry(*entries, i);
    models.push_back(GRANARY_TRY(WithContext(entry, ReadEntry(entries->at(i), base))));
    const auto [first, is_new] = by_output.emplace(models.back().output, i);
    if (!is_new) {
      return Fail(R"({}: its output {:?} is also that of {}; give it another "name" or "output")",
                  entry, first->first.string(), NameEntry(*entries, first->second));
    }
  }
  return models;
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

  // Models that want the same output folder each use their file's full name, which is unique.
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

std::vector<ListedModel> ForEachTarget(const std::vector<ListedModel>& models,
                                       const std::vector<std::string>& targets) {
  std::vector<ListedModel> copies;
  for (const ListedModel& model : models) {
    std::set<std::string> seen;
    for (const std::string& target : targets) {
      std::string name(Must(ResolveTarget(model.target.value_or(target))).name);
      if (!seen.insert(name).second) continue;
      ListedModel& copy = copies.emplace_back(model);
      copy.target = name;
      // A colon would split the path in an rpath, in LD_LIBRARY_PATH and in a Makefile.
      std::ranges::replace(name, ':', '-');
      if (targets.size() > 1) copy.output = name / model.output;
    }
  }
  return copies;
}

Result<std::vector<ListedModel>> ReadBatchManifest(const fs::path& path) {
  const std::string text = GRANARY_TRY(ReadUserText(path));
  return WithContext(path.string(), ParseManifest(text, path.parent_path()));
}

}  // namespace granary
