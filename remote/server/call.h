// What every service does with a call: checks who makes it, and turns a failure into a status.
#pragma once

#include <grpcpp/server_context.h>

#include <cstdint>
#include <expected>
#include <functional>
#include <string>
#include <utility>

#include "remote/server/access.h"
#include "remote/server/client_log.h"
#include "remote/server/storage.h"

namespace granary {

// With its digests, a batch still fits in the 4 MiB that a gRPC client takes by default.
constexpr int64_t kMaxBatchBytes = int64_t{3} << 20;

struct Refusal {
  Refusal(grpc::StatusCode code, const std::string& message) : status(code, message) {}
  // With its details.
  explicit Refusal(const google::rpc::Status& full)
      : status(static_cast<grpc::StatusCode>(full.code()), full.message(),
               full.SerializeAsString()) {}
  // Implicit, so that GRANARY_TRY passes on whatever is wrong with a request.
  Refusal(const Error& error) : Refusal(grpc::INVALID_ARGUMENT, error.message) {}

  grpc::Status status;
};

template <typename T = void>
using Answer = std::expected<T, Refusal>;

inline std::unexpected<Refusal> Refuse(grpc::StatusCode code, const std::string& message) {
  return std::unexpected(Refusal(code, message));
}

google::rpc::Status ToProto(const Answer<>& answer);

// What the services share. It outlives them.
struct Backend {
  // Fails unless the caller has at least this role.
  Answer<> Admit(const grpc::ServerContextBase& context, Role least) const;
  // Runs `body` for such a caller.
  grpc::Status Handle(const grpc::ServerContextBase& context, Role least,
                      const std::function<Answer<>()>& body) const;

  // Whether a blob of this size may be uploaded.
  Answer<> CheckSize(const SizedDigest& blob) const;
  Answer<> Write(const Rows& rows) const;

  Access access;
  Storage storage;
  ClientLog& log;
  Address address;  // Numeric. Set before the first call.
};

Caller CallerOf(const grpc::ServerContextBase& context);

Answer<> CheckFunction(reapi::DigestFunction function);
// The blob that `data` carries, if it is the one that `digest` names.
Answer<std::string> Verify(std::string data, reapi::Compressor compressor,
                           const SizedDigest& digest);
std::unexpected<Refusal> NoSuchBlob(const SizedDigest& digest);

}  // namespace granary
