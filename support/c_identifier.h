// Checks names that a user gives to C functions.
#pragma once

#include <string_view>

#include "support/error.h"

namespace granary {

// Fails unless `name` is made of ASCII letters, digits and underscores, and does not start with a
// digit. Keywords pass. The message starts with `what`, such as "the extern symbol".
Status CheckCIdentifier(std::string_view what, std::string_view name);

}  // namespace granary
