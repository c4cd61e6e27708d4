#include "tools/granary/compile_command.h"

#include "compiler/driver/compile.h"
#include "tools/granary/build_command.h"

namespace granary {

Status RunCompile(const CompileOptions& options) {
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model, program));
  const std::string name = options.name.value_or(options.model.stem().string());
  BuildCommand command = GRANARY_TRY(BuildCommand::Start(options, name, program));
  const Result<BuildSummary> build =
      Compile(source, {name, options.folder, options.embeds_weights}, command.runner().scheduler());
  command.Log(name, options.target, build);
  if (!build) return std::unexpected(build.error());
  return PrintResult(Format("{} for {}: {}\n", name, source.target.name,
                            GRANARY_TRY(command.Finish(build->counts))));
}

}  // namespace granary
