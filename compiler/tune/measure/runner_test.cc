#include "compiler/tune/measure/runner.h"

#include <unistd.h>

#include <csignal>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

TEST(RunnerTest, KeepsItsTimeLimitAcrossASignal) {
  const std::filesystem::path program = NewTestFolder() / "silent";
  Ok(WriteFile(program, "#!/bin/sh\nexec sleep 20\n"));
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  Runner runner(program);
  Ok(runner.Start());

  std::signal(SIGALRM, [](int) {});
  alarm(1);
  EXPECT_EQ(MessageOf(runner.Run(Comparison{}, Seconds(2))), "it did not end within 2.0 s");
}

}  // namespace
}  // namespace granary
