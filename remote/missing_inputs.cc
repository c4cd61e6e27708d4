#include "remote/missing_inputs.h"

#include <grpcpp/support/status_code_enum.h>

namespace granary {

google::rpc::Status MissingInputs(std::span<const SizedDigest> blobs) {
  google::rpc::PreconditionFailure failure;
  for (const SizedDigest& blob : blobs) {
    auto& violation = *failure.add_violations();
    violation.set_type("MISSING");
    violation.set_subject("blobs/" + Print(blob));
  }
  google::rpc::Status status;
  status.set_code(grpc::FAILED_PRECONDITION);
  status.set_message("an input of the action is missing");
  GRANARY_CHECK(status.add_details()->PackFrom(failure));
  return status;
}

}  // namespace granary
