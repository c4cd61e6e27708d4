// Gives tests a user's shell, with real servers on loopback that end with the test.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "tests/support/fixture.h"

namespace granary {

// A program in the background, which the destructor kills if it still runs.
class Daemon {
 public:
  // Runs one shell command in `folder`, with `granary` on the PATH.
  Daemon(const std::filesystem::path& folder, std::string_view command);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  // Waits for the next line of its standard output.
  std::string ReadLine() const;
  void Signal(int signal) const;
  // Waits for its end, and returns its status as a shell would.
  int Wait();

 private:
  pid_t process_;
  int output_;
};

struct ServerProcess {
  std::unique_ptr<Daemon> daemon;
  std::string url;
  int port;
};

// What one `granary compile` of net.onnx said and wrote.
struct FarmBuild {
  std::string warnings;
  int64_t unique;
  int64_t remote_hits;
  int64_t compiled_locally;
  int64_t compiled_remotely;
  bool is_as_local;  // Whether its files equal a local build's, byte for byte.
};

class FarmTest : public EndToEndTest {
 protected:
  // Writes net.onnx, and compiles it locally for comparison.
  FarmTest();

  // Starts `granary serve` on a free port, with its store in the folder `store`.
  ServerProcess Serve(std::string_view flags = "", std::string_view store = "served") const;
  // Writes NAME.pem and NAME.key for server, client and stranger, each its own authority.
  void MakeCertificates() const;
  // Compiles net.onnx as a client with an empty store. The build must succeed.
  FarmBuild BuildWith(std::string_view flags) const;
  // Runs a build that must fail, and returns its one line of error.
  std::string ErrorWith(std::string_view flags) const;
};

}  // namespace granary
