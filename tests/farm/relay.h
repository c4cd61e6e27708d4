// A Relay is a TCP proxy to a server on loopback, in which a test injects faults.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "support/descriptor.h"

namespace granary {

class Relay {
 public:
  enum class Way : uint8_t { kToServer, kToClient };
  // Sees, and may change, each piece before it goes on. No two calls overlap.
  using Tap = std::function<void(Way way, std::string& piece)>;

  Relay(int server_port, Tap tap);
  ~Relay();

  std::string url() const;
  // Later connections go to this port.
  void Redirect(int server_port) { server_port_ = server_port; }

 private:
  void Accept();
  void Carry(const Descriptor& client);

  std::atomic<int> server_port_;
  Tap tap_;
  std::mutex tapping_;
  Descriptor listener_;
  std::jthread accepter_;
};

}  // namespace granary
