#include "tests/farm/fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/file.h"
#include "tests/support/models.h"

namespace granary {
namespace {

Files& LocalFiles() {
  static Files files;
  return files;
}

std::string CompileCommand(std::string_view flags) {
  return Format("rm -rf out cache; granary compile net.onnx -o out --report report.json {}", flags);
}

}  // namespace

Daemon::Daemon(const std::filesystem::path& folder, std::string_view command) {
  std::string script =
      Format(R"(export PATH="$PWD/tools/bin:$PATH"; cd '{}' && exec {})", folder.string(), command);
  std::array<int, 2> ends{};
  GRANARY_CHECK(pipe2(ends.data(), O_CLOEXEC) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::string shell = "bash";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), script.data(), nullptr};
  GRANARY_CHECK(posix_spawnp(&process_, "bash", &actions, nullptr, arguments.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  output_ = ends[0];
}

Daemon::~Daemon() {
  Signal(SIGKILL);
  if (process_ != 0) Wait();
  close(output_);
}

std::string Daemon::ReadLine() const {
  std::string line;
  for (char c = 0; read(output_, &c, 1) == 1 && c != '\n';) line += c;
  return line;
}

void Daemon::Signal(int signal) const {
  if (process_ != 0) kill(process_, signal);
}

int Daemon::Wait() {
  GRANARY_CHECK(process_ != 0);
  int end = 0;
  waitpid(std::exchange(process_, 0), &end, 0);
  return WIFEXITED(end) ? WEXITSTATUS(end) : 128 + WTERMSIG(end);
}

FarmTest::FarmTest() {
  WriteModel(ResidualCnn());
  if (LocalFiles().empty()) LocalFiles() = Compile("--no-cache").files;
}

ServerProcess FarmTest::Serve(std::string_view flags, std::string_view store) const {
  auto daemon = std::make_unique<Daemon>(
      folder_, Format("granary serve --listen 127.0.0.1:0 --cache {} {}", store, flags));
  const std::string line = daemon->ReadLine();
  if (!line.starts_with("listening on ")) throw std::runtime_error("the server did not start");
  return {std::move(daemon), line.substr(line.rfind(' ') + 1),
          std::stoi(line.substr(line.rfind(':') + 1))};
}

void FarmTest::MakeCertificates() const {
  Succeed(R"(for name in server client stranger; do
    "$TOOLCHAIN/bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=$name \
      -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem 2>/dev/null
  done)");
}

FarmBuild FarmTest::BuildWith(std::string_view flags) const {
  const Ended ended = Shell(CompileCommand(flags));
  if (ended.status != 0) throw std::runtime_error(Format("{} gave: {}", flags, ended.err));
  const auto counts =
      nlohmann::json::parse(Ok(MapFile(folder_ / "report.json")).view).at("kernels");
  const auto count = [&](const char* name) { return counts.at(name).get<int64_t>(); };
  return {ended.err,
          count("unique"),
          count("remote_hits"),
          count("compiled_locally"),
          count("compiled_remotely"),
          FilesIn("out") == LocalFiles()};
}

std::string FarmTest::ErrorWith(std::string_view flags) const {
  const Ended ended = Shell(CompileCommand(flags));
  EXPECT_EQ(ended.status, 1) << flags;
  EXPECT_THAT(ended.err, testing::MatchesRegex("granary: error: [^\n]*\n"));
  return ended.err;
}

}  // namespace granary
