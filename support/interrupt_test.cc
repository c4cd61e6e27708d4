#include "support/interrupt.h"

#include <csignal>
#include <cstdio>
#include <thread>

#include "support/testing.h"

namespace granary {
namespace {

void InterruptAnotherThreadUnderTwoHolders() {
  std::signal(SIGTERM, SIG_DFL);
  const DeferredInterrupt outer;
  {
    const DeferredInterrupt inner;
    std::thread([] { raise(SIGTERM); }).join();
  }
  if (outer.IsPending()) std::fputs("still held", stderr);
}

TEST(DeferredInterruptDeathTest, ActsWhenTheLastOneIsDestroyed) {
  EXPECT_EXIT(InterruptAnotherThreadUnderTwoHolders(), testing::KilledBySignal(SIGTERM),
              "still held");
}

}  // namespace
}  // namespace granary
