#include "tools/granary/common/import_options.h"

#include "tools/granary/common/data_set.h"

namespace granary {

Result<BoundInputs> ImportOptions::ReadBoundInputs() const {
  BoundInputs bound;
  for (const auto& [name, path] : bound_files) {
    bound.emplace(name, GRANARY_TRY(WithContext("--bind " + name, ReadTensor(path))));
  }
  return bound;
}

}  // namespace granary
