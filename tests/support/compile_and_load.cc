#include "tests/support/compile_and_load.h"

#include <cstdlib>

#include "cache/local_store.h"
#include "compiler/driver/compile.h"
#include "compiler/target/host.h"
#include "executor/process_pool.h"
#include "scheduler/scheduler.h"
#include "support/temporary_folder.h"
#include "tools/granary/common/programs.h"

namespace granary {

Result<LoadedModel> CompileAndLoad(ImportedModel model, std::string_view target) {
  constexpr int kCores = 2;
  static const TemporaryFolder store_folder = Must(TemporaryFolder::Create());
  static LocalStore store({.folder = store_folder.path()});
  static const TaskProgram program = Must(FindPrograms(std::getenv("PTXAS"), PtxasUse::kRequired));
  static ProcessPool pool("tools/task/granary-task", kCores, program.Arguments());
  static Scheduler scheduler({.store = &store, .pool = &pool});

  const ModelSource source{.target = GRANARY_TRY(ResolveTarget(target)),
                           .build_id = BuildIdOf(program)};
  // A new path each time, or the dynamic loader could answer with an earlier library.
  const TemporaryFolder compiled = GRANARY_TRY(TemporaryFolder::Create());
  GRANARY_TRY(Compile(std::move(model), source, {"model", compiled.path()}, scheduler));
  return LoadedModel::Load(compiled.path(), "model", kCores);
}

}  // namespace granary
