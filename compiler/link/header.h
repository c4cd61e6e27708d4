// Writes NAME.h: the C interface under the model's prefix, after a list of its inputs and outputs.
#pragma once

#include <string>

#include "compiler/link/link_io.h"

namespace granary {

std::string MakeHeader(const LinkInput& input);

}  // namespace granary
