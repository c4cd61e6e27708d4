// Finds which user of this machine is at the other end of a TCP connection. The kernel is asked and
// the client sends nothing, so it works for Bazel as it does for Granary.
#pragma once

#include <sys/types.h>

#include "remote/address.h"
#include "support/error.h"

namespace granary {

// Returns the user who owns the peer's socket. Both addresses must be numeric. Fails unless `peer`
// is an open socket on this machine that is connected to `local`.
Result<uid_t> UserOfPeer(const Address& local, const Address& peer);

// Fails if this kernel cannot identify peers. A server must be listening on the numeric address.
Status CheckPeersAreKnown(const Address& local);

}  // namespace granary
