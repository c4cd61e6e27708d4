// The one object that is particular to a model: its table, and the functions of its C interface,
// each of which passes that table on to the runtime.
#pragma once

#include <string>
#include <string_view>

#include "compiler/link/table_image.h"
#include "compiler/target/target.h"

namespace granary {

std::string MakeModelObject(const TableImage& image, std::string_view c_prefix,
                            const Target& target);

}  // namespace granary
