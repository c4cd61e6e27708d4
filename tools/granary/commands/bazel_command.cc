#include "tools/granary/commands/bazel_command.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <ranges>

#include "support/descriptor.h"
#include "support/file.h"

namespace granary {
namespace {

using Json = nlohmann::json;

struct Ended {
  int status;
  std::string messages;
};

// Runs `granary compile` in a child process, so that no model can crash the worker or leave state
// in it. Its summary is dropped, since times and hits go to the build log.
Result<Ended> RunCompiler(std::vector<std::string> arguments, char** environment) {
  arguments.insert(arguments.begin(), {"granary", "compile", "--for-bazel"});
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const Descriptor messages(memfd_create("messages", MFD_CLOEXEC));
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  const pid_t child = messages && nothing ? fork() : -1;
  if (child < 0) return Fail("cannot start a process: {}", LastSystemError());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(*nothing, STDIN_FILENO);
    dup2(*nothing, STDOUT_FILENO);
    dup2(*messages, STDERR_FILENO);
    execve("/proc/self/exe", argv.data(), environment);
    _exit(EXIT_FAILURE);
  }
  int end = 0;
  waitpid(child, &end, 0);
  std::string text(GRANARY_TRY(MapFile(Format("/proc/self/fd/{}", *messages))).view);
  if (WIFEXITED(end)) return Ended{WEXITSTATUS(end), text};
  return Ended{EXIT_FAILURE,
               Format("{}granary: error: it ended with signal {}\n", text, WTERMSIG(end))};
}

Status RunOnce(const std::string& parameter_file) {
  const SharedBytes file = GRANARY_TRY(MapFile(parameter_file));
  std::vector<std::string> arguments{"--no-cache"};
  for (const auto line : std::views::split(file.view, '\n')) {
    if (!line.empty()) arguments.emplace_back(std::string_view(line));
  }
  char* no_variables = nullptr;
  const Ended ended = GRANARY_TRY(RunCompiler(arguments, &no_variables));
  std::cerr << ended.messages;
  if (ended.status != 0) std::exit(ended.status);
  return {};
}

// Answers requests in Bazel's JSON worker protocol, until standard input ends.
Status Work(const std::vector<std::string>& settings) {
  // Bazel passes on no variables, and the store and the config file are found from this one.
  if (const passwd* user = getpwuid(getuid())) setenv("HOME", user->pw_dir, /*replace=*/0);
  while (!(std::cin >> std::ws).eof()) {
    std::vector<std::string> arguments = settings;
    Json response;
    try {
      Json request;
      std::cin >> request;
      arguments.append_range(request.value("arguments", std::vector<std::string>()));
      // Under a rule other than ours, only the request says what the action's inputs are.
      for (const Json& input : request.value("inputs", Json::array()))
        arguments.push_back("--data=" + input.at("path").get<std::string>());
      response["requestId"] = request.value("requestId", 0);
    } catch (const Json::exception&) {
      return Fail("standard input holds something other than Bazel's work requests, in JSON");
    }
    const Ended ended = GRANARY_TRY(RunCompiler(arguments, environ));
    response["exitCode"] = ended.status;
    response["output"] = ended.messages;
    GRANARY_TRY(PrintResult(response.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"));
  }
  return {};
}

}  // namespace

Status RunBazel(const BazelOptions& options) {
  if (options.is_worker) return Work(options.settings);
  if (!options.parameter_file.starts_with('@'))
    return Fail("it needs @FILE or --persistent_worker");
  return RunOnce(options.parameter_file.substr(1));
}

}  // namespace granary
