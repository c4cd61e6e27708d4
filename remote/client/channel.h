#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string_view>

#include "remote/client/options.h"
#include "support/error.h"

namespace granary {

// `url` is grpc://HOST:PORT, grpcs://HOST[:PORT] or unix:PATH. This checks it, the headers and the
// PEM files, but connects only when a call is made.
Result<std::shared_ptr<grpc::Channel>> MakeChannel(std::string_view url,
                                                   const ConnectionOptions& options);

}  // namespace granary
