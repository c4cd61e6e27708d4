// Runs actions through a server's execution service. The API calls each execution an operation, and
// this class tracks the unfinished ones so that it can cancel them. It is thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "remote/client/connection.h"

namespace granary {

class Operations {
 public:
  explicit Operations(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  // Starts the action and waits for its response. After a broken stream it waits again, and if the
  // server has forgotten the operation, it starts another.
  grpc::Status Execute(const SizedDigest& action, bool skips_cache,
                       reapi::ExecuteResponse& response);

  // Asks the server to cancel every unfinished operation. It stops early if the server does not
  // answer.
  void CancelUnfinished();

 private:
  std::shared_ptr<Connection> connection_;
  std::mutex mutex_;
  std::multiset<std::string> unfinished_;
};

}  // namespace granary
