#include "tools/granary/compile_command.h"

#include <malloc.h>

#include "compiler/driver/compile.h"
#include "support/file.h"
#include "tools/granary/build_command.h"
#include "tools/granary/pkg_config.h"

namespace granary {
namespace {

// Each pass frees one graph and builds another. Past 32 MB, malloc would give the first back to the
// system and fault the second in afresh, which makes large graphs slower for each node.
void KeepFreedMemory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

}  // namespace

Status RunCompile(const CompileOptions& options) {
  KeepFreedMemory();
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model, program));
  const std::string name = options.name.value_or(options.model.stem().string());
  const std::string pkg_config = options.writes_pkg_config ? GRANARY_TRY(PkgConfigFile(name)) : "";
  BuildCommand command = GRANARY_TRY(BuildCommand::Start(options, name, program));
  const Result<BuildSummary> build =
      Compile(source, {name, options.folder, options.embeds_weights}, command.runner().scheduler());
  command.Log(name, options.target, build);
  if (!build) return std::unexpected(build.error());
  if (options.writes_pkg_config)
    GRANARY_TRY(WriteFile(options.folder / (name + ".pc"), pkg_config));
  return PrintResult(Format("{} for {}: {}\n", name, source.target.name,
                            GRANARY_TRY(command.Finish(build->counts))));
}

}  // namespace granary
