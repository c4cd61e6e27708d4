#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string_view>

#include "remote/client/options.h"
#include "support/error.h"

namespace granary {

// Checks the URL and the PEM files, but connects only when a call is made.
Result<std::shared_ptr<grpc::Channel>> MakeChannel(std::string_view url,
                                                   const ConnectionOptions& options);

}  // namespace granary
