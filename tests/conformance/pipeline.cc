#include "tests/conformance/pipeline.h"

#include "cache/local_store.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/host.h"
#include "executor/process_pool.h"
#include "scheduler/scheduler.h"
#include "support/temporary_folder.h"
#include "tools/task/build_id.h"

namespace granary::conformance {

Result<LoadedModel> CompileAndLoad(const std::filesystem::path& model, const BoundInputs& bound) {
  constexpr int kCores = 2;
  static const TemporaryFolder store_folder = Must(TemporaryFolder::Create());
  static LocalStore store({.folder = store_folder.path()});
  static ProcessPool pool("tools/task/granary-task", kCores);
  static Scheduler scheduler({.store = &store, .pool = &pool});

  const ModelSource source{.path = model,
                           .bound = bound,
                           .target = GRANARY_TRY(ResolveTarget("native")),
                           .build_id = std::string(BuildId())};
  // A new path each time, or the dynamic loader could answer with an earlier library.
  const TemporaryFolder compiled = GRANARY_TRY(TemporaryFolder::Create());
  GRANARY_TRY(Compile(source, {"model", compiled.path()}, scheduler));
  return LoadedModel::Load(compiled.path(), "model", kCores);
}

}  // namespace granary::conformance
