// Preloaded into `granary`, this starts the program $TASK_STAND_IN wherever a task process is due.
// So a test can make a task crash or hang, which the installed program, the only one that `granary`
// accepts, does not do on demand.

#include <spawn.h>

#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" int posix_spawnp(pid_t* id, const char* /*program*/,
                            const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, char* const* arguments,
                            char* const* environment) {
  return posix_spawn(id, std::getenv("TASK_STAND_IN"), actions, attributes, arguments, environment);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
