// Reads the files that users supply, allowing for what checkouts and editors do to them. Every
// error in reading names the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// Returns a copy of the file's bytes. Fails for a Git LFS pointer, and for a file that changes
// while it is read.
Result<SharedBytes> ReadUserFile(const std::filesystem::path& path);

// Reads a text file, drops any byte-order mark, and turns every kind of line end into a line feed.
// Fails as ReadUserFile does, and for a binary or UTF-16 file.
Result<std::string> ReadUserText(const std::filesystem::path& path);

// Fails if a file's format has a version after `newest`, the latest that this program reads. The
// message puts `label` before each number, and leaves naming the file to the caller.
Status CheckFormatVersion(uint64_t version, uint64_t newest, std::string_view label = "version");

// Compares without regard to letter case. `extension` starts with its dot.
bool HasExtension(const std::filesystem::path& path, const char* extension);

}  // namespace granary
