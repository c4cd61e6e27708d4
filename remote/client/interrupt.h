#pragma once

#include <array>
#include <csignal>

namespace granary {

// Holds back SIGINT and SIGTERM while it lives, so that there is time to tidy up, and then lets
// the one that came take its course. A second one acts at once. Only one may exist at a time.
class HeldInterrupt {
 public:
  HeldInterrupt();
  HeldInterrupt(const HeldInterrupt&) = delete;
  HeldInterrupt& operator=(const HeldInterrupt&) = delete;
  ~HeldInterrupt();

  bool HasCome() const;

 private:
  std::array<struct sigaction, 2> earlier_{};
};

}  // namespace granary
