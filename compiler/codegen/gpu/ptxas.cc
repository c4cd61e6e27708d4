#include "compiler/codegen/gpu/ptxas.h"

#include <elf.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <ranges>
#include <string>

#include "support/fields.h"
#include "support/file.h"
#include "support/memory_file.h"

namespace granary {
namespace {

using Streams = std::array<Descriptor, 3>;  // Standard input, output and error.

// Runs ptxas and returns whether it succeeded. The paths are the same on every machine, so they
// cannot make two cubins differ. ptxas opens them by name, which rules out ChildProcess and its
// socket.
Result<bool> Execute(const std::filesystem::path& ptxas, const Target& target,
                     const Streams& streams) {
  std::array<std::string, 6> words{"ptxas", "--verbose", Format("--gpu-name={}", target.llvm_cpu),
                                   "--output-file=/proc/self/fd/1", "/proc/self/fd/0"};
  std::array<char*, words.size()> arguments{};
  for (size_t i = 0; !words[i].empty(); ++i) arguments[i] = words[i].data();
  const std::array<char*, 1> environment{};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const Descriptor& stream : streams)
    posix_spawn_file_actions_adddup2(&actions, *stream, number++);
  pid_t child = 0;
  errno =
      posix_spawn(&child, ptxas.c_str(), &actions, nullptr, arguments.data(), environment.data());
  const std::string cause = errno == 0 ? "" : LastSystemError();
  posix_spawn_file_actions_destroy(&actions);
  if (!cause.empty()) return Fail("cannot start {}: {}", ptxas.string(), cause);
  int end = 0;
  while (waitpid(child, &end, 0) < 0) GRANARY_CHECK(errno == EINTR);
  return WIFEXITED(end) && WEXITSTATUS(end) == 0;
}

std::string_view FirstErrorIn(std::string_view log) {
  for (const auto characters : std::views::split(log, '\n')) {
    const std::string_view line(characters);
    if (line.contains("error") || line.contains("fatal")) return line;
  }
  return log.substr(0, log.find('\n'));
}

Result<int64_t> NumberBefore(std::string_view words, std::string_view report) {
  const size_t end = report.find(words);
  if (end == std::string_view::npos) return Fail("ptxas reports no{}", words);
  const size_t start = report.rfind(' ', end - 1) + 1;
  return DecodeInteger(report.substr(start, end - start));
}

}  // namespace

Status RunPtxas(const std::filesystem::path& ptxas, const Target& target, KernelObject& kernel) {
  const Streams streams{GRANARY_TRY(MakeMemoryFile(kernel.ptx)), GRANARY_TRY(MakeMemoryFile("")),
                        GRANARY_TRY(MakeMemoryFile(""))};
  const bool succeeded = GRANARY_TRY(Execute(ptxas, target, streams));
  const SharedBytes log = GRANARY_TRY(MapFile(PathOf(streams[2])));
  if (!succeeded) return Fail("ptxas failed: {}", FirstErrorIn(log.view));
  kernel.object = GRANARY_TRY(MapFile(PathOf(streams[1]))).view;
  if (!kernel.object.starts_with(ELFMAG)) return Fail("{} wrote no cubin", ptxas.string());

  for (Launch& launch : kernel.launches) {
    const size_t start = log.view.find(Format("'{}'", launch.entry));
    const std::string_view report = log.view.substr(std::min(start, log.view.size()));
    launch.registers = GRANARY_TRY(NumberBefore(" registers", report));
    launch.spilled_bytes = GRANARY_TRY(NumberBefore(" bytes spill stores", report));
  }
  return {};
}

}  // namespace granary
