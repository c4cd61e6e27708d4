// Packs objects into a static library, and links that into a shared one, all in memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

struct NamedObject {
  std::string name;
  std::string_view bytes;
};

Result<std::string> MakeStaticLibrary(std::span<const NamedObject> objects);

// Fails if the objects use a symbol that neither they nor `imports`, which are shared libraries,
// define. `script` is a linker script, if any. It runs lld, which is not thread-safe, opens its
// files through /proc/self/fd, and resets LLVM's command-line options.
Result<std::string> MakeSharedLibrary(std::string_view soname, std::string_view static_library,
                                      std::span<const std::string_view> imports,
                                      std::string_view script = "");

}  // namespace granary
