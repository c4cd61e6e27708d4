// Calls to one server, with its headers, retries and a watch for hangs. Thread-safe.
//
// A deadline cannot tell a hung server from a long queue or a slow link. So whenever calls make no
// progress for a moment, the server is asked for its capabilities: if it does not answer, or if it
// finishes nothing within the timeout, it is given up, and every call fails at once from then on.
#pragma once

#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "remote/api/remote_execution.grpc.pb.h"
#include "remote/blob.h"
#include "remote/client/options.h"

namespace granary {

// What the server can do, as far as the client cares.
struct Capabilities {
  int64_t max_batch_bytes;
  reapi::Compressor stream_compressor;
  reapi::Compressor batch_compressor;  // For uploads.
  bool takes_results;
  bool executes;
};

bool IsTransient(grpc::StatusCode code);
grpc::Status FromProto(const google::rpc::Status& status);

class Connection {
 public:
  using Attempt = std::function<grpc::Status(grpc::ClientContext& context)>;

  static Result<std::shared_ptr<Connection>> Open(const std::string& url,
                                                  const ConnectionOptions& options);
  Connection(std::string url, ConnectionOptions options, std::shared_ptr<grpc::Channel> channel,
             Headers headers = {});

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  const std::string& instance() const { return options_.instance; }

  // Repeats `attempt`, with backoff, while it fails in a way that may pass.
  grpc::Status Call(const Attempt& attempt);
  // One attempt with a short deadline, even if the server was given up.
  grpc::Status CallBriefly(const Attempt& attempt) const;
  // A long stream calls this for each part that it moves.
  void NoteProgress();
  // Ends the calls under way, and fails all later ones, with this status.
  void GiveUp(const grpc::Status& reason);

  // The size of the blobs that were uploaded, before compression.
  std::atomic<int64_t>& bytes_sent() { return bytes_sent_; }

  // Asks only once.
  Result<Capabilities> GetCapabilities();

  // A failure in the user's terms, after the server's URL.
  Status Explain(const grpc::Status& status) const;
  std::unexpected<Error> Refuse(std::string_view cause) const;

 private:
  using Clock = std::chrono::steady_clock;

  void AddHeaders(grpc::ClientContext& context) const;
  grpc::Status AskCapabilities(grpc::ClientContext& context,
                               reapi::ServerCapabilities& answer) const;
  grpc::Status CallOnce(const Attempt& attempt);
  void Watch(const std::stop_token& stop);

  std::string url_;
  ConnectionOptions options_;
  std::shared_ptr<grpc::Channel> channel_;
  Headers headers_;  // Those of `options_` that are for this server.
  std::string request_metadata_;
  std::atomic<int64_t> bytes_sent_ = 0;

  std::once_flag capabilities_asked_;
  std::optional<Result<Capabilities>> capabilities_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<grpc::ClientContext*> under_way_;
  Clock::time_point last_progress_;
  grpc::Status given_up_;
  std::jthread watcher_;  // Last, so that it stops first.
};

// Names an upload or an invocation.
std::string RandomUuid();
// That of this process.
const std::string& InvocationId();

}  // namespace granary
