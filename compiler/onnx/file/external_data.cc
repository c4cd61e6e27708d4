#include "compiler/onnx/file/external_data.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>

#include "support/output_guard.h"

namespace granary::onnx_import {
namespace {

namespace fs = std::filesystem;

Result<uint64_t> ByteCount(const std::map<std::string, std::string>& entries,
                           const std::string& key, uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string& text = entry->second;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    return Fail("its {} '{}' is not a number of bytes", key, text);
  }
  return count;
}

// These two return an empty path if the lookup fails.
fs::path Resolved(const fs::path& path) {
  std::error_code unreadable;
  return fs::canonical("." / path, unreadable);
}

fs::path Absolute(const fs::path& path) {
  std::error_code unreadable;
  return fs::absolute(path, unreadable).lexically_normal();
}

// Returns the Hugging Face cache in which `file`, a canonical path, is a blob, if that cache shares
// blobs among its repositories. One model's files then lie in CACHE/REPOSITORY/blobs and in any
// CACHE/blobs/XX, which together count as its folder.
std::optional<fs::path> SharingCacheOf(const fs::path& file) {
  const fs::path folder = file.parent_path();
  if (folder.filename() != "blobs" && folder.parent_path().filename() != "blobs")
    return std::nullopt;
  fs::path cache = folder.parent_path().parent_path();
  std::error_code unreadable;
  if (!fs::exists(cache / "blobs/.huggingface-shared-blobs", unreadable)) return std::nullopt;
  return cache;
}

}  // namespace

ExternalData::ExternalData(const fs::path& model, const DeclaredData& declared, InputFiles& files)
    : model_(model), is_for_bazel_(declared.is_for_bazel), files_(files) {
  for (const fs::path& path : declared.paths)
    declared_.insert(is_for_bazel_ ? Absolute(path) : Resolved(path));
}

void ExternalData::Protect(const std::string& location) const {
  NoteInput(model_.parent_path() / location);
}

Result<SharedBytes> ExternalData::Read(const std::map<std::string, std::string>& entries,
                                       uint64_t size) {
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.empty()) return Fail("it has no location");
  const uint64_t offset = GRANARY_TRY(ByteCount(entries, "offset", 0));
  const uint64_t length = GRANARY_TRY(ByteCount(entries, "length", size));
  if (length != size) return Fail("its length is {} bytes, but its shape needs {}", length, size);
  const SharedBytes file = GRANARY_TRY(Map(location->second));
  if (offset > file.view.size() || size > file.view.size() - offset) {
    return Fail("{} is truncated: it has {} bytes, but {} are needed at offset {}",
                (model_.parent_path() / location->second).string(), file.view.size(), size, offset);
  }
  return file.Slice(offset, size);
}

Result<SharedBytes> ExternalData::Map(const std::string& location) {
  if (location.contains('\0')) return Fail("its location is not a file name");
  const fs::path relative = location;
  if (relative.is_absolute() || std::ranges::contains(relative, fs::path(".."))) {
    return Fail("its location '{}' must be relative to the model's folder, without '..'", location);
  }
  const fs::path path = model_.parent_path() / relative.lexically_normal();
  if (!mapped_.contains(path)) {
    GRANARY_TRY(CheckAllowed(path));
    mapped_.emplace(path, GRANARY_TRY(files_.Map(path)));
  }
  return mapped_.at(path);
}

Status ExternalData::CheckAllowed(const fs::path& path) const {
  // Paths are compared without resolving links, since a sandbox has each input only under its
  // declared name.
  if (is_for_bazel_) {
    if (declared_.contains(Absolute(path))) return {};
    return Fail("{} is not an input of this Bazel action; add it to the target's `data` attribute",
                path.lexically_normal().string());
  }

  std::error_code error;
  const fs::path file = fs::canonical(path, error);
  if (error) return Fail("cannot read {}: {}", path.string(), error.message());
  const fs::path model = Resolved(model_);
  const fs::path given_folder = Resolved(model_.parent_path());
  for (fs::path above = file; above.has_relative_path(); above = above.parent_path()) {
    const fs::path folder = above.parent_path();
    if (declared_.contains(above) || folder == given_folder || folder == model.parent_path())
      return {};
  }
  if (const auto cache = SharingCacheOf(file); cache && cache == SharingCacheOf(model)) return {};
  return Fail(
      "{} is a link to {}, outside the model's folder; if that belongs in the weights, name it "
      "with --data",
      path.string(), file.string());
}

}  // namespace granary::onnx_import
