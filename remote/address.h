// A host and a port, such as where a server listens.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

struct Address {
  std::string host;  // Without brackets.
  int port = 0;      // Zero for any that is free.
};

// HOST:PORT, with an IPv6 host in brackets.
Result<Address> ParseAddress(std::string_view text);
std::string Print(const Address& address);

// Looks up no name: `localhost` is the only one that counts.
bool IsLoopback(const Address& address);

// The same with a numeric host. Fails, with the system's reason, unless it can be listened on now.
Result<Address> ResolveToListen(const Address& address);

}  // namespace granary
