#include "tools/granary/common/depfile.h"

#include <system_error>

namespace granary {
namespace {

// As GCC does it.
Result<std::string> Escape(const std::filesystem::path& path) {
  std::string text;
  size_t backslashes = 0;
  for (const char letter : path.native()) {
    if (letter == '\n' || letter == '\r')
      return Fail("a depfile cannot name {:?}, which holds a line break", path.native());
    if (letter == ' ' || letter == '\t') text.append(backslashes + 1, '\\');
    if (letter == '#') text += '\\';
    if (letter == '$') text += '$';
    text += letter;
    backslashes = letter == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

}  // namespace

Result<std::string> Depfile(std::span<const std::filesystem::path> outputs,
                            std::span<const std::filesystem::path> inputs) {
  std::string text;
  for (const std::filesystem::path& output : outputs) {
    if (!text.empty()) text += ' ';
    text += GRANARY_TRY(Escape(output));
  }
  text += ':';
  for (const std::filesystem::path& input : inputs) {
    std::error_code error;
    const std::filesystem::path absolute = std::filesystem::absolute(input, error);
    if (error) return Fail("cannot find {}: {}", input.string(), error.message());
    text += " \\\n  " + GRANARY_TRY(Escape(absolute));
  }
  return text + "\n";
}

}  // namespace granary
