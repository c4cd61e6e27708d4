#include "tools/granary/common/build_system_files.h"

#include <algorithm>
#include <cctype>
#include <system_error>

#include "tools/granary/common/version.h"

namespace granary {
namespace {

// Escapes a path for Make, as GCC does.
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

Result<std::string> PkgConfigFile(std::string_view model_name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._+-").contains(c);
  };
  if (!std::ranges::all_of(model_name, is_plain)) {
    return Fail("--pkg-config needs a --name of ASCII letters, digits and ._+-, not {:?}",
                model_name);
  }
  return Format(R"(weights=${{pcfiledir}}/{0}.weights

Name: {0}
Description: A model that Granary compiled
Version: {1}
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -l{0}
Libs.private: -lm -pthread -ldl
)",
                model_name, kProgramVersion);
}

}  // namespace granary
