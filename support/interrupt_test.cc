#include "support/interrupt.h"

#include <csignal>
#include <cstdio>
#include <thread>

#include "support/testing.h"

namespace granary {
namespace {

void InterruptAnotherThreadUnderTwoHolders() {
  std::signal(SIGTERM, SIG_DFL);
  const HeldInterrupt outer;
  {
    const HeldInterrupt inner;
    std::thread([] { raise(SIGTERM); }).join();
  }
  if (outer.HasCome()) std::fputs("still held", stderr);
}

TEST(HeldInterruptDeathTest, ActsWhenTheLastHolderDies) {
  EXPECT_EXIT(InterruptAnotherThreadUnderTwoHolders(), testing::KilledBySignal(SIGTERM),
              "still held");
}

}  // namespace
}  // namespace granary
