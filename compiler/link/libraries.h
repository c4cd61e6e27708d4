// Packs objects into a static library, and links that into a shared one, all in memory.
#pragma once

#include <cstdint>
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

// What becomes of a symbol that neither the objects nor `imports`, which are shared libraries,
// define.
enum class Undefined : uint8_t { kRefused, kAllowed };

// `script` is a linker script, if any. It runs lld, which is not thread-safe, opens its
// files through /proc/self/fd, and resets LLVM's command-line options.
Result<std::string> MakeSharedLibrary(std::string_view soname, std::string_view static_library,
                                      std::span<const std::string_view> imports,
                                      Undefined undefined, std::string_view script = "");

}  // namespace granary
