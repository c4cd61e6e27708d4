#include "tools/granary/commands/inspect_command.h"

namespace granary {

Status RunInspect(const InspectOptions& options) {
  // Nothing that this command prints needs ptxas.
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model, InstalledTaskProgram()));
  if (options.lists_passes) return PrintResult(GRANARY_TRY(ProfilePasses(source)));
  if (!options.view) return PrintResult(GRANARY_TRY(InspectAfter(source, options.after_pass)));
  return PrintResult(GRANARY_TRY(
      Inspect(source, *options.view, GRANARY_TRY(TaskRunner::Create(options.tasks))->scheduler())));
}

}  // namespace granary
