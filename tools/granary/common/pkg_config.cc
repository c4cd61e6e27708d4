#include "tools/granary/common/pkg_config.h"

#include <algorithm>
#include <cctype>

#include "tools/granary/common/version.h"

namespace granary {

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
