#include "tests/support/fixture.h"

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/file.h"

namespace granary {
namespace {

// Runs commands.sh in the folder $1, and keeps its own files out of there.
constexpr std::string_view kShell = R"(
  export SOURCE="$PWD" PATH="$PWD/tools/bin:$PATH" XDG_CACHE_HOME="$1/cache" TMPDIR="$1/tmp"
  cd "$1" && exec bash -e -o pipefail "${0%/*}/commands.sh" >"${0%/*}/out" 2>"${0%/*}/err")";

std::string Read(const std::filesystem::path& path) { return std::string(Ok(MapFile(path)).view); }

}  // namespace

std::set<std::string> Differences(const Files& before, const Files& after) {
  Files changed;
  std::ranges::set_symmetric_difference(before, after, std::inserter(changed, changed.end()));
  std::set<std::string> names;
  for (const auto& [name, bytes] : changed) names.insert(name);
  return names;
}

EndToEndTest::EndToEndTest() { Ok(MakeFolder(folder_ / "tmp")); }

Ended EndToEndTest::Shell(std::string_view commands) const {
  const std::filesystem::path scratch = NewTestFolder();
  Ok(WriteFile(scratch / "shell.sh", kShell));
  Ok(WriteFile(scratch / "commands.sh", commands));
  const std::string call = Format("bash '{}/shell.sh' '{}'", scratch.string(), folder_.string());
  const int end = std::system(call.c_str());
  return {WIFEXITED(end) ? WEXITSTATUS(end) : 128 + WTERMSIG(end), Read(scratch / "out"),
          Read(scratch / "err")};
}

std::string EndToEndTest::Succeed(std::string_view commands) const {
  const Ended ended = Shell(commands);
  if (ended.status != 0 || !ended.err.empty())
    throw std::runtime_error(Format("{}\nended with {}: {}", commands, ended.status, ended.err));
  return ended.out;
}

void EndToEndTest::WriteModel(std::string_view text, const TestModelOptions& options,
                              std::string_view path) const {
  Ok(WriteTestModel(folder_ / path, text, options));
}

Build EndToEndTest::Compile(std::string_view flags) const {
  const std::string summary =
      Succeed(Format("rm -rf out; granary compile net.onnx -o out --report report.json {}", flags));
  const auto counts = nlohmann::json::parse(Read(folder_ / "report.json")).at("kernels");
  const auto count = [&](const char* name) { return counts.at(name).get<int64_t>(); };
  Build build{.total = count("total"),
              .unique = count("unique"),
              .hits = count("local_hits"),
              .compiled = count("compiled_locally"),
              .files = FilesIn("out")};
  const auto manifest = nlohmann::json::parse(build.files.at("net.json"));
  for (const auto& kernel : manifest.at("kernels"))
    build.keys.insert(kernel.at("key").get<std::string>());

  EXPECT_EQ(build.hits + count("remote_hits") + build.compiled + count("compiled_remotely"),
            build.unique);
  EXPECT_EQ(std::ssize(build.keys), build.unique);
  EXPECT_GE(build.total, build.unique);
  EXPECT_THAT(summary, testing::HasSubstr(
                           Format("{} from the cache, {} compiled", build.hits, build.compiled)));
  return build;
}

Files EndToEndTest::FilesIn(std::string_view path) const {
  Files files;
  for (const std::filesystem::path& file : Ok(ListFolder(folder_ / path)))
    files.emplace(file.filename(), Read(file));
  return files;
}

BuildRecord EndToEndTest::LastLoggedBuild() const {
  BuildRecord last;
  Ok(ReadLog(store_, [&](const BuildRecord& build) { last = build; }));
  return last;
}

}  // namespace granary
