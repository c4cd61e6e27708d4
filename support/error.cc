#include "support/error.h"

#include <cstdio>
#include <cstdlib>

namespace granary {

void Bug(std::string_view what, std::source_location where) {
  const std::string message =
      Format("granary: internal error at {}:{}: {}\n", where.file_name(), where.line(), what);
  std::fputs(message.c_str(), stderr);
  std::abort();
}

}  // namespace granary
