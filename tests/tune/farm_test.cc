// Clients that share their records through `granary serve`, and that let it measure.

#include <csignal>

#include "tests/tune/fixture.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Returns an empty line if the output ends first.
std::string NextLineWith(std::string_view text, const Daemon& daemon) {
  std::string line = daemon.ReadLine();
  while (!line.empty() && !line.contains(text)) line = daemon.ReadLine();
  return line;
}

class FarmTuning : public Tuning {
 protected:
  // Returns the flags with which a client lets `server` measure.
  static std::string MeasuredBy(const ServerProcess& server) {
    const std::string line = server.daemon->ReadLine();
    return Format("net.onnx --at rows=9 --target x86-64-v2 --remote-executor {} --processor {}",
                  server.url, line.substr(line.find('\'')));
  }
};

TEST_F(FarmTuning, ASecondClientRepeatsNoTrial) {
  const ServerProcess server = Serve();
  const std::string flags = "net.onnx --at rows=9 --remote-cache " + server.url;
  EXPECT_THAT(Tune(flags), AllOf(HasSubstr("in 4 trials"), HasSubstr("; 2 published")));
  const std::string records = Succeed("cat records; rm -r records cache");
  EXPECT_EQ(Tune(flags),
            "2 kernels: 2 already recorded (2 by others), 0 searched in 0 trials, 0 improved\n");
  EXPECT_EQ(Succeed("cat records; rm records"), records);
  EXPECT_THAT(Tune(flags + " --threads 5"), HasSubstr("2 searched"));
}

TEST_F(FarmTuning, OnlyAClientThatMayWritePublishes) {
  Succeed(
      "printf 'read-only reader-token-0123456789\\nread-write writer-token-0123456789\\n' >tokens");
  const ServerProcess server = Serve("--tokens tokens");
  const auto as = [&](std::string_view who, std::string_view flags = "") {
    return Shell(Command(
        Format("net.onnx --at rows=9 --remote-cache {} --remote-header 'authorization=Bearer "
               "{}-token-0123456789' {}; rm records",
               server.url, who, flags)));
  };
  const auto is_private = AllOf(HasSubstr("2 searched"), Not(HasSubstr("published")));
  EXPECT_THAT(as("reader").out, is_private);
  EXPECT_THAT(as("writer", "--no-remote-upload").out, is_private);
  EXPECT_THAT(as("writer").out, AllOf(HasSubstr("2 searched"), HasSubstr("2 published")));
  EXPECT_THAT(as("reader").out, HasSubstr("(2 by others)"));
}

TEST_F(FarmTuning, AServerMeasuresForAClientThatCannot) {
  const ServerProcess server = Serve("--measure cpu");
  const std::string flags = MeasuredBy(server);
  Succeed(R"(mkdir bare && tar -xf "$SOURCE/tools/granary.tar" -C bare
    rm bare/libexec/granary/granary-measure)");
  EXPECT_THAT(Shell("bare/bin/" + Command(flags)).out,
              AllOf(HasSubstr("2 searched in 4 trials"), HasSubstr("2 published")));
  WriteRecords(LastCandidates());
  Compile("--records records --target x86-64-v2");
  ExpectRightAt({9, 24});
  // It is the same processor, so a client that would measure by itself has nothing to do.
  Succeed("rm records");
  EXPECT_THAT(Tune("net.onnx --at rows=9 --target x86-64-v2 --remote-cache " + server.url),
              HasSubstr("(2 by others)"));
}

TEST_F(FarmTuning, NothingIsMeasuredOnAnotherProcessor) {
  for (const std::string_view flags : {"--measure cpu", ""}) {
    const ServerProcess server = Serve(flags);
    EXPECT_THAT(ErrorOf("net.onnx --at rows=9 --target x86-64-v2 --processor Other "
                        "--remote-executor " +
                        server.url),
                AllOf(HasSubstr("cannot measure the kernel"),
                      HasSubstr("no kernel can be measured on 'Other'")));
  }
  EXPECT_THAT(ErrorOf("net.onnx --at rows=9 --processor Other"),
              HasSubstr("a target of one level"));
}

TEST_F(FarmTuning, AServerThatHangsCostsOnlyItsRounds) {
  const ServerProcess server = Serve("--measure cpu");
  Daemon tuner(folder_, Format("granary tune --records records --trials 24 --remote-timeout 3 "
                               "--log /dev/stdout {} 2>&1",
                               MeasuredBy(server)));
  tuner.ReadLine();
  server.daemon->Signal(SIGSTOP);
  EXPECT_NE(NextLineWith("cannot measure the kernel", tuner), "");
  server.daemon->Signal(SIGCONT);
  EXPECT_THAT(NextLineWith("2 kernels: ", tuner), HasSubstr("2 searched in 48 trials"));
  EXPECT_EQ(tuner.Wait(), 0);
}

}  // namespace
}  // namespace granary
