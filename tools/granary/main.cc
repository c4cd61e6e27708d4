// The command line of `granary`. Each subcommand is a struct of options and a function, in a file
// of its own that knows nothing of flags.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <system_error>

#include "support/error.h"
#include "tools/granary/command_flags.h"
#include "tools/granary/commands/cache_command.h"
#include "tools/granary/commands/serve_command.h"
#include "tools/granary/commands/worker_command.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/version.h"
#include "tools/granary/complete.h"
#include "tools/granary/remote_headers.h"
#include "tools/granary/settings.h"
#include "tools/granary/task_flags.h"
#include "tools/task/build_id.h"

namespace granary {
namespace {

constexpr int kFailedJob = 1;
constexpr int kWrongCall = 2;

// What each subcommand does, once its flags are parsed.
using Actions = std::map<const CLI::App*, std::function<Status(const std::vector<UrlHeaders>&)>>;

// Adds a subcommand that calls `run`, with the flags of its options.
template <typename Options>
void AddCommand(Actions& actions, CLI::App& parent, const char* name, const char* description,
                Status (*run)(const Options&)) {
  CLI::App* command = parent.add_subcommand(name, description);
  const auto options = std::make_shared<Options>();
  AddFlags(*command, *options);
  actions[command] = [run, options](const std::vector<UrlHeaders>& headers) -> Status {
    if constexpr (requires { options->tasks; }) options->tasks.remote.connection.headers = headers;
    if constexpr (requires { options->connection; }) options->connection.headers = headers;
    if constexpr (std::derived_from<Options, ModelOptions>) GRANARY_TRY(options->ReadFiles());
    return run(*options);
  };
}

Actions AddCommands(CLI::App& app) {
  Actions actions;
  AddCommand(actions, app, "compile", "Compile a model to a C library", RunCompile);
  AddCommand(actions, app, "run", "Run a compiled model on tensors from files", RunModel);
  AddCommand(actions, app, "verify", "Compile and run test cases, and compare their outputs",
             RunVerify);
  AddCommand(actions, app, "check", "List every unsupported node, without compiling", RunCheck);
  AddCommand(actions, app, "inspect", "Print a model at one stage of compiling", RunInspect);
  AddCommand(actions, app, "batch", "Compile many models as one job", RunBatch);
  AddCommand(actions, app, "tune", "Search for faster schedules, and record them", RunTune);
  AddCommand(actions, app, "serve", "Be a team's remote cache and executor", RunServe);
  AddCommand(actions, app, "worker", "Run the tasks of a BuildGrid cluster", RunWorker);
  AddCommand(actions, app, "explain", "Say which kernels would be compiled, and why", RunExplain);
  AddCommand(actions, app, "report", "Show what the cache saved", RunReport);
  AddCommand(actions, app, "bazel", "What the Bazel rules run", RunBazel);
  CLI::App& weights = *app.add_subcommand("weights", "Look after weights files");
  weights.require_subcommand(1);
  AddCommand(actions, weights, "verify", "Check files against their checksums", RunWeightsVerify);
  CLI::App& cache = *app.add_subcommand("cache", "Look after the local store");
  cache.require_subcommand(1);
  AddCommand(actions, cache, "stats", "Show what the store holds", RunCacheStats);
  AddCommand(actions, cache, "gc", "Drop damaged results, and shrink the store to --cache-size",
             RunCacheGc);
  AddCommand(actions, cache, "verify", "Check every result against its digest", RunCacheVerify);
  AddCommand(actions, cache, "audit", "Compile a sample of cached tasks again, and compare",
             RunAudit);
  return actions;
}

// The innermost subcommand that the command line named.
CLI::App* Chosen(CLI::App* app) {
  const std::vector<CLI::App*> named = app->get_subcommands();
  return named.empty() ? app : Chosen(named.front());
}

// Unfinished files have no names, so there is nothing to clean up.
[[noreturn]] void ExitOutOfMemory() {
  std::fputs("granary: error: out of memory\n", stderr);
  std::_Exit(kFailedJob);
}

// Libraries also take memory without `new`. RocksDB terminates when it cannot map some, and throws
// when it cannot start a thread, from where it cannot be unwound and often on a thread of its own.
[[noreturn]] void ExitIfOutOfResources() {
  if (std::current_exception() == nullptr && errno == ENOMEM) ExitOutOfMemory();
  try {
    if (std::current_exception() != nullptr) throw;
  } catch (const std::bad_alloc&) {
    ExitOutOfMemory();
  } catch (const std::exception& error) {
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system == nullptr || system->code() != std::errc::resource_unavailable_try_again)
      Bug(error.what());
    std::fputs("granary: error: out of memory, or of threads\n", stderr);
    std::_Exit(kFailedJob);
  }
  std::abort();
}

int Main(int argc, char** argv) {
  std::set_new_handler(ExitOutOfMemory);
  std::set_terminate(ExitIfOutOfResources);
  CLI::App app("Compiles ONNX models to native code, each kernel only once.", "granary");
  app.require_subcommand(1);
  app.set_version_flag("--version", Format("granary {} (build {})", kProgramVersion, BuildId()),
                       "Print the version, and the build id that is in every key");
  const Actions actions = AddCommands(app);
  // The words of a command that is half typed would not parse.
  if (argc > 2 && std::string_view(argv[1]) == "--complete")
    return PrintResult(Complete(app, {argv + 2, argv + argc})) ? EXIT_SUCCESS : kFailedJob;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    // CLI11 would answer a misspelt subcommand only by asking for one.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    // The value of a misspelt flag may be a token.
    std::string problem = unknown.empty()
                              ? error.what()
                              : Format("unexpected argument '{}'",
                                       unknown.front().substr(0, unknown.front().find('=')));
    const CLI::Option* header = Chosen(&app)->get_option_no_throw("--remote-header");
    if (!unknown.empty() && header != nullptr && header->count() > 0) {
      // It may be the rest of a token.
      problem = "unexpected argument, perhaps of a --remote-header that needs quotes";
    }
    PrintError(Format("{} (see --help)", problem));
    return kWrongCall;
  }
  const auto headers = ApplySettings(app, *Chosen(&app)).and_then(BindHeaders);
  if (!headers) {
    PrintError(headers.error().message);
    return kWrongCall;
  }
  const Status status = actions.at(Chosen(&app))(*headers);
  if (!status) PrintError(status.error().message);
  return status ? EXIT_SUCCESS : kFailedJob;
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) { return granary::Main(argc, argv); }
