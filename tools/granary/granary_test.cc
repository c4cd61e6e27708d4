// The program's shell: exit statuses, what goes to which stream, and the parts that commands share.

#include <fcntl.h>
#include <sys/wait.h>

#include <cstdlib>

#include "support/descriptor.h"
#include "support/file.h"
#include "support/testing.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/task_runner.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;

struct Ended {
  int status;
  std::string out;
  std::string err;
};

Ended Granary(std::string_view arguments, std::string_view environment = "") {
  const auto folder = NewTestFolder();
  const std::string command = Format("env -i {0} tools/granary/granary >{1}/out 2>{1}/err {2}",
                                     environment, folder.string(), arguments);
  return {WEXITSTATUS(std::system(command.c_str())), std::string(Ok(MapFile(folder / "out")).view),
          std::string(Ok(MapFile(folder / "err")).view)};
}

Source RunOneJob(const TaskOptions& options) {
  constexpr const char* kProgram = "executor/test_task";
  const auto runner =
      Ok(TaskRunner::Create(options, {{kProgram, SizedDigest::Of(Ok(MapFile(kProgram)).view)}}));
  return Ok(runner->scheduler().Run({{.request = "echo result"}})).at(0).source;
}

TEST(CommandLine, HelpIsAResult) {
  const Ended ended = Granary("cache gc --help");
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.out, HasSubstr("--cache-size"));
  EXPECT_EQ(ended.err, "");
}

TEST(CommandLine, AUsageErrorIsOneLineAndStatus2) {
  for (const auto& [arguments, named] : {std::pair{"", "subcommand"},
                                         {"cach", "'cach'"},
                                         {"cache", "subcommand"},
                                         {"cache stats --fast", "'--fast'"},
                                         {"cache gc --cache-size -1", "--cache-size"},
                                         {"cache gc --cache-size 99999999T", "--cache-size"}}) {
    const Ended ended = Granary(arguments);
    EXPECT_EQ(ended.status, 2) << arguments;
    EXPECT_EQ(ended.out, "");
    EXPECT_THAT(ended.err, AllOf(MatchesRegex("granary: error: [^\n]*\n"), HasSubstr(named)));
  }
}

TEST(CommandLine, AFailedJobIsOneLineAndStatus1) {
  const auto folder = NewTestFolder();
  Ok(WriteFile(folder / "format", "granary store 2\n"));
  const Ended ended = Granary("cache verify --cache " + folder.string());
  EXPECT_EQ(ended.status, 1);
  EXPECT_EQ(ended.out, "");
  EXPECT_THAT(ended.err, MatchesRegex("granary: error: cache '[^\n]*format[^\n]*\n"));
}

TEST(CommandLine, AResultThatCannotBeWrittenIsAFailure) {
  EXPECT_EQ(Granary(Format("cache stats --cache {} >/dev/full", NewTestFolder().string())).status,
            1);
}

TEST(CommandLine, TheStoreIsUnderTheUsersCacheFolder) {
  const std::string home = NewTestFolder();
  EXPECT_THAT(Granary("cache stats", Format("XDG_CACHE_HOME={0}/xdg HOME={0}", home)).out,
              HasSubstr(home + "/xdg/granary\n"));
  EXPECT_THAT(Granary("cache stats", "XDG_CACHE_HOME= HOME=" + home).out,
              HasSubstr(home + "/.cache/granary\n"));
  EXPECT_THAT(Granary("cache stats").err, HasSubstr("no folder is set"));
}

TEST(CacheCommand, CountsVerifiesAndShrinksTheStore) {
  const std::string folder = NewTestFolder();
  RunOneJob({.store = {folder}});
  EXPECT_THAT(Granary("cache stats --cache-size 3k --cache " + folder).out,
              HasSubstr("results  1\nblobs    1\nsize     134 B of 3.0 KiB\n"));
  EXPECT_EQ(Granary("cache verify --cache " + folder).out, "results verified: 1\n");
  EXPECT_THAT(Granary("cache gc --cache " + folder).out, HasSubstr("results  1\n"));
  EXPECT_THAT(Granary("cache gc --cache-size 0 --cache " + folder).out, HasSubstr("results  0\n"));
}

TEST(TaskRunner, NoCacheNeitherWritesNorReads) {
  const StoreOptions store{NewTestFolder()};
  EXPECT_EQ(RunOneJob({store, /*no_cache=*/true}), Source::kCompiledLocally);
  EXPECT_EQ(RunOneJob({store}), Source::kCompiledLocally);
  EXPECT_EQ(RunOneJob({store}), Source::kLocalHit);
  EXPECT_EQ(RunOneJob({store, /*no_cache=*/true}), Source::kCompiledLocally);
}

TEST(TaskRunner, AnUnusableStoreIsOneWarning) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(RunOneJob({}), Source::kCompiledLocally);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), MatchesRegex("granary: warning: [^\n]*\n"));
}

TEST(ProgressBar, IsDrawnAndErasedOnATerminal) {
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_TRUE(screen && unlockpt(*screen) == 0);
  {
    const Descriptor terminal(open(ptsname(*screen), O_WRONLY | O_NOCTTY));
    ProgressBar(*terminal).Show(1, 3);
  }
  std::string shown;
  for (char byte = 0; read(*screen, &byte, 1) == 1;) shown += byte;
  EXPECT_EQ(shown, "\r\x1b[K[##########                    ] 1/3\r\x1b[K");
}

}  // namespace
}  // namespace granary
