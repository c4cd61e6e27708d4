#include "tools/granary/command_flags.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "support/fields.h"
#include "tools/granary/settings.h"
#include "tools/granary/task_flags.h"

namespace granary {
namespace {

constexpr int kMaxRepeats = 10'000'000;
constexpr int kMaxSeconds = 1'000'000;
constexpr size_t kMaxSample = 100'000;

void ReadExtent(const char* flag, const std::string& setting, FixedDims& dims) {
  const size_t mark = setting.rfind('=');
  const int64_t extent = DecodeInteger(setting.substr(mark + 1)).value_or(-1);
  if (mark == std::string::npos || extent < 0) {
    throw CLI::ValidationError(flag, Format("'{}' is not NAME=EXTENT", setting));
  }
  if (dims.emplace(setting.substr(0, mark), extent).first->second != extent) {
    throw CLI::ValidationError(flag, Format("'{}' has two values", setting.substr(0, mark)));
  }
}

void AddDimFlag(CLI::App& command, FixedDims& dims) {
  const auto add_dims = [&dims](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) ReadExtent("--dim", setting, dims);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--dim", add_dims, "Fix a symbolic dimension; one without a name is INPUT:AXIS")
      ->allow_extra_args(false)
      ->type_name("NAME=EXTENT");
}

void AddSeedFlag(CLI::App& command, uint64_t& seed) {
  command.add_option("--seed", seed, "Of the model's random numbers")
      ->type_name("N")
      ->capture_default_str();
}

// A flag whose text `parse` makes into `value`.
template <typename Value>
CLI::Option* AddParsed(CLI::App& command, const char* name, Value& value, auto parse,
                       const char* description) {
  const auto set = [=, &value](const std::string& text) {
    const Result<Value> parsed = parse(text);
    if (!parsed) throw CLI::ValidationError(name, parsed.error().message);
    value = *parsed;
  };
  return command.add_option_function<std::string>(name, set, description);
}

// A flag that may repeat, with a `form` such as INPUT=FILE.
template <typename Value>
void AddPairs(CLI::App& command, const char* name, const char* form,
              std::map<std::string, Value>& pairs, const char* description) {
  const auto add_all = [=, &pairs](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t mark = setting.find('=');
      if (mark == std::string::npos || mark == 0 || mark + 1 == setting.size()) {
        throw CLI::ValidationError(name, Format("'{}' is not {}", setting, std::string_view(form)));
      }
      if (!pairs.emplace(setting.substr(0, mark), setting.substr(mark + 1)).second) {
        throw CLI::ValidationError(name, Format("'{}' has two values", setting.substr(0, mark)));
      }
    }
  };
  command.add_option_function<std::vector<std::string>>(name, add_all, description)
      ->allow_extra_args(false)
      ->type_name(form);
}

// A flag whose value is a name in `choices`. Completion reads them from the name of its type.
template <typename Value>
CLI::Option* AddChoice(CLI::App& command, const char* name, Value& value,
                       const std::vector<std::pair<std::string, Value>>& choices,
                       const char* description) {
  const auto set = [choices, &value](const std::string& chosen) {
    value = std::ranges::find(choices, chosen, &std::pair<std::string, Value>::first)->second;
  };
  return command.add_option_function<std::string>(name, set, description)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(Join(choices, "|", [](const auto& choice) { return choice.first; }));
}

void AddImportFlags(CLI::App& command, ImportOptions& options) {
  AddDimFlag(command, options.dims);
  AddPairs(command, "--bind", "INPUT=FILE", options.bound_files,
           "Turn an input into a constant, from a .pb or .npy file");
  AddPairs(command, "--extern", "OP=SYMBOL", options.externs,
           "Send an operator, such as com.example.Warp, to a C function; :TYPES may follow");
  AddPairs(command, "--state", "INPUTS=OUTPUTS", options.ports.state,
           "Keep outputs as the next run's inputs, as in 'past_key_values.*=present.*'");
  command
      .add_option("--last-position", options.ports.last_position,
                  "Compute only the last position of an output, such as a decoder's logits")
      ->allow_extra_args(false)
      ->type_name("OUTPUT");
  command
      .add_option("--data", options.declared.paths,
                  "A file or folder outside the model's, to which its external data may link")
      ->allow_extra_args(false)
      ->type_name("PATH");
}

void AddLibraryFlag(CLI::App& command, std::vector<std::filesystem::path>& libraries) {
  command.add_option("--library", libraries, "A shared library with the model's extern functions")
      ->allow_extra_args(false)
      ->type_name("FILE");
}

void AddTargetFlags(CLI::App& command, ModelOptions& options) {
  std::vector<std::pair<std::string, std::string>> targets{{options.target, options.target}};
  for (const Target& target : AllTargets()) targets.emplace_back(target.name, target.name);
  AddChoice(command, "--target", options.target, targets, "The machines that the code is for")
      ->default_str(options.target);
  AddParsed(command, "--precision", options.precision, PrecisionNamed,
            "tf32 lets a GPU's tensor cores round the factors of products, and the last two store "
            "weights in 16 bits for a CPU")
      ->type_name("f32|tf32|f16-weights|bf16-weights")
      ->default_str("f32");
  AddPtxasFlag(command, options.ptxas);
  AddImportFlags(command, options);
  AddFlags(command, options.tasks);
}

void AddModelFlags(CLI::App& command, ModelOptions& options) {
  command.add_option("--records", options.records_file, "What `granary tune` has found")
      ->type_name("FILE");
  AddTargetFlags(command, options);
}

void AddThreadsFlag(CLI::App& command, int& threads) {
  threads = UsableCores();
  command.add_option("--threads", threads, "How many threads the model uses")
      ->check(CLI::Range(1, kMaxJobs).description(""))
      ->type_name("N")
      ->capture_default_str();
}

void AddSizesFlag(CLI::App& command, std::vector<FixedDims>& sizes) {
  const auto add_sizes = [&sizes](const std::vector<std::string>& lists) {
    for (const std::string& list : lists) {
      FixedDims& size = sizes.emplace_back();
      for (const auto setting : std::views::split(list, ','))
        ReadExtent("--at", {std::from_range, setting}, size);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--at", add_sizes, "Measure with these extents of the symbolic dimensions; may repeat")
      ->allow_extra_args(false)
      ->type_name("NAME=EXTENT,...");
}

// Those for studying the search, more than for using it.
void AddSearchFlags(CLI::App& command, TuneOptions& options) {
  AddChoice(command, "--search", options.strategy,
            {{"from-rule", Strategy::kFromRule},
             {"from-scratch", Strategy::kFromScratch},
             {"random", Strategy::kRandom}},
            "How to choose candidates")
      ->default_str("from-rule");
  command.add_option("--trials", options.trials, "Try this many candidates of each kernel")
      ->check(CLI::Range(1, kMaxRepeats).description(""))
      ->type_name("N");
  command.add_option("--seed", options.seed, "Of the search's random choices")->type_name("N");
  command.add_option("--log", options.log, "Append a line of JSON for each trial")
      ->type_name("FILE");
}

void AddModelArgument(CLI::App& command, std::filesystem::path& model) {
  command.add_option("MODEL", model, "An .onnx or .onnxtxt file")->type_name("")->required();
}

void AddNameFlag(CLI::App& command, std::optional<std::string>& name) {
  command.add_option("--name", name, "By default, the model file's stem")->type_name("NAME");
}

void AddBuildFlags(CLI::App& command, BuildOptions& options, const char* outputs) {
  command.add_option("-o,--output", options.folder, outputs)->type_name("DIR")->required();
  command.add_flag("--embed-weights", options.embeds_weights,
                   "Put the weights in the libraries too");
  command.add_option("--report", options.report, "Write what the cache saved, as JSON")
      ->type_name("FILE");
  command.add_option("--trace", options.trace, "Write a timeline, for Perfetto")->type_name("FILE");
  AddModelFlags(command, options);
  AddBuildLogFlags(command, options.tasks);
}

// None is a setting, so the labels that this machine gives its builds do not narrow a report.
void AddSelectionFlags(CLI::App& command, Selection& selection) {
  const auto add = [&](const char* name, const char* type, const char* description) {
    return command.add_option(name)->description(description)->type_name(type);
  };
  const std::array flags{
      add("--since", "WHEN", "A day such as 2026-01-31, or a time such as 12h or 7d"),
      add("--until", "WHEN", "The last day, or a time"),
      add("--compare", "WHEN", "Compare with an earlier period that begins then"),
      add("--model", "NAME", "Only the builds of this model"),
      add("--label", "NAME=VALUE", "Only the builds with this label; may repeat")->take_all()};
  command.callback([&selection, flags] {
    Query query;
    for (const CLI::Option* flag : flags) {
      for (const std::string& value : flag->results()) {
        if (value.empty()) throw CLI::ValidationError(flag->get_name(), "it needs a value");
        query.emplace(flag->get_lnames().front(), value);
      }
    }
    const Result<Selection> parsed = ParseSelection(query);
    if (!parsed) throw CLI::ValidationError("--" + parsed.error().message);
    selection = *parsed;
  });
}

}  // namespace

void AddFlags(CLI::App& command, CompileOptions& options) {
  AddModelArgument(command, options.model);
  AddNameFlag(command, options.name);
  AddBuildFlags(command, options, "Gets NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json");
  command.add_flag("--pkg-config", options.writes_pkg_config, "Also write NAME.pc");
  command
      .add_option("--depfile", options.depfile, "List the files that were read, for Make or Ninja")
      ->type_name("FILE");
  command.add_flag("--for-bazel", options.declared.is_for_bazel,
                   "Refuse external data that --data does not name");
}

void AddFlags(CLI::App& command, RunOptions& options) {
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
  AddLibraryFlag(command, options.libraries);
  AddThreadsFlag(command, options.threads);
  AddSeedFlag(command, options.seed);
  command.add_flag("--profile", options.profiles, "Print each kernel's time, GFLOP/s and GB/s");
  command.add_option("--repeat", options.repeats, "Time N more runs, and print median_ms=NUMBER")
      ->check(CLI::Range(1, kMaxRepeats).description(""))
      ->type_name("N");
}

void AddFlags(CLI::App& command, VerifyOptions& options) {
  command.add_option("CASE_DIR", options.cases, "Holds model.onnx and test_data_set_0, and so on")
      ->type_name("")
      ->required();
  CLI::Option* name =
      command.add_option("--name", options.name, "The model in that folder")->type_name("NAME");
  command
      .add_option("--compiled", options.compiled,
                  "Test what is compiled here; each CASE_DIR is then a data set")
      ->type_name("DIR")
      ->needs(name);
  AddLibraryFlag(command, options.libraries);
  AddSeedFlag(command, options.seed);
  CLI::Option* tolerance =
      command.add_option("--tolerance", options.tolerance, "As a fraction of each element's scale")
          ->check(CLI::Range(0.0, 1.0).description(""))
          ->type_name("FRACTION")
          ->capture_default_str();
  command.add_option("--rtol", options.rtol, "Or allow this fraction of each element (1e-3)")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("FRACTION")
      ->excludes(tolerance);
  command.add_option("--atol", options.atol, "and this difference besides (1e-5)")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("NUMBER")
      ->excludes(tolerance);
  CLI::Option* distance =
      command
          .add_option("--distance", options.distance,
                      "For a quantised model: allow this fraction of each output's Euclidean norm")
          ->check(CLI::Range(0.0, 1.0).description(""))
          ->type_name("FRACTION");
  command
      .add_option("--original", options.original,
                  "Or allow about the expected outputs' distance from this unquantised model's")
      ->type_name("MODEL")
      ->excludes(distance);
  command.add_option("--model", options.model, "Compile this in place of each case's model.onnx")
      ->type_name("MODEL")
      ->excludes("--compiled");
  // The package's launcher takes this flag before the program starts.
  const auto refuse = [](const std::string& /*model*/) {
    throw CLI::ValidationError("--onnxruntime", "it needs the Python package's `granary` command");
  };
  command
      .add_option_function<std::string>("--onnxruntime", refuse,
                                        "Instead of CASE_DIR: compare a model with ONNX Runtime")
      ->type_name("MODEL");
  AddModelFlags(command, options);
}

void AddFlags(CLI::App& command, WeightsOptions& options) {
  command.add_option("FILE", options.files, "A NAME.weights")->type_name("")->required();
}

void AddFlags(CLI::App& command, CheckOptions& options) {
  command.add_option("MODEL", options.models, "An .onnx or .onnxtxt file")
      ->type_name("")
      ->required();
  command.add_flag("--json", options.prints_json, "Print the findings as JSON");
  AddImportFlags(command, options);
}

void AddFlags(CLI::App& command, InspectOptions& options) {
  AddModelArgument(command, options.model);
  CLI::Option* stage = AddChoice(command, "--stage", options.view,
                                 {{"graph", View::kGraph},
                                  {"regions", View::kRegions},
                                  {"plan", View::kPlan},
                                  {"kernels", View::kKernels},
                                  {"tensors", View::kTensors},
                                  {"loops", View::kLoops},
                                  {"llvm", View::kLlvm},
                                  {"asm", View::kAssembly}},
                                 "What to print");
  std::vector<std::pair<std::string, std::string>> passes;
  for (const std::string_view pass : InspectablePasses()) passes.emplace_back(pass, pass);
  CLI::Option* after =
      AddChoice(command, "--after", options.after_pass, passes, "Or print the IR after this pass")
          ->excludes(stage);
  command
      .add_flag("--passes", options.lists_passes,
                "Or list the passes, each with its time and the size of the IR after it")
      ->excludes(stage)
      ->excludes(after);
  AddModelFlags(command, options);
  command.callback([&options] {
    if (!options.view && options.after_pass.empty() && !options.lists_passes)
      throw CLI::RequiredError("--stage, --after or --passes");
  });
}

void AddFlags(CLI::App& command, BatchOptions& options) {
  command.add_option("MODELS", options.models, "A folder of models, or a JSON manifest")
      ->type_name("")
      ->required();
  AddParsed(command, "--shard", options.shard, Shard::Parse, "Every Nth model, from the Ith")
      ->type_name("I/N");
  AddBuildFlags(command, options, "Gets a folder for each model");
  const CLI::Option* target =
      command.get_option("--target")
          ->take_all()
          ->description("The machines that the code is for; if it repeats, each gets a folder");
  command.callback([&options, target] {
    options.targets = target->count() > 0 ? target->results() : std::vector{options.target};
  });
}

void AddFlags(CLI::App& command, TuneOptions& options) {
  command
      .add_option("MODEL", options.models, "A model, a folder of them, or a batch's .json manifest")
      ->type_name("");
  command.add_option("--records", options.output, "Gets the records, beside those it has")
      ->type_name("FILE")
      ->required();
  command.add_option("--merge", options.merged_files, "First add the records of another file")
      ->allow_extra_args(false)
      ->type_name("FILE");
  command.add_option("--seconds", options.seconds, "The most that the whole command takes")
      ->check(CLI::Range(1, kMaxSeconds).description(""))
      ->type_name("N")
      ->capture_default_str();
  AddThreadsFlag(command, options.threads);
  AddSizesFlag(command, options.sizes);
  command.add_flag("--again", options.again, "Also tune the kernels that have a record");
  command.add_flag("--prune", options.prunes, "Only drop the records that none of the models uses");
  command
      .add_option("--processor", options.processor, "Measure on the farm's workers that offer this")
      ->type_name("NAME");
  command.add_option("--cost-model", options.cost_model, "trees, random, or a program of your own")
      ->type_name("MODEL")
      ->capture_default_str();
  command
      .add_option("--cost-model-file", options.cost_model_file,
                  "Load the cost model, if this exists, and save it at the end")
      ->type_name("FILE");
  AddSearchFlags(command, options);
  AddTargetFlags(command, options);
  command.callback([&options] {
    if (options.models.empty() && (options.prunes || options.merged_files.empty()))
      throw CLI::RequiredError("MODEL");
  });
}

void AddFlags(CLI::App& command, ExplainOptions& options) {
  AddModelArgument(command, options.model);
  AddNameFlag(command, options.name);
  command.add_flag("--json", options.is_json, "For a program to read");
  AddModelFlags(command, options);
}

void AddFlags(CLI::App& command, ReportOptions& options) {
  command.add_flag("--json", options.is_json, "For a program to read");
  command.add_option("--html", options.html, "Also write one page, with charts")->type_name("FILE");
  command.add_option("--export", options.exported, "Also write the selected builds, for --log")
      ->type_name("FILE");
  CLI::Option* logs =
      command.add_option("--log", options.logs, "Read exported logs instead of the store's")
          ->type_name("FILE");
  // Here it is not a setting, so that the farm that builds use does not change what is reported.
  command
      .add_option("--remote-cache", options.server_url, "Or read the log of this `granary serve`")
      ->check([](const std::string& url) { return url.empty() ? "it needs a value" : ""; })
      ->type_name("URL")
      ->excludes(logs);
  AddSelectionFlags(command, options.selection);
  command.add_option("--min-hit-rate", options.min_hit_rate, "Fail below this, from 0 to 1")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("FRACTION");
  AddFlags(command, options.store);
  AddConnectionFlags(command, options.connection);
}

void AddFlags(CLI::App& command, AuditOptions& options) {
  command.add_option("--sample", options.sample, "How many kernels and links")
      ->check(CLI::Range(size_t{1}, kMaxSample).description(""))
      ->type_name("N")
      ->capture_default_str();
  command.add_flag("--repair", options.repairs, "Replace the results that differ");
  AddPtxasFlag(command, options.ptxas);
  AddFlags(command, options.tasks);
}

void AddFlags(CLI::App& command, PushOptions& options) {
  AddPtxasFlag(command, options.ptxas);
  AddFlags(command, options.tasks);
}

void AddFlags(CLI::App& command, BazelOptions& options) {
  command
      .add_option("@FILE", options.parameter_file, "The arguments of `compile`, one on each line")
      ->type_name("");
  command.add_flag("--persistent_worker", options.is_worker,
                   "Take them from Bazel instead, again and again");
  command
      .add_option("--environment", options.environment_file,
                  "The worker's variables, as NAME=VALUE with a zero byte after each")
      ->type_name("FILE");
  AddFlags(command, options.tasks);
  AddBuildLogFlags(command, options.tasks);
  command.callback([&] { options.settings = GivenSettings(command); });
}

}  // namespace granary
