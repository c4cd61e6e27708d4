// The command line of `granary`. Each subcommand is a
// struct of options and a function, in a file of its own that knows nothing of flags.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>

#include "support/error.h"
#include "support/fields.h"
#include "tools/granary/batch_command.h"
#include "tools/granary/cache_command.h"
#include "tools/granary/check_command.h"
#include "tools/granary/compile_command.h"
#include "tools/granary/console.h"
#include "tools/granary/inspect_command.h"
#include "tools/granary/run_command.h"
#include "tools/granary/serve_command.h"
#include "tools/granary/settings.h"
#include "tools/granary/task_flags.h"
#include "tools/granary/verify_command.h"
#include "tools/granary/worker_command.h"
#include "tools/task/build_id.h"

namespace granary {
namespace {

constexpr std::string_view kVersion = "0.1.0";

constexpr int kFailedJob = 1;
constexpr int kWrongCall = 2;

constexpr int kMaxRepeats = 10'000'000;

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

void AddDimFlag(CLI::App& command, FixedDims& dims) {
  const auto add_dims = [&dims](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t mark = setting.rfind('=');
      const int64_t extent = DecodeInteger(setting.substr(mark + 1)).value_or(-1);
      if (mark == std::string::npos || extent < 0) {
        throw CLI::ValidationError("--dim", Format("'{}' is not NAME=EXTENT", setting));
      }
      if (dims.emplace(setting.substr(0, mark), extent).first->second != extent) {
        throw CLI::ValidationError("--dim", Format("'{}' has two values", setting.substr(0, mark)));
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--dim", add_dims, "Fix a symbolic dimension; one without a name is INPUT:AXIS")
      ->allow_extra_args(false)
      ->type_name("NAME=EXTENT");
}

void AddBindFlag(CLI::App& command, std::map<std::string, std::filesystem::path>& files) {
  const auto add_files = [&files](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t mark = setting.find('=');
      if (mark == std::string::npos || mark == 0 || mark + 1 == setting.size()) {
        throw CLI::ValidationError("--bind", Format("'{}' is not INPUT=FILE", setting));
      }
      if (!files.emplace(setting.substr(0, mark), setting.substr(mark + 1)).second) {
        throw CLI::ValidationError("--bind",
                                   Format("'{}' has two values", setting.substr(0, mark)));
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--bind", add_files, "Turn an input into a constant, from a .pb or .npy file")
      ->allow_extra_args(false)
      ->type_name("INPUT=FILE");
}

void AddImportFlags(CLI::App& command, ImportOptions& options) {
  AddDimFlag(command, options.dims);
  AddBindFlag(command, options.bound_files);
}

void AddModelFlags(CLI::App& command, ModelOptions& options) {
  std::vector<std::string> targets{options.target};
  for (const Target& target : AllTargets()) targets.emplace_back(target.name);
  command
      .add_option("--target", options.target,
                  "The machines that the code is for: " + Join(targets, ", "))
      ->check(CLI::IsMember(targets).description(""))
      ->type_name("TARGET")
      ->capture_default_str();
  AddImportFlags(command, options);
  AddTaskFlags(command, options.tasks);
}

void AddCompileFlags(CLI::App& command, CompileOptions& options) {
  command.add_option("MODEL", options.model, "An .onnx or .onnxtxt file")
      ->type_name("")
      ->required();
  command
      .add_option("-o,--output", options.folder,
                  "Gets NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json")
      ->type_name("DIR")
      ->required();
  command.add_option("--name", options.name, "By default, the model file's stem")
      ->type_name("NAME");
  command.add_option("--report", options.report, "Write what the cache saved, as JSON")
      ->type_name("FILE");
  AddModelFlags(command, options);
}

void AddRunFlags(CLI::App& command, RunOptions& options) {
  command.add_option("DIR", options.folder, "What `granary compile` wrote")
      ->type_name("")
      ->required();
  command.add_option("--inputs", options.inputs, "Holds input_0.pb or input_0.npy, and so on")
      ->type_name("DIR")
      ->required();
  command.add_option("--outputs", options.outputs, "Gets output_0 and so on, in the same format")
      ->type_name("DIR")
      ->required();
  command.add_option("--name", options.name, "Which model, if the folder holds several")
      ->type_name("NAME");
  options.threads = UsableCores();
  command.add_option("--threads", options.threads, "How many threads the model uses")
      ->check(CLI::Range(1, kMaxJobs).description(""))
      ->type_name("N")
      ->capture_default_str();
  command.add_option("--repeat", options.repeats, "Time N more runs, and print median_ms=NUMBER")
      ->check(CLI::Range(1, kMaxRepeats).description(""))
      ->type_name("N");
}

void AddVerifyFlags(CLI::App& command, VerifyOptions& options) {
  command.add_option("CASE_DIR", options.cases, "Holds model.onnx and test_data_set_0, and so on")
      ->type_name("")
      ->required();
  command
      .add_option("--tolerance", options.tolerance, "As a fraction of each output's largest value")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("FRACTION")
      ->capture_default_str();
  AddModelFlags(command, options);
}

void AddCheckFlags(CLI::App& command, CheckOptions& options) {
  command.add_option("MODEL", options.models, "An .onnx or .onnxtxt file")
      ->type_name("")
      ->required();
  AddImportFlags(command, options);
}

void AddInspectFlags(CLI::App& command, InspectOptions& options) {
  static const std::map<std::string, View> views{
      {"graph", View::kGraph}, {"kernels", View::kKernels}, {"tensors", View::kTensors},
      {"loops", View::kLoops}, {"llvm", View::kLlvm},       {"asm", View::kAssembly}};
  command.add_option("MODEL", options.model, "An .onnx or .onnxtxt file")
      ->type_name("")
      ->required();
  command
      .add_option_function<std::string>(
          "--stage", [&options](const std::string& name) { options.view = views.at(name); },
          "graph, kernels, tensors, loops, llvm or asm")
      ->check(CLI::IsMember(views).description(""))
      ->type_name("STAGE")
      ->required();
  AddModelFlags(command, options);
}

void AddBatchFlags(CLI::App& command, BatchOptions& options) {
  command.add_option("MODELS", options.models, "A folder of models, or a JSON manifest")
      ->type_name("")
      ->required();
  command.add_option("-o,--output", options.folder, "Gets a folder for each model")
      ->type_name("DIR")
      ->required();
  command.add_option("--report", options.report, "Write the totals and each model's, as JSON")
      ->type_name("FILE");
  const auto set_shard = [&options](const std::string& text) {
    const Result<Shard> shard = Shard::Parse(text);
    if (!shard) throw CLI::ValidationError("--shard", shard.error().message);
    options.shard = *shard;
  };
  command.add_option_function<std::string>("--shard", set_shard, "Every Nth model, from the Ith")
      ->type_name("I/N");
  AddModelFlags(command, options);
}

Actions AddCommands(CLI::App& app) {
  Actions actions;
  AddCommand(actions, app, "compile", "Compile a model to a C library", AddCompileFlags,
             RunCompile);
  AddCommand(actions, app, "run", "Run a compiled model on tensors from files", AddRunFlags,
             RunModel);
  AddCommand(actions, app, "verify", "Compile and run test cases, and compare their outputs",
             AddVerifyFlags, RunVerify);
  AddCommand(actions, app, "check", "List every unsupported node, without compiling", AddCheckFlags,
             RunCheck);
  AddCommand(actions, app, "inspect", "Print a model at one stage of compiling", AddInspectFlags,
             RunInspect);
  AddCommand(actions, app, "batch", "Compile many models as one job", AddBatchFlags, RunBatch);
  AddCommand(actions, app, "serve", "Be a team's remote cache and executor", AddServeFlags,
             RunServe);
  AddCommand(actions, app, "worker", "Run the tasks of a BuildGrid cluster", AddWorkerFlags,
             RunWorker);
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
CLI::App* Chosen(CLI::App* app) {
  const std::vector<CLI::App*> named = app->get_subcommands();
  return named.empty() ? app : Chosen(named.front());
}

int Main(int argc, char** argv) {
  CLI::App app("Compiles ONNX models to native code, each kernel only once.", "granary");
  app.require_subcommand(1);
  app.set_version_flag("--version", Format("granary {} (build {})", kVersion, BuildId()),
                       "Print the version, and the build id that is in every key");
  const Actions actions = AddCommands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    // CLI11 would answer a misspelt subcommand only by asking for one.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    std::string problem =
        unknown.empty() ? error.what() : Format("unexpected argument '{}'", unknown.front());
    const CLI::Option* header = Chosen(&app)->get_option_no_throw("--remote-header");
    if (!unknown.empty() && header != nullptr && header->count() > 0) {
      // It may be the rest of a token.
      problem = "unexpected argument, perhaps of a --remote-header that needs quotes";
    }
    PrintError(Format("{} (see --help)", problem));
    return kWrongCall;
  }
  if (const Status applied = ApplySettings(app, *Chosen(&app)); !applied) {
    PrintError(applied.error().message);
    return kWrongCall;
  }
  const Status status = actions.at(Chosen(&app))();
  if (!status) PrintError(status.error().message);
  return status ? EXIT_SUCCESS : kFailedJob;
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) { return granary::Main(argc, argv); }
