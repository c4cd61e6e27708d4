// Generates model.o, the one object file that is particular to a model. It holds the model's table
// and the functions of its C interface, each of which passes that table on to the runtime.
#pragma once

#include <string>
#include <string_view>

#include "compiler/link/table_image.h"
#include "compiler/target/target.h"

namespace granary {

// Returns an ELF relocatable file. `target` must be a CPU.
std::string MakeModelObject(const TableImage& image, std::string_view c_prefix,
                            const Target& target);

}  // namespace granary
