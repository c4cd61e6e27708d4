// Reports a misuse of the fake driver or GPU.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "support/format.h"

namespace granary::fake_cuda {

// Ends the process, where a real driver or GPU might have gone on with undefined results.
template <typename... Args>
[[noreturn]] void Violation(std::format_string<const Args&...> format, const Args&... arguments) {
  std::fprintf(stderr, "fake CUDA: %s\n", Format<Args...>(format, arguments...).c_str());
  std::abort();
}

}  // namespace granary::fake_cuda
