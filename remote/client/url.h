// Parses a server's URL, and selects the headers that may be sent to it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "remote/client/options.h"
#include "support/error.h"

namespace granary {

// A URL in normal form, so that two ways of writing the same one compare equal.
struct ServerUrl {
  enum class Transport : uint8_t { kPlain, kTls, kUnixSocket };

  Transport transport;
  std::string target;  // As gRPC names it.
  bool is_on_this_machine;

  bool operator==(const ServerUrl&) const = default;
};

// Parses grpc://HOST:PORT, grpcs://HOST[:PORT] or unix:PATH. It never asks DNS.
Result<ServerUrl> ParseUrl(std::string_view url);

// Returns the headers that were given for this URL. Fails if one is malformed, or if they would
// leave this machine unencrypted and the user has not allowed that.
Result<Headers> HeadersFor(std::string_view url, std::span<const UrlHeaders> given);

}  // namespace granary
