#include "support/child_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace granary {

Result<ChildProcess> ChildProcess::Spawn(const std::filesystem::path& program,
                                         std::vector<std::string> arguments,
                                         Environment environment, std::optional<int> printed) {
  const auto cannot_start = [&] {
    return Fail("cannot start {}: {}", program.string(), LastSystemError());
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return cannot_start();
  Descriptor channel(ends[0]);
  const Descriptor childs_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *childs_end, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, printed.value_or(*childs_end), STDOUT_FILENO);
  if (printed) posix_spawn_file_actions_adddup2(&actions, *printed, STDERR_FILENO);
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  char** const variables = environment == Environment::kEmpty ? &words.back() : environ;
  pid_t id = 0;
  errno = posix_spawnp(&id, program.c_str(), &actions, nullptr, words.data(), variables);
  const bool has_started = errno == 0;
  posix_spawn_file_actions_destroy(&actions);
  if (!has_started) return cannot_start();
  return ChildProcess(id, std::move(channel));
}

ChildProcess::~ChildProcess() {
  if (!HasEnded()) End();
}

// A process that is already exiting keeps its own status, in spite of the signal.
std::string ChildProcess::End() {
  GRANARY_CHECK(!HasEnded());
  const pid_t id = std::exchange(id_, 0);
  kill(id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status)) return Format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc returns constant or thread-local text.
  return Format("was killed by signal {} ({})", signal, std::string_view(strsignal(signal)));
}

}  // namespace granary
