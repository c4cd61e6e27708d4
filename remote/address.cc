#include "remote/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <memory>

#include "support/descriptor.h"
#include "support/fields.h"

namespace granary {
namespace {

// `localhost` always means 127.0.0.1, whatever the resolver would say.
std::string WithoutLocalhost(const std::string& host) {
  return host == "localhost" ? "127.0.0.1" : host;
}

}  // namespace

Result<Address> ParseAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  const int64_t port = DecodeInteger(text.substr(colon + 1)).value_or(-1);
  std::string_view host = text.substr(0, colon);
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos || port < 0 || port > 65535 || host.empty() ||
      host.contains(':') != has_brackets || host.find_first_of("/[] ") != std::string_view::npos) {
    return Fail("'{}' is not HOST:PORT", text);
  }
  return Address{std::string(host), static_cast<int>(port)};
}

std::string Print(const Address& address) {
  return address.host.contains(':') ? Format("[{}]:{}", address.host, address.port)
                                    : Format("{}:{}", address.host, address.port);
}

bool IsLoopback(const Address& address) {
  const std::string host = WithoutLocalhost(address.host);
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  in6_addr v6{};
  return inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

Result<Address> ResolveToListen(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(WithoutLocalhost(address.host).c_str(),
                                    std::to_string(address.port).c_str(), &hints, &first)) {
    return Fail("{}", std::string_view(gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);

  // Try to bind here, since gRPC would not say why it cannot.
  const Descriptor probe(socket(first->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (!probe || setsockopt(*probe, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      bind(*probe, first->ai_addr, first->ai_addrlen) != 0) {
    return Fail("{}", LastSystemError());
  }
  std::array<char, NI_MAXHOST> host{};
  GRANARY_CHECK(getnameinfo(first->ai_addr, first->ai_addrlen, host.data(), host.size(), nullptr, 0,
                            NI_NUMERICHOST) == 0);
  return Address{host.data(), address.port};
}

}  // namespace granary
