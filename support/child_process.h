// Starts a program whose standard input is a socket to this process. Destroying the ChildProcess
// kills the program.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

class ChildProcess {
 public:
  enum class Environment : uint8_t { kEmpty, kInherited };

  // Starts `program`, which is looked for on the PATH unless it holds a slash. Its standard output
  // and error go to the descriptor `printed`. Without one, its standard output is the socket too,
  // and its standard error is this process's.
  static Result<ChildProcess> Spawn(const std::filesystem::path& program,
                                    std::vector<std::string> arguments, Environment environment,
                                    std::optional<int> printed = std::nullopt);

  ChildProcess(ChildProcess&& other) noexcept
      : id_(std::exchange(other.id_, 0)), channel_(std::move(other.channel_)) {}
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  // Returns this process's end of the socket, which the object still owns.
  int Channel() const { return *channel_; }

  // Kills the program, waits for it, and returns how it ended, such as "exited with status 1". It
  // may be called only once.
  std::string End();
  bool HasEnded() const { return id_ == 0; }

 private:
  ChildProcess(pid_t id, Descriptor channel) : id_(id), channel_(std::move(channel)) {}

  pid_t id_;
  Descriptor channel_;
};

}  // namespace granary
