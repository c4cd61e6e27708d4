#pragma once

namespace granary {

// gRPC logs each failed handshake to stderr, where a user should find only our one message.
void SilenceGrpc();

}  // namespace granary
