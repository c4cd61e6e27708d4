#include "remote/client/interrupt.h"

#include <atomic>

namespace granary {
namespace {

constexpr std::array kSignals{SIGINT, SIGTERM};

std::atomic<int> held_signal = 0;

}  // namespace

HeldInterrupt::HeldInterrupt() {
  struct sigaction hold{};
  hold.sa_handler = [](int signal) { held_signal = signal; };
  hold.sa_flags = SA_RESETHAND | SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &earlier_[i]);
    if (earlier_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &hold, nullptr);
  }
}

HeldInterrupt::~HeldInterrupt() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  if (const int signal = held_signal.exchange(0)) raise(signal);
}

bool HeldInterrupt::HasCome() const { return held_signal != 0; }

}  // namespace granary
