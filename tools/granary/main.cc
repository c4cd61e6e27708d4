// The command line of `granary`, and all that it reads from the environment. Each subcommand is a
// struct of options and a function, in a file of its own that knows nothing of flags.

#include <sched.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>

#include "support/error.h"
#include "tools/granary/cache_command.h"
#include "tools/granary/console.h"
#include "tools/granary/task_runner.h"

namespace granary {
namespace {

constexpr int kFailedJob = 1;
constexpr int kWrongCall = 2;

// Each job takes two descriptors, and a process is commonly allowed 1,024.
constexpr int kMaxJobs = 256;

// What each subcommand does, once its flags are parsed.
using Actions = std::map<const CLI::App*, std::function<Status()>>;

// Adds a subcommand that calls `run`, with the options that `add_flags` binds.
template <typename Options>
void AddCommand(Actions& actions, CLI::App& parent, const char* name, const char* description,
                void (*add_flags)(CLI::App&, Options&), Status (*run)(const Options&)) {
  CLI::App* command = parent.add_subcommand(name, description);
  const auto options = std::make_shared<Options>();
  add_flags(*command, *options);
  actions[command] = [run, options] { return run(*options); };
}

// Empty if the environment names no place for it.
std::filesystem::path DefaultStoreFolder() {
  const auto path_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return std::filesystem::path(value != nullptr ? value : "");
  };
  if (const auto cache = path_in("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "granary";
  if (const auto home = path_in("HOME"); home.is_absolute()) return home / ".cache/granary";
  return {};
}

// Those that this process may run on, which in a container can be far fewer than the machine's.
int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : kMaxJobs;
}

void AddStoreFlags(CLI::App& command, StoreOptions& options) {
  options.folder = DefaultStoreFolder();
  command.add_option("--cache", options.folder, "The folder of the local store")
      ->type_name("DIR")
      ->default_str(options.folder.string());
  command
      .add_option("--cache-size", options.max_bytes,
                  "What the store may hold, such as 500M or 20G; the least recently used goes")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("SIZE")
      ->default_str(FormatBytes(options.max_bytes));
}

[[maybe_unused]] void AddTaskFlags(CLI::App& command, TaskOptions& options) {
  AddStoreFlags(command, options.store);
  command.add_flag("--no-cache", options.no_cache, "Neither read nor write the local store");
  options.jobs = std::min(UsableCores(), kMaxJobs);
  command.add_option("-j,--jobs", options.jobs, "How many tasks run at once")
      ->check(CLI::Range(1, kMaxJobs).description(""))
      ->type_name("N")
      ->capture_default_str();
}

Actions AddCommands(CLI::App& app) {
  Actions actions;
  CLI::App& cache = *app.add_subcommand("cache", "Look after the local store");
  cache.require_subcommand(1);
  AddCommand(actions, cache, "stats", "Show what the store holds", AddStoreFlags, RunCacheStats);
  AddCommand(actions, cache, "gc", "Drop damaged results, and shrink the store to --cache-size",
             AddStoreFlags, RunCacheGc);
  AddCommand(actions, cache, "verify", "Check every result against its digest", AddStoreFlags,
             RunCacheVerify);
  return actions;
}

// The innermost subcommand that the command line named.
const CLI::App* Chosen(const CLI::App* app) {
  const std::vector<CLI::App*> named = app->get_subcommands();
  return named.empty() ? app : Chosen(named.front());
}

int Main(int argc, char** argv) {
  CLI::App app("Compiles ONNX models to native code, each kernel only once.", "granary");
  app.require_subcommand(1);
  const Actions actions = AddCommands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    // CLI11 would answer a misspelt subcommand only by asking for one.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    const std::string problem =
        unknown.empty() ? error.what() : Format("unexpected argument '{}'", unknown.front());
    PrintError(Format("{} (see --help)", problem));
    return kWrongCall;
  }
  const Status status = actions.at(Chosen(&app))();
  if (!status) PrintError(status.error().message);
  return status ? EXIT_SUCCESS : kFailedJob;
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) { return granary::Main(argc, argv); }
