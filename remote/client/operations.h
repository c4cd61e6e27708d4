// Takes actions through a server's execution service, and knows which are under way. Thread-safe.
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

  // Waits for the action's response. After a broken stream it waits again, and if the server has
  // forgotten the operation, it starts another.
  grpc::Status Execute(const SizedDigest& action, bool skips_cache,
                       reapi::ExecuteResponse& response);

  // Tells the server, as far as it listens, that no action which never ended is wanted any more.
  void CancelUnfinished();

 private:
  std::shared_ptr<Connection> connection_;
  std::mutex mutex_;
  std::multiset<std::string> unfinished_;
};

}  // namespace granary
