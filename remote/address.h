// Parses and resolves a host and a port, such as where a server listens.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

struct Address {
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;      // Zero means any free port.
};

// Parses HOST:PORT, with an IPv6 host in brackets.
Result<Address> ParseAddress(std::string_view text);
std::string Print(const Address& address);

// Returns whether the host is a loopback address or `localhost`. It never asks DNS.
bool IsLoopback(const Address& address);

// Returns the address with a numeric host. Fails, with the system's reason, unless it can be
// listened on at this moment.
Result<Address> ResolveToListen(const Address& address);

}  // namespace granary
