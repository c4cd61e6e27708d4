// Reading the files that users bring, which checkouts and editors have had their hands on. Every
// error names the path.
#pragma once

#include <filesystem>
#include <string>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// As MapFile, but refuses the pointer that Git LFS leaves in place of a file it has not fetched.
Result<SharedBytes> MapUserFile(const std::filesystem::path& path);

// UTF-8 without a byte-order mark, in which every line ends with a line feed alone.
Result<std::string> ReadUserText(const std::filesystem::path& path);

// In any letter case. `extension` starts with its dot.
bool HasExtension(const std::filesystem::path& path, const char* extension);

}  // namespace granary
