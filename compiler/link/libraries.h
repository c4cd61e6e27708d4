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

// Returns a GNU archive with a symbol table and no timestamps.
Result<std::string> MakeStaticLibrary(std::span<const NamedObject> objects);

// Whether a shared library may use a symbol that neither its objects nor its imports define.
enum class Undefined : uint8_t { kRefused, kAllowed };

// Links every object of `static_library` against `imports`, which are the bytes of shared
// libraries. `script` is an optional linker script. Fails with the first line of the linker's
// output.
//
// This runs lld in the process. It is not thread-safe, needs /proc/self/fd, and resets LLVM's
// command-line options.
Result<std::string> MakeSharedLibrary(std::string_view soname, std::string_view static_library,
                                      std::span<const std::string_view> imports,
                                      Undefined undefined, std::string_view script = "");

}  // namespace granary
