// `gpu_check` runs the cases of the bundle that contains it, on a real GPU.
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <span>

#include "tests/gpu_bundle/peers.h"
#include "tests/gpu_bundle/run_case.h"

namespace granary::gpu_bundle {
namespace {

constexpr std::string_view kUsage = R"(usage: gpu_check [OPTION...] [PATTERN...]

Runs the cases whose names contain a pattern, in which * and ? are wildcards; by default, all.
It prints the timed cases and the failures. The exit status is 1 if a case fails or is not reached,
and 2 if none could run.

  --list              Only print the cases' names
  --verbose           Also print the checks that pass
  --timeout SECONDS   For each case; 120 by default
  --deadline SECONDS  For the whole run; 540 by default
  --allow-ptx         Let the driver compile the PTX, as it must for a newer GPU than the target)";

constexpr std::string_view kLegend =
    R"(An error is a fraction of the largest expected value, and its tolerance follows it. A time is the
median for one call and the wait for it, on device tensors; time/overhead shows the least possible.
A ratio is the peer's time over ours, so above 1 we are faster.)";

enum ExitStatus : uint8_t { kPassed, kFailed, kCannotRun };

struct Options {
  bool lists = false;
  bool is_verbose = false;
  bool allows_ptx = false;
  unsigned timeout = 120;
  unsigned deadline = 540;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::filesystem::path bundle;
  std::vector<Case> cases;

  // Returns how long the next step may take, which is 0 after the deadline.
  unsigned SecondsLeft() const {
    const int64_t spent = (std::chrono::steady_clock::now() - start) / std::chrono::seconds(1);
    return std::clamp<int64_t>(deadline - spent, 0, timeout);
  }
};

// What a worker leaves for its supervisor.
struct Progress {
  size_t next = 0;
  std::span<double> microseconds;  // Of each case, or 0 unless it passed and was timed.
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
    } else if (argument == "--verbose") {
      options.is_verbose = true;
    } else if (argument == "--allow-ptx") {
      options.allows_ptx = true;
    } else if ((argument == "--timeout" || argument == "--deadline") && i + 1 < arguments.size()) {
      const std::string_view text = arguments[++i];
      unsigned& seconds = argument == "--timeout" ? options.timeout : options.deadline;
      if (std::from_chars(text.begin(), text.end(), seconds) !=
              std::from_chars_result{text.end(), std::errc()} ||
          seconds == 0) {
        return Fail("'{}' is not a positive number of seconds", text);
      }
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
  PrintLine(Format("GPU 0 is {}, sm_{}.", gpu.Name().value_or("unnamed"), gpu.capability));
  for (const std::string_view peer : {"cuBLAS", "cuDNN"}) {
    const Result<CLibrary> library = OpenPeer(peer);
    PrintLine(
        library
            ? Format("{} is {}.", peer, library->name)
            : Format("{} is absent. If it is installed, add its folder to LD_LIBRARY_PATH.", peer));
  }
  PrintLine(Format("{}\n", kLegend));
}

// Runs cases from `progress.next` on, and leaves it at the first that fails or is not reached.
ExitStatus Work(const Options& options, Progress& progress) {
  // A model falls back to its PTX in silence, which would hide a cubin that the driver refuses.
  setenv("CUDA_DISABLE_PTX_JIT", options.allows_ptx ? "0" : "1", /*overwrite=*/1);
  alarm(std::max(options.SecondsLeft(), 1U));
  const Result<Gpu> gpu = Gpu::Open();
  if (!gpu) return Refuse(gpu.error());
  size_t& next = progress.next;
  if (next == 0) PrintPreamble(*gpu);
  for (; next < options.cases.size() && options.SecondsLeft() > 0; ++next) {
    const Case& test = options.cases[next];
    alarm(std::max(options.SecondsLeft(), 1U));
    const Result<Figures> figures = RunCase(*gpu, options.bundle / test.name, test);
    if (!figures) {
      PrintLine(Format("FAIL {:44} {}", test.name, figures.error().message));
      return kFailed;
    }
    if (options.is_verbose || test.IsTimed())
      PrintLine(Format("ok   {:44} {}", test.name, figures->text));
    progress.microseconds[next] = figures->microseconds;
  }
  return kPassed;
}

// Runs `body`, which returns an exit status, in a new process, and returns how that ended.
Result<int> InChild(const auto& body) {
  const pid_t child = fork();
  if (child == 0) std::exit(body());
  int status = 0;
  if (child > 0 && waitpid(child, &status, 0) == child) return status;
  return Fail("cannot run a worker: {}", std::string_view(std::strerror(errno)));
}

// PyTorch takes many seconds to start, so one process times all the whole models, after ours.
void CompareWithPyTorch(const Options& options, const Progress& progress) {
  std::vector<std::string> words{"python3", options.bundle / "pytorch_peer.py"};
  for (size_t i = 0; i < options.cases.size(); ++i) {
    if (options.cases[i].peer == "PyTorch" && progress.microseconds[i] > 0)
      words.push_back(Format("{}={}", options.cases[i].name, progress.microseconds[i]));
  }
  const unsigned seconds = options.SecondsLeft();
  if (words.size() == 2 || seconds == 0) return;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const auto become_python = [&] {
    alarm(seconds);
    return execvp(arguments.front(), arguments.data());
  };
  if (InChild(become_python) != 0) PrintLine("no PyTorch: python3 could not time the models");
}

template <typename Element>
std::span<Element> SharedWithChildren(size_t count) {
  void* memory = mmap(nullptr, count * sizeof(Element), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  GRANARY_CHECK(memory != MAP_FAILED);
  return {static_cast<Element*>(memory), count};
}

// A kernel's fault makes CUDA unusable in its process, so a new worker starts after each failure.
ExitStatus Supervise(const Options& options) {
  constexpr size_t kMaxNamed = 20;
  const size_t count = options.cases.size();
  Progress& progress = SharedWithChildren<Progress>(1).front();
  progress = {.microseconds = SharedWithChildren<double>(count)};
  size_t& next = progress.next;
  std::vector<std::string> failed;
  size_t passed = 0;
  while (next < count && options.SecondsLeft() > 0) {
    const size_t first = next;
    const Result<int> status = InChild([&] { return Work(options, progress); });
    if (!status) return Refuse(status.error());
    passed += next - first;
    if (*status == 0) break;
    if (WIFEXITED(*status) && WEXITSTATUS(*status) == kCannotRun) {
      if (next == 0) return kCannotRun;
      break;
    }
    failed.push_back(next < count ? options.cases[next++].name : "shutdown");
    if (!WIFSIGNALED(*status)) continue;
    const int signal = WTERMSIG(*status);
    PrintLine(Format("FAIL {:44} {}", failed.back(),
                     std::string_view(signal == SIGALRM ? "timed out" : strsignal(signal))));
  }
  CompareWithPyTorch(options, progress);
  PrintLine(Format("\n{} cases: {} passed, {} failed, {} not reached", count, passed, failed.size(),
                   count - next));
  for (const std::string& name : failed | std::views::take(kMaxNamed))
    PrintLine(Format("  {}", name));
  return failed.empty() && next == count ? kPassed : kFailed;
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
