#include "support/interrupt.h"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace granary {
namespace {

constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

std::atomic<int> held_signal = 0;

std::mutex changing;
int holders = 0;
std::array<struct sigaction, kSignals.size()> earlier{};

}  // namespace

HeldInterrupt::HeldInterrupt() {
  const std::lock_guard lock(changing);
  if (holders++ > 0) return;
  struct sigaction hold{};
  hold.sa_handler = [](int signal) { held_signal = signal; };
  hold.sa_flags = SA_RESETHAND | SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &earlier[i]);
    if (earlier[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &hold, nullptr);
  }
}

HeldInterrupt::~HeldInterrupt() {
  const std::lock_guard lock(changing);
  if (--holders > 0) return;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier[i], nullptr);
  if (const int signal = held_signal.exchange(0)) raise(signal);
}

bool HeldInterrupt::HasCome() const { return held_signal != 0; }

}  // namespace granary
