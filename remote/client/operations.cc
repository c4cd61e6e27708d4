#include "remote/client/operations.h"

#include <utility>

#include "remote/api/operations.grpc.pb.h"
#include "remote/protocol.h"

namespace granary {

using google::longrunning::Operation;

grpc::Status Operations::Execute(const SizedDigest& action, bool skips_cache,
                                 reapi::ExecuteResponse& response) {
  reapi::ExecuteRequest start;
  start.set_instance_name(connection_->instance());
  *start.mutable_action_digest() = ToProto(action);
  start.set_skip_cache_lookup(skips_cache);
  start.set_inline_stderr(true);
  start.add_inline_output_files(kResultPath);

  reapi::WaitExecutionRequest resume;
  const auto follow = [&](const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (!resume.name().empty()) unfinished_.erase(unfinished_.find(resume.name()));
    if (!name.empty()) unfinished_.insert(name);
    resume.set_name(name);
  };
  return connection_->Call([&](grpc::ClientContext& context) -> grpc::Status {
    const auto stub = reapi::Execution::NewStub(connection_->channel());
    const bool resumes = !resume.name().empty();
    const auto updates =
        resumes ? stub->WaitExecution(&context, resume) : stub->Execute(&context, start);
    Operation last;
    for (Operation update; updates->Read(&update); last = update) follow(update.name());
    grpc::Status status = updates->Finish();

    if (last.done()) {
      follow("");
      if (last.has_error()) return FromProto(last.error());
      if (!last.response().UnpackTo(&response))
        return {grpc::INTERNAL, "an operation ended without a response"};
      // The task timed out, not the call, so a retry would only time out again.
      if (response.status().code() == grpc::DEADLINE_EXCEEDED)
        return {grpc::CANCELLED, "a task ran out of time"};
      return FromProto(response.status());
    }
    if (resumes && status.error_code() == grpc::NOT_FOUND) {
      follow("");
      return {grpc::ABORTED, "it forgot an operation"};
    }
    return status.ok() ? grpc::Status(grpc::ABORTED, "it stopped reporting on an operation")
                       : status;
  });
}

void Operations::CancelUnfinished() {
  const auto stub = google::longrunning::Operations::NewStub(connection_->channel());
  const std::lock_guard lock(mutex_);
  for (const std::string& name : std::exchange(unfinished_, {})) {
    google::longrunning::CancelOperationRequest request;
    request.set_name(name);
    const grpc::Status status = connection_->CallWithDeadline([&](grpc::ClientContext& context) {
      google::protobuf::Empty ignored;
      return stub->CancelOperation(&context, request, &ignored);
    });
    if (IsTransient(status.error_code())) return;
  }
}

}  // namespace granary
