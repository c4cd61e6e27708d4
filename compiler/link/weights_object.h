// Reserves room for embedded weights at the very end of each library. The driver appends the
// weights file there after linking, so the weights never reach a task, a cache key or the farm.
#pragma once

#include <string>
#include <string_view>

#include "compiler/link/link_io.h"

namespace granary {

// Returns the hidden symbol at which the embedded weights file starts.
std::string WeightsSymbol(const LinkInput& input);

// Returns the weights object for the shared library. Its section is NOBITS, so it takes no room in
// the linked file, and kWeightsLinkerScript puts it last in memory.
std::string MakeNobitsWeightsObject(const LinkInput& input);
inline constexpr std::string_view kWeightsLinkerScript =
    "SECTIONS { .granary.weights : { KEEP(*(.rodata.granary.weights)) } } INSERT AFTER .comment;";

// Patches a library that was linked with that object and script, so that its last segment maps the
// bytes that will be appended to the file.
void ReserveWeightsInSharedLibrary(std::string& library);

// Returns the weights object for the static library. It ends where its weights section begins.
std::string MakeTruncatedWeightsObject(const LinkInput& input);

// Patches an archive whose last member is that object, so that the member's size includes the bytes
// that will be appended to the file.
void ReserveWeightsInStaticLibrary(std::string& archive, const LinkInput& input);

}  // namespace granary
