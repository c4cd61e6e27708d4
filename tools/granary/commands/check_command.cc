#include "tools/granary/commands/check_command.h"

#include "tools/granary/common/console.h"

namespace granary {

Status RunCheck(const CheckOptions& options) {
  const BoundInputs bound = GRANARY_TRY(options.ReadBoundInputs());
  size_t refused = 0;
  for (const std::filesystem::path& model : options.models) {
    const Result<std::vector<Error>> checked =
        CheckOnnx(model, options.dims, bound, options.externs, options.declared, options.ports);
    const std::vector<Error> problems = checked ? *checked : std::vector{checked.error()};
    for (const Error& problem : problems) {
      // A lone model needs no count after its problems.
      if (options.models.size() == 1 && &problem == &problems.back())
        return std::unexpected(problem);
      PrintError(problem.message);
    }
    if (problems.empty()) {
      GRANARY_TRY(PrintResult(Format("{}: ok\n", model.string())));
    } else {
      ++refused;
    }
  }
  if (refused > 0)
    return Fail("{} of {} models cannot be compiled", refused, options.models.size());
  return {};
}

}  // namespace granary
