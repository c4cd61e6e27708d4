#include "remote/client/url.h"

#include <algorithm>
#include <cctype>

#include "remote/address.h"
#include "support/fields.h"

namespace granary {
namespace {

using enum ServerUrl::Transport;

Status CheckHeaders(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    const bool is_name =
        !name.empty() &&
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
    // Do not quote the name: a mistyped one may hold the secret.
    if (!is_name) return Fail("a header's name may hold only letters, digits, '-', '_' and '.'");
    if (!std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
      return Fail("the value of the header '{}' is not printable ASCII", name);
  }
  return {};
}

// Returns the HOST:PORT that follows the scheme, in lower case, or fails if something else does.
Result<std::string> AddressIn(std::string_view url, bool is_secure) {
  std::string_view address = url.substr(url.find("://") + 3);
  if (address.ends_with('/')) address.remove_suffix(1);
  if (address.contains('@')) return Fail("a URL cannot hold credentials; send them in a header");
  const size_t colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
  const int64_t port = colon == std::string_view::npos
                           ? (is_secure ? 443 : 0)
                           : DecodeInteger(address.substr(colon + 1)).value_or(0);
  std::string host(address.substr(0, colon));
  if (host.empty() || host.find_first_of("/?# ") != std::string::npos || port < 1 || port > 65535)
    return Fail("'{}' does not end in HOST:PORT", url);
  // What follows a percent sign is the name of an interface, in which case matters.
  std::transform(host.begin(), std::ranges::find(host, '%'), host.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return Format("{}:{}", host, port);
}

}  // namespace

Result<ServerUrl> ParseUrl(std::string_view url) {
  if (url.starts_with("unix:")) return ServerUrl{kUnixSocket, std::string(url), true};
  const bool is_secure = url.starts_with("grpcs://");
  if (!is_secure && !url.starts_with("grpc://"))
    return Fail("a URL must start with grpc:// or grpcs://");
  const std::string address = GRANARY_TRY(AddressIn(url, is_secure));
  return ServerUrl{is_secure ? kTls : kPlain, "dns:///" + address,
                   ParseAddress(address).transform(IsLoopback).value_or(false)};
}

Result<Headers> HeadersFor(std::string_view url, std::span<const UrlHeaders> given) {
  const ServerUrl server = GRANARY_TRY(ParseUrl(url));
  Headers headers;
  bool may_send = server.transport == kTls || server.is_on_this_machine;
  for (const UrlHeaders& group : given) {
    if (ParseUrl(group.url) != server) continue;
    for (const auto& [name, value] : group.headers) headers[name] = value;
    may_send |= group.may_be_unencrypted;
  }
  GRANARY_TRY(CheckHeaders(headers));
  if (headers.empty() || may_send) return headers;
  return Fail(
      "{} is neither encrypted nor loopback, so the network could read its --remote-header; use "
      "grpcs://, or allow that with --remote-insecure-headers",
      url);
}

}  // namespace granary
