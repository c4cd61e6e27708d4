#include "support/destination.h"

#include <charconv>
#include <string>
#include <system_error>

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // As in Linux.

std::optional<int> DescriptorNamedBy(const fs::path& link) {
  std::error_code unreadable;
  if (!fs::equivalent(("." / link).parent_path(), "/proc/self/fd", unreadable)) return std::nullopt;
  const std::string name = link.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

}  // namespace

Destination FindDestination(const fs::path& path) {
  fs::path end = path;
  std::error_code no_link;
  for (int links = 0; links < kMaxLinks; ++links) {
    const fs::path target = fs::read_symlink(end, no_link);
    if (no_link) break;
    if (const std::optional<int> descriptor = DescriptorNamedBy(end))
      return {path, /*is_stream=*/true, descriptor};
    end = end.parent_path() / target;
  }
  // The system has the last word, since it may forbid following another user's link.
  std::error_code unreadable;
  const fs::file_type type = fs::status(path, unreadable).type();
  if (type == fs::file_type::regular || type == fs::file_type::not_found) return {end};
  return {path, /*is_stream=*/true};
}

}  // namespace granary
