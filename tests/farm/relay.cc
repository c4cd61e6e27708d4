#include "tests/farm/relay.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "support/error.h"

namespace granary {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

Descriptor NewSocket() { return Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

}  // namespace

Relay::Relay(int server_port, Tap tap)
    : server_port_(server_port), tap_(std::move(tap)), listener_(NewSocket()) {
  const sockaddr_in address = Loopback(0);
  GRANARY_CHECK(bind(*listener_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) ==
                0);
  GRANARY_CHECK(listen(*listener_, 8) == 0);
  accepter_ = std::jthread([this] { Accept(); });
}

Relay::~Relay() { shutdown(*listener_, SHUT_RDWR); }

std::string Relay::url() const {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  getsockname(*listener_, reinterpret_cast<sockaddr*>(&address), &size);
  return Format("grpc://127.0.0.1:{}", ntohs(address.sin_port));
}

void Relay::Accept() {
  std::vector<std::jthread> carriers;
  while (Descriptor client{accept4(*listener_, nullptr, nullptr, SOCK_CLOEXEC)}) {
    carriers.emplace_back(
        [this, client = std::move(client)]() mutable { Carry(Descriptor(std::move(client))); });
  }
}

void Relay::Carry(const Descriptor& client) {
  const Descriptor server = NewSocket();
  const sockaddr_in address = Loopback(server_port_);
  if (connect(*server, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) return;
  std::array<pollfd, 2> ends{
      {{.fd = *client, .events = POLLIN}, {.fd = *server, .events = POLLIN}}};
  while (poll(ends.data(), ends.size(), -1) > 0) {
    const size_t from = ends[0].revents != 0 ? 0 : 1;
    std::string piece(1 << 16, '\0');
    const ssize_t size = read(ends[from].fd, piece.data(), piece.size());
    if (size <= 0) return;
    piece.resize(size);
    {
      const std::lock_guard lock(tapping_);
      tap_(from == 0 ? Way::kToServer : Way::kToClient, piece);
    }
    if (send(ends[1 - from].fd, piece.data(), piece.size(), MSG_NOSIGNAL) < 0) return;
  }
}

}  // namespace granary
