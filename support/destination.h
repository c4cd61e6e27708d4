// Where the bytes go when a path is written. It is a part of support/file, and so has no Results.
#pragma once

#include <filesystem>
#include <optional>

namespace granary {

struct Destination {
  // For a file, where the path's symbolic links end, whether or not anything is there yet. For a
  // stream, the path as it was given.
  std::filesystem::path path;
  // Anything that is written in place instead of replaced: a device, a pipe, or a descriptor.
  bool is_stream = false;
  // The one of this process that a path such as /dev/stdout names.
  std::optional<int> descriptor;
};

// A path that the system will not follow counts as a stream, so that opening it gives the reason.
Destination FindDestination(const std::filesystem::path& path);

}  // namespace granary
