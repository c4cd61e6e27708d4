#pragma once

namespace granary {

// Holds back SIGINT, SIGTERM and SIGHUP from the whole process, so that there is time to tidy up.
// When the last of these objects dies, on any thread, the signal that came takes its course. A
// second one of its kind acts at once.
class HeldInterrupt {
 public:
  HeldInterrupt();
  HeldInterrupt(const HeldInterrupt&) = delete;
  HeldInterrupt& operator=(const HeldInterrupt&) = delete;
  ~HeldInterrupt();

  bool HasCome() const;
};

}  // namespace granary
