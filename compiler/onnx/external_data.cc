#include "compiler/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <system_error>

#include "support/user_file.h"

namespace granary::onnx_import {
namespace {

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

}  // namespace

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
                (folder_ / location->second).string(), file.view.size(), size, offset);
  }
  return file.Slice(offset, size);
}

Result<SharedBytes> ExternalData::Map(const std::string& location) {
  if (location.contains('\0')) return Fail("its location is not a file name");
  const std::filesystem::path relative = location;
  if (relative.is_absolute() || std::ranges::contains(relative, std::filesystem::path(".."))) {
    return Fail("its location '{}' must be relative to the model's folder, without '..'", location);
  }
  const std::filesystem::path path = folder_ / relative.lexically_normal();
  if (!files_.contains(path)) files_.emplace(path, GRANARY_TRY(MapUserFile(path)));
  return files_.at(path);
}

}  // namespace granary::onnx_import
