#include "tools/granary/task_flags.h"

#include <algorithm>

#include "remote/address.h"
#include "remote/labels.h"
#include "runtime/usable_cpus.h"
#include "support/printable.h"
#include "tools/granary/ci_labels.h"
#include "tools/granary/settings.h"

namespace granary {
namespace {

constexpr size_t kMaxRemoteJobs = 1024;
constexpr int kMaxTimeoutSeconds = 86'400;

CLI::Option* AddSetting(CLI::App& command, const char* name, const char* type, auto& value,
                        const char* description) {
  return command.add_option(name, value, description)->type_name(type)->group(kSettings);
}

// No error shows a value, which may be a secret.
void AddPairsSetting(CLI::App& command, const char* name, const char* description,
                     const std::function<void(std::string key, std::string value)>& add) {
  const auto add_all = [=](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const auto parts = SplitPair(pair);
      if (!parts) throw CLI::ValidationError(name, parts.error().message);
      add(parts->first, parts->second);
    }
  };
  command.add_option_function<std::vector<std::string>>(name, add_all, description)
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE")
      ->group(kSettings);
}

void AddConfigFlag(CLI::App& command) {
  command.add_option("--config", "By default, granary/config.toml under $XDG_CONFIG_HOME")
      ->type_name("FILE")
      ->group(kSettings);
}

void AddJobsFlag(CLI::App& command, int& jobs, int least) {
  jobs = UsableCores();
  AddSetting(command, "-j,--jobs", "N", jobs, "How many tasks run at once on this machine")
      ->check(CLI::Range(least, kMaxJobs).description(""))
      ->capture_default_str();
}

void AddS3Flags(CLI::App& command, S3Options& options) {
  options = S3Defaults();
  AddSetting(command, "--remote-s3-endpoint", "URL", options.endpoint,
             "The server that holds an s3:// bucket; by default $AWS_ENDPOINT_URL, or Amazon's");
  AddSetting(command, "--remote-s3-region", "NAME", options.region,
             "The bucket's region; by default $AWS_REGION, or us-east-1");
  // BindHeaders reads these too.
  for (const auto& [name, variable] : {std::pair{"--remote-s3-access-key", "AWS_ACCESS_KEY_ID"},
                                       {"--remote-s3-secret-key", "AWS_SECRET_ACCESS_KEY"},
                                       {"--remote-s3-session-token", "AWS_SESSION_TOKEN"}}) {
    command.add_option(name)
        ->description(Format("For the config file, in place of ${}", std::string_view(variable)))
        ->type_name("SECRET")
        ->group(kSettings);
  }
}

void AddPlatformFlag(CLI::App& command, std::map<std::string, std::string>& platform) {
  AddPairsSetting(command, "--remote-platform",
                  "A platform property, which matches actions to workers",
                  [&platform](const std::string& name, std::string value) {
                    platform[name] = std::move(value);
                  });
}

void AddMeasureFlag(CLI::App& command, std::string& device) {
  command.add_option("--measure", device, "Time tuners' kernels on this machine, one at a time")
      ->check(CLI::IsMember({"cpu", "gpu"}).description(""))
      ->type_name("cpu|gpu");
}

}  // namespace

int UsableCores() { return std::min(runtime::UsableCpus(), kMaxJobs); }

// This is not a setting, because it changes what is compiled.
void AddPtxasFlag(CLI::App& command, std::filesystem::path& ptxas) {
  command.add_option("--ptxas", ptxas, "CUDA's assembler, for a GPU target; by default, from PATH")
      ->type_name("FILE");
}

void AddConnectionFlags(CLI::App& command, ConnectionOptions& options) {
  AddSetting(command, "--remote-instance", "NAME", options.instance, "The instance on the server");
  // BindHeaders reads these three, since it matters where they were given.
  AddPairsSetting(command, "--remote-header",
                  "Such as 'authorization=Bearer TOKEN', for the URLs that are given with it",
                  [](const std::string& /*name*/, const std::string& /*value*/) {});
  command
      .add_option("--remote-credential-helper",
                  "A program that prints headers, as for Bazel: for the hosts that match PATTERN, "
                  "or else for the URLs that are given with it")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("[PATTERN=]PROGRAM")
      ->group(kSettings);
  command
      .add_flag("--remote-insecure-headers",
                "Send credentials to the URLs that are given with this even without TLS")
      ->group(kSettings);
  AddSetting(command, "--remote-ca", "FILE", options.authority,
             "PEM certificates to trust, instead of the system's");
  AddSetting(command, "--remote-certificate", "FILE", options.certificate,
             "This client's PEM certificate, for mutual TLS");
  AddSetting(command, "--remote-key", "FILE", options.key, "The key of that certificate");
  command
      .add_option_function<int>(
          "--remote-timeout",
          [&options](int seconds) { options.timeout = std::chrono::seconds(seconds); },
          "How long to wait for a server that makes no progress, or is away and needed")
      ->check(CLI::Range(1, kMaxTimeoutSeconds).description(""))
      ->type_name("SECONDS")
      ->default_str(std::to_string(options.timeout.count()))
      ->group(kSettings);
}

void AddFlags(CLI::App& command, StoreOptions& options) {
  AddConfigFlag(command);
  options.folder = UserFolder("XDG_CACHE_HOME", ".cache");
  AddSetting(command, "--cache", "DIR", options.folder, "The folder of the local store")
      ->default_str(options.folder.string());
  AddSetting(command, "--cache-size", "SIZE", options.max_bytes,
             "What the store may hold, such as 500M or 20G; the least recently used goes")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->default_str(FormatBytes(options.max_bytes));
}

void AddFlags(CLI::App& command, TaskOptions& options) {
  AddFlags(command, options.store);
  command.add_flag("--no-cache", options.no_cache, "Neither read nor write the local store")
      ->group(kSettings);
  AddJobsFlag(command, options.jobs, 0);

  RemoteOptions& remote = options.remote;
  AddSetting(command, "--remote-cache", "URL", remote.cache_url,
             "grpc[s]://HOST:PORT, http[s]://HOST[:PORT][/PATH] or s3://BUCKET[/PREFIX]; by "
             "default, the executor");
  AddSetting(command, "--remote-executor", "URL", remote.executor_url,
             "Where what no cache has is compiled");
  AddSetting(command, "--remote-jobs", "N", remote.actions_at_once,
             "How many actions are on the executor at once")
      ->check(CLI::Range(size_t{1}, kMaxRemoteJobs).description(""))
      ->capture_default_str();
  command
      .add_flag("--no-remote-upload", options.no_remote_upload,
                "Keep what is compiled here out of the remote cache")
      ->group(kSettings);
  command
      .add_flag("--remote-required", options.remote_required,
                "Fail if the farm does, instead of finishing locally")
      ->group(kSettings);
  AddPlatformFlag(command, remote.platform);
  AddConnectionFlags(command, remote.connection);
  AddS3Flags(command, remote.connection.s3);
}

void AddBuildLogFlags(CLI::App& command, TaskOptions& options) {
  Labels& labels = options.labels = LabelsFromCi();
  AddPairsSetting(command, "--label",
                  "For reports; user, commit, branch and job come from CI's variables",
                  [&labels](const std::string& name, const std::string& value) {
                    labels[name] = value;
                    if (value.empty()) labels.erase(name);
                    if (const Status checked = CheckLabels(labels); !checked)
                      throw CLI::ValidationError("--label", checked.error().message);
                  });
  options.sends_builds = true;
  command
      .add_flag_function(
          "--no-send-builds", [&options](int64_t count) { options.sends_builds = count <= 0; },
          "Keep each build's record, with its nodes' names, from `granary serve`")
      ->group(kSettings);
}

void AddFlags(CLI::App& command, ServerOptions& options) {
  AddMeasureFlag(command, options.measures);
  command.add_flag("--insecure", options.is_insecure,
                   "Listen beyond loopback even without TLS and tokens");
  AddPtxasFlag(command, options.ptxas);
  AddFlags(command, options.store);
  AddJobsFlag(command, options.jobs, 0);
  const auto problem = [](const std::string& text) {
    return ParseAddress(text).error_or(Error{}).message;
  };
  AddSetting(command, "--listen", "HOST:PORT", options.listen, "Port 0 is any that is free")
      ->check(problem)
      ->capture_default_str();
  AddSetting(command, "--http", "HOST:PORT", options.http, "Also serve the report and /metrics")
      ->check(problem);
  command
      .add_flag("--no-receive-builds", options.no_receive_builds,
                "Tell clients to keep their builds' records, which name their models' nodes")
      ->group(kSettings);
  AddSetting(command, "--tokens", "FILE", options.tokens,
             "Lines of ROLE TOKEN, where a role is read-only, execute-only or read-write");
  AddSetting(command, "--tls-certificate", "FILE", options.tls_certificate,
             "The server's PEM certificate");
  AddSetting(command, "--tls-key", "FILE", options.tls_key, "The key of that certificate");
  AddSetting(command, "--tls-client-ca", "FILE", options.tls_client_authority,
             "Admit only clients whose certificates these vouch for");
}

void AddFlags(CLI::App& command, WorkerOptions& options) {
  command
      .add_option("--server", options.url, "BuildGrid, as grpc://HOST:PORT or grpcs://HOST:PORT")
      ->type_name("URL")
      ->required();
  AddPtxasFlag(command, options.ptxas);
  AddConfigFlag(command);
  AddJobsFlag(command, options.jobs, 1);
  AddMeasureFlag(command, options.measures);
  AddPlatformFlag(command, options.platform);
  AddConnectionFlags(command, options.connection);
}

}  // namespace granary
