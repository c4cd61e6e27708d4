// How pkg-config finds a compiled model.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// The text of NAME.pc, which lies beside the model's files wherever they are moved. Fails for a
// name that pkg-config would read as syntax.
Result<std::string> PkgConfigFile(std::string_view model_name);

}  // namespace granary
