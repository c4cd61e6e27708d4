// A model's name can be any file stem, such as "all-MiniLM-L6.v2". These functions check it, and
// derive the C identifiers of the model's interface from it.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// Refuses a name that cannot be part of a file's name: empty, longer than 200 bytes, or with a
// slash or a control character.
Status CheckModelName(std::string_view name);

// Returns the prefix of the model's C functions. Each run of punctuation and spaces becomes one
// underscore, or nothing at either end, and bytes beyond ASCII become hexadecimal. "model_" goes
// before a leading digit or "granary_". So "all-MiniLM-L6.v2" gives "all_MiniLM_L6_v2", and
// "3d model" gives "model_3d_model".
std::string CPrefix(std::string_view name);

// Refuses an extern symbol that is not a C identifier, or that could clash with a symbol that the
// model's libraries define.
Status CheckExternSymbol(std::string_view symbol, std::string_view model_name);

}  // namespace granary
