// One job of a worker, as the server sees it: a bot session that holds one lease at a time. So a
// result never waits behind another job's long poll. Not thread-safe.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "remote/client/connection.h"
#include "remote/worker/lease.h"
#include "remote/worker/worker.h"

namespace granary {

class Session {
 public:
  // `id` must be unique in the cluster. The other two must outlive the session.
  Session(std::string id, const WorkerOptions& options, const WorkerHost& host);

  // Fails if the server cannot be reached or refuses the worker.
  Status Join();
  // After Join: runs leases until `drain` is requested and none is left.
  Status Serve(const std::stop_token& drain);

 private:
  Status Connect();
  grpc::Status Create(grpc::ClientContext& context);
  // Sends `session`, and replaces it with the answer.
  grpc::Status Update(bots::BotSession& session, const std::stop_token& cancel) const;
  // Reports what is completed, or else waits for a lease.
  grpc::Status Exchange(const std::stop_token& drain);
  void KeepAlive(const bots::BotSession& session, const std::stop_token& stop) const;
  Status RunLeases(Executor& executor);

  std::string id_;
  const WorkerOptions& options_;
  const WorkerHost& host_;
  std::shared_ptr<Connection> connection_;
  bots::BotSession session_;  // Has no name while the server knows of none.
};

}  // namespace granary
