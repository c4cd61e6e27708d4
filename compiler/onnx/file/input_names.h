#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/error.h"

namespace granary {

// Of a model's inputs that have no initializer, in order: what its data sets number.
Result<std::vector<std::string>> ReadInputNames(const std::filesystem::path& model);

}  // namespace granary
