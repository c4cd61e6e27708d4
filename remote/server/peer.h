// Which user of this machine is at the other end of a TCP connection. The kernel says so, and the
// client need send nothing: so it works for Bazel as it does for Granary.
#pragma once

#include <sys/types.h>

#include "remote/address.h"
#include "support/error.h"

namespace granary {

// Both addresses are numeric. Fails unless `peer` is a socket on this machine that is connected to
// `local`, and that its process still holds open.
Result<uid_t> UserOfPeer(const Address& local, const Address& peer);

// Fails if this kernel cannot tell. A server must be listening on the numeric address.
Status CheckPeersAreKnown(const Address& local);

}  // namespace granary
