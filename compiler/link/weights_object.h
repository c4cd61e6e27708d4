// Room for the weights at the very end of each library. The driver appends them there, so they
// reach no task, no key and no farm.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/link/link_io.h"

namespace granary {

std::string WeightsSymbol(const LinkInput& input);

// For the shared library: an object whose weights take no room in any file. With this linker
// script, they come last in memory.
std::string MakeHollowWeightsObject(const LinkInput& input);
inline constexpr std::string_view kWeightsLinkerScript =
    "SECTIONS { .granary.weights : { KEEP(*(.rodata.granary.weights)) } } INSERT AFTER .comment;";
// Makes the library that was linked from those map its weights from its own end.
void OpenEndOfSharedLibrary(std::string& library);

// For the static library: an object that lacks its last bytes, the weights.
std::string MakeOpenWeightsObject(const LinkInput& input);
// Makes the archive's last member, which is that object, include them.
void OpenEndOfStaticLibrary(std::string& archive, const LinkInput& input);

}  // namespace granary
