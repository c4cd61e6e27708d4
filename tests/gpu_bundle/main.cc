// `gpu_check` runs the cases of the bundle that contains it, on a real GPU.
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "tests/gpu_bundle/peers.h"
#include "tests/gpu_bundle/run_case.h"

namespace granary::gpu_bundle {
namespace {

constexpr std::string_view kUsage = R"(usage: gpu_check [--list] [--timeout SECONDS] [PATTERN...]

Runs the cases whose names contain a pattern, in which * and ? are wildcards; by default, all.
Each may take 120 seconds. The exit status is 1 if a case fails, and 2 if none could run.)";

constexpr std::string_view kLegend =
    R"(An error is a fraction of the largest expected value, and its tolerance follows it. A time is the
median for one call and the wait for it, on device tensors; time/overhead shows the least possible.
A ratio is the peer's time over ours, so above 1 we are faster.)";

enum ExitStatus : uint8_t { kPassed, kFailed, kCannotRun };

struct Options {
  bool lists = false;
  unsigned timeout = 120;
  std::filesystem::path bundle;
  std::vector<Case> cases;
};

void PrintLine(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

ExitStatus Refuse(const Error& error) {
  std::fputs(Format("error: {}\n", error.message).c_str(), stderr);
  return kCannotRun;
}

Result<Options> ReadOptions(std::span<char*> arguments) {
  Options options;
  std::vector<std::string_view> patterns;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--list") {
      options.lists = true;
    } else if (argument == "--timeout" && i + 1 < arguments.size()) {
      const std::string_view text = arguments[++i];
      if (std::from_chars(text.begin(), text.end(), options.timeout) !=
          std::from_chars_result{text.end(), std::errc()})
        return Fail("'{}' is not a number of seconds", text);
    } else if (argument.starts_with('-')) {
      return Fail("unexpected '{}'\n{}", argument, kUsage);
    } else {
      patterns.push_back(argument);
    }
  }
  if (patterns.empty()) patterns = {""};

  options.bundle = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  options.cases = GRANARY_TRY(ReadCases(options.bundle));
  const auto matches = [](std::string_view pattern, const Case& test) {
    return fnmatch(Format("*{}*", pattern).c_str(), test.name.c_str(), 0) == 0;
  };
  for (const std::string_view pattern : patterns) {
    if (std::ranges::none_of(options.cases, std::bind_front(matches, pattern)))
      return Fail("no case's name contains '{}'; --list shows them", pattern);
  }
  std::erase_if(options.cases, [&](const Case& test) {
    return std::ranges::none_of(patterns, std::bind_back(matches, test));
  });
  return options;
}

void PrintPreamble(const Gpu& gpu) {
  PrintLine(Format("GPU 0 is sm_{}.", gpu.capability));
  for (const std::string_view peer : {"cuBLAS", "cuDNN"}) {
    const Result<CLibrary> library = OpenPeer(peer);
    PrintLine(
        library
            ? Format("{} is {}.", peer, library->name)
            : Format("{} is absent. If it is installed, add its folder to LD_LIBRARY_PATH.", peer));
  }
  PrintLine(Format("{}\n", kLegend));
}

// Runs cases from `next` on, and leaves it at the first that fails.
ExitStatus Work(const Options& options, size_t& next) {
  const Result<Gpu> gpu = Gpu::Open();
  if (!gpu) return Refuse(gpu.error());
  if (next == 0) PrintPreamble(*gpu);
  for (; next < options.cases.size(); ++next) {
    const Case& test = options.cases[next];
    alarm(options.timeout);
    const Result<std::string> figures = RunCase(*gpu, options.bundle / test.name, test);
    PrintLine(Format("{:4} {:44} {}", figures ? "ok" : "FAIL", test.name,
                     figures ? *figures : figures.error().message));
    if (!figures) return kFailed;
  }
  return kPassed;
}

// A kernel's fault makes CUDA unusable in its process, so a new worker starts after each failure.
ExitStatus Supervise(const Options& options) {
  void* shared =
      mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  GRANARY_CHECK(shared != MAP_FAILED);
  size_t& next = *static_cast<size_t*>(shared);
  std::vector<std::string> failed;
  for (; next < options.cases.size(); ++next) {
    const pid_t worker = fork();
    if (worker == 0) std::exit(Work(options, next));
    int status = 0;
    if (worker < 0 || waitpid(worker, &status, 0) != worker)
      return Refuse({Format("cannot run a worker: {}", std::string_view(std::strerror(errno)))});
    if (status == 0) break;
    if (WIFEXITED(status) && WEXITSTATUS(status) == kCannotRun)
      return failed.empty() ? kCannotRun : kFailed;
    failed.push_back(next < options.cases.size() ? options.cases[next].name : "shutdown");
    if (!WIFSIGNALED(status)) continue;
    const int signal = WTERMSIG(status);
    PrintLine(Format("FAIL {:44} {}", failed.back(),
                     std::string_view(signal == SIGALRM ? "timed out" : strsignal(signal))));
  }
  PrintLine(Format("\n{} cases, {} failed", options.cases.size(), failed.size()));
  for (const std::string& name : failed) PrintLine(Format("  {}", name));
  return failed.empty() ? kPassed : kFailed;
}

ExitStatus Main(std::span<char*> arguments) {
  if (std::ranges::contains(arguments, std::string_view("--help"))) {
    PrintLine(std::string(kUsage));
    return kPassed;
  }
  const Result<Options> options = ReadOptions(arguments);
  if (!options) return Refuse(options.error());
  if (!options->lists) return Supervise(*options);
  for (const Case& test : options->cases) PrintLine(test.name);
  return kPassed;
}

}  // namespace
}  // namespace granary::gpu_bundle

int main(int argc, char** argv) { return granary::gpu_bundle::Main({argv + 1, argv + argc}); }
