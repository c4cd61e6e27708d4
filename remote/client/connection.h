// A Connection makes calls to one server, adding its headers, retrying, and watching for hangs. It
// is thread-safe.
//
// A deadline cannot tell a hung server from a long queue or a slow link. So whenever calls make no
// progress for a moment, the server is asked for its capabilities. If it does not answer, or if it
// finishes nothing within the timeout, the connection gives up, and every call fails at once from
// then on.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "remote/api/remote_execution.grpc.pb.h"
#include "remote/client/options.h"
#include "remote/protocol.h"

namespace granary {

// What the server can do, as far as the client cares.
struct Capabilities {
  int64_t max_batch_bytes;
  reapi::Compressor stream_compressor;
  reapi::Compressor batch_compressor;  // For uploads.
  bool takes_results;
  bool executes;
};

// Returns whether a call that failed with this code is worth retrying.
bool IsTransient(grpc::StatusCode code);
grpc::Status FromProto(const google::rpc::Status& status);

class Connection {
 public:
  using Attempt = std::function<grpc::Status(grpc::ClientContext& context)>;

  // Fails on a bad URL, header or PEM file. It connects only when the first call is made.
  static Result<std::shared_ptr<Connection>> Open(const std::string& url,
                                                  const ConnectionOptions& options);
  Connection(std::string url, ConnectionOptions options, std::shared_ptr<grpc::Channel> channel,
             Headers headers = {});

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  const std::string& instance() const { return options_.instance; }

  // Repeats `attempt` a few times, with backoff, while its failure is transient.
  grpc::Status Call(const Attempt& attempt);
  // Makes one attempt with a short deadline, even if the connection has given up.
  grpc::Status CallWithDeadline(const Attempt& attempt) const;
  // A long stream calls this for each chunk, so that it is not taken for a hang.
  void NoteProgress();
  // Ends the calls under way, and fails all later ones, with this status.
  void GiveUp(const grpc::Status& reason);

  // Returns the total size of the uploaded blobs, before compression.
  std::atomic<int64_t>& bytes_sent() { return bytes_sent_; }

  // Asks the server the first time, and returns the same answer or failure from then on.
  Result<Capabilities> GetCapabilities();

  // Turns a failed status into an error in the user's terms, which starts with the server's URL.
  Status Explain(const grpc::Status& status) const;
  // Makes an error of the URL and `cause`, hiding any token that the server quoted.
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
  std::set<grpc::ClientContext*> in_flight_;
  Clock::time_point last_progress_;
  grpc::Status given_up_;
  std::jthread watcher_;  // This is declared last, so that it stops first.
};

// Returns a new id for an upload or an invocation.
std::string RandomUuid();
// Returns the id by which servers group this process's calls.
const std::string& InvocationId();

// Returns how long to wait before a retry: `first` doubled so many times, with up to 25% of jitter
// so that clients that failed together do not retry together.
std::chrono::milliseconds Backoff(std::chrono::milliseconds first, int doublings);

}  // namespace granary
