// Reading the files that users bring, which checkouts and editors have had their hands on. Every
// error names the path.
#pragma once

#include <filesystem>
#include <string>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// A copy of what InputFiles::Map gives, so that later changes to the file do not reach it.
Result<SharedBytes> ReadUserFile(const std::filesystem::path& path);

// UTF-8 without a byte-order mark, in which every line ends with a line feed alone.
Result<std::string> ReadUserText(const std::filesystem::path& path);

// In any letter case. `extension` starts with its dot.
bool HasExtension(const std::filesystem::path& path, const char* extension);

}  // namespace granary
