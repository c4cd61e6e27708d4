#include "remote/grpc_log.h"

#include <absl/log/globals.h>

namespace granary {

void SilenceGrpc() { absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal); }

}  // namespace granary
