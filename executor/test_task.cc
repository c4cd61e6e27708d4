// A task program for tests. A request is a verb, and then text for the verb to use.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "executor/task_main.h"
#include "support/file.h"

namespace granary {
namespace {

Result<std::string> RunTask(std::string_view request) {
  const std::string_view verb = request.substr(0, request.find(' '));
  std::string text(request.substr(std::min(request.size(), verb.size() + 1)));
  if (verb == "echo") return text;
  if (verb == "pid") return std::to_string(getpid());
  if (verb == "environment") return environ[0] != nullptr ? environ[0] : "";
  if (verb == "fail") return Fail("{}", text);
  if (verb == "create") return WriteFile(text, "").transform([] { return std::string(); });
  if (verb == "await") {
    while (!std::filesystem::exists(text))
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return "";
  }
  std::fputs(text.c_str(), stdout);
  if (verb == "abort") std::abort();
  if (verb == "exit") std::_Exit(3);
  GRANARY_CHECK(verb == "print");
  return "";
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) { return granary::ServeTasks(argc, argv, granary::RunTask); }
