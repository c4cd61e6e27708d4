#include "remote/server/peer.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

#include "support/descriptor.h"

namespace granary {
namespace {

// These are the messages of sock_diag(7).
struct DiagQuery {
  nlmsghdr header;
  inet_diag_req_v2 socket;
};

struct DiagReply {
  nlmsghdr header;
  union {
    inet_diag_msg socket;
    nlmsgerr failure;
  };
};

Result<DiagQuery> QueryFor(const Address& local, const Address& peer) {
  DiagQuery query{.header = {.nlmsg_len = sizeof(DiagQuery),
                             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                             .nlmsg_flags = NLM_F_REQUEST}};
  // Asked for IPv4, the kernel also finds an IPv6 socket with a mapped address, such as Java's.
  const int family = peer.host.contains(':') ? AF_INET6 : AF_INET;
  query.socket.sdiag_family = family;
  query.socket.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = query.socket.id;
  id.idiag_sport = htons(peer.port);
  id.idiag_dport = htons(local.port);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  if (inet_pton(family, peer.host.c_str(), id.idiag_src) != 1 ||
      inet_pton(family, local.host.c_str(), id.idiag_dst) != 1) {
    return Fail("{} cannot be connected to {}", Print(peer), Print(local));
  }
  return query;
}

Result<inet_diag_msg> FindSocket(const Address& local, const Address& peer) {
  const DiagQuery query = GRANARY_TRY(QueryFor(local, peer));
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  DiagReply reply{};
  // The answer is there by the time that `send` returns.
  if (!kernel || send(*kernel, &query, sizeof(query), 0) < 0 ||
      recv(*kernel, &reply, sizeof(reply), MSG_DONTWAIT) < 0) {
    return Fail("sock_diag: {}", LastSystemError());
  }
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    errno = -reply.failure.error;
    return Fail("sock_diag: {}", LastSystemError());
  }
  return reply.socket;
}

}  // namespace

Result<uid_t> UserOfPeer(const Address& local, const Address& peer) {
  const inet_diag_msg found = GRANARY_TRY(FindSocket(local, peer));
  // The kernel reports a closed socket as root's. If it finds no connection, it reports any socket
  // that listens on the peer's port.
  if (found.idiag_state != TCP_ESTABLISHED || found.idiag_inode == 0)
    return Fail("the connection is closed");
  return found.idiag_uid;
}

Status CheckPeersAreKnown(const Address& local) {
  GRANARY_TRY(FindSocket(local, local));
  return {};
}

}  // namespace granary
