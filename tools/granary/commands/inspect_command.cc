#include "tools/granary/commands/inspect_command.h"

namespace granary {

Status RunInspect(const InspectOptions& options) {
  // No stage that it prints needs ptxas.
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model, InstalledTaskProgram()));
  return PrintResult(GRANARY_TRY(
      Inspect(source, options.view, GRANARY_TRY(TaskRunner::Create(options.tasks))->scheduler())));
}

}  // namespace granary
