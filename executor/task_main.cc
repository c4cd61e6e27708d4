#include "executor/task_main.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>

#include "executor/channel.h"
#include "support/file.h"

namespace granary {
namespace {

using Task = std::function<Result<std::string>(std::string_view request)>;

Status RunOnce(const char* request_file, const char* result_file, const Task& run) {
  const SharedBytes request = GRANARY_TRY(MapFile(request_file));
  return WriteFile(result_file, GRANARY_TRY(run(request.view)));
}

Status ServePool(const Task& run) {
  // An idle program sees the channel close, but one that is deep in a task would not.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // What a task printed must not be lost in a buffer if it then crashes.
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  while (const Result<Message> request = ReceiveMessage(STDIN_FILENO)) {
    const auto start = std::chrono::steady_clock::now();
    const Result<std::string> result = run(request->bytes);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    GRANARY_TRY(SendMessage(STDIN_FILENO, result ? MessageKind::kResult : MessageKind::kFailure,
                            result ? *result : result.error().message, elapsed.count()));
  }
  return {};
}

}  // namespace

int ServeTasks(int argc, char** argv, const Task& run) {
  const bool serves_pool = argc == 2 && argv[1] == kServeFlag;
  if (!serves_pool && argc != 3) {
    std::fprintf(stderr, "usage: %s REQUEST_FILE RESULT_FILE\n", argv[0]);
    return 2;
  }
  const Status status = serves_pool ? ServePool(run) : RunOnce(argv[1], argv[2], run);
  if (!status) std::fprintf(stderr, "%s\n", status.error().message.c_str());
  return status ? 0 : 1;
}

}  // namespace granary
