#include "executor/task_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "executor/channel.h"

namespace granary {
namespace {

constexpr off_t kMaxQuotedBytes = 2000;

// The end of what was printed, as one line.
std::string Quote(int printed) {
  const off_t size = lseek(printed, 0, SEEK_END);
  const off_t start = std::max<off_t>(size - kMaxQuotedBytes, 0);
  std::string text(kMaxQuotedBytes, '\0');
  text.resize(std::max<ssize_t>(pread(printed, text.data(), text.size(), start), 0));
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return start > 0 ? "..." + text : text;
}

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) return Format("exited with status {}", WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc returns constant or thread-local text.
  return Format("was killed by signal {} ({})", signal, std::string_view(strsignal(signal)));
}

}  // namespace

Result<std::unique_ptr<TaskProcess>> TaskProcess::Spawn(const std::filesystem::path& program,
                                                        std::vector<std::string> arguments) {
  const auto cannot_start = [&] {
    return Fail("cannot start {}: {}", program.string(), LastSystemError());
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return cannot_start();
  Descriptor channel(ends[0]);
  const Descriptor childs_end(ends[1]);
  Descriptor printed(memfd_create("task output", MFD_CLOEXEC));
  if (!printed || fcntl(*printed, F_SETFL, O_APPEND) != 0) return cannot_start();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, *childs_end, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, *printed, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, *printed, STDERR_FILENO);
  arguments.insert(arguments.begin(), program.string());
  arguments.emplace_back(kServeFlag);
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  const std::array<char*, 1> environment = {nullptr};
  pid_t id = 0;
  const int error =
      posix_spawn(&id, program.c_str(), &actions, nullptr, words.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return cannot_start();
  }
  return std::make_unique<TaskProcess>(id, std::move(channel), std::move(printed));
}

TaskProcess::TaskProcess(pid_t id, Descriptor channel, Descriptor printed)
    : id_(id), channel_(std::move(channel)), printed_(std::move(printed)) {}

TaskProcess::~TaskProcess() {
  if (id_ != 0) KillAndWait();
}

Status TaskProcess::StartTask(std::string_view request) {
  if (request.size() > kMaxMessageBytes) {
    return Fail("a request of {} bytes is over the limit of {}", request.size(), kMaxMessageBytes);
  }
  if (!SendMessage(*channel_, MessageKind::kRequest, request)) return Crashed();
  return {};
}

Result<TaskOutput> TaskProcess::FinishTask() {
  Result<Message> reply = ReceiveMessage(*channel_);
  if (!reply) return Crashed();
  // A later crash is not to be blamed on what this task printed.
  std::ignore = ftruncate(*printed_, 0);
  if (reply->kind != MessageKind::kResult) return Fail("{}", reply->bytes);
  return TaskOutput{std::move(reply->bytes), reply->seconds};
}

bool TaskProcess::IsAlive() const {
  pollfd channel{.fd = *channel_, .events = POLLIN};
  return id_ != 0 && poll(&channel, 1, 0) == 0;
}

// A process that is already exiting keeps its own status, in spite of the signal.
int TaskProcess::KillAndWait() {
  const pid_t id = std::exchange(id_, 0);
  kill(id, SIGKILL);
  int wait_status = 0;
  while (waitpid(id, &wait_status, 0) < 0 && errno == EINTR) {
  }
  return wait_status;
}

std::unexpected<Error> TaskProcess::Crashed() {
  const std::string end = DescribeEnd(KillAndWait());
  const std::string printed = Quote(*printed_);
  return Fail("the task {}{}{}", end, printed.empty() ? "" : ": ", printed);
}

}  // namespace granary
