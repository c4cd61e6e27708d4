#include "remote/server/peer.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>

#include "support/descriptor.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

int PortOf(const Descriptor& socket) {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  EXPECT_EQ(getsockname(*socket, reinterpret_cast<sockaddr*>(&address), &size), 0);
  return ntohs(address.sin6_port);  // It has the same place in an IPv4 address.
}

class PeerTest : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const auto* generic = reinterpret_cast<const sockaddr*>(&address);
    ASSERT_EQ(bind(*listener_, generic, sizeof(address)), 0);
    ASSERT_EQ(listen(*listener_, 1), 0);
    server_.port = PortOf(listener_);
    address.sin_port = htons(server_.port);
    ASSERT_EQ(connect(**connection_, generic, sizeof(address)), 0);
    client_.port = PortOf(*connection_);
  }

  const Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  std::optional<Descriptor> connection_{socket(AF_INET, SOCK_STREAM, 0)};
  Address server_{"127.0.0.1"};
  Address client_{"127.0.0.1"};
};

TEST_F(PeerTest, IsTheUserWhoConnected) {
  Ok(CheckPeersAreKnown(server_));
  EXPECT_EQ(Ok(UserOfPeer(server_, client_)), geteuid());
}

TEST_F(PeerTest, IsNobodyOnceItHasHungUp) {
  connection_.reset();
  EXPECT_FALSE(UserOfPeer(server_, client_));
}

TEST_F(PeerTest, IsNeverWhoeverListensOnItsPort) {
  EXPECT_THAT(MessageOf(UserOfPeer(server_, server_)), HasSubstr("closed"));
}

TEST_F(PeerTest, NeedsAnAddress) { EXPECT_FALSE(UserOfPeer(server_, {})); }

}  // namespace
}  // namespace granary
